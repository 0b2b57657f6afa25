import { parseMetaData } from "../../../cloud-init/meta-data";
import { isCidr } from "../../../cloud-init/network";
import { isForWindowsOnly, missingMimeVersion } from "../../../cloud-init/user-data";
import { isBookkeeping } from "../../../engine/plan";
import type { ObservedVm } from "../../../kinds/guest/observed";
import type { Values } from "../../../kinds/guest/record";
import { hasAddress, type VmSpec } from "../../../kinds/guest/spec";
import { isArrival, isDeparture, type Step } from "../../../kinds/guest/step";
import { valueAt } from "../../../spec/declaration";
import { type Diagnostic, error, type Finding, warning } from "../../../spec/diagnostic";
import { busOf } from "../codec/devices";
import { fixedText } from "../../../spec/secret-text";
import { isArm, isWindows } from "./machine";
import { usesSeed } from "./seed";
import { seedFormat } from "./seed-content";

/* Where the guest would get something other than what the stack says. */

interface Outlook {
  readonly spec: VmSpec;
  readonly steps: readonly Step[];
  readonly live: ObservedVm;
  readonly after: Values;
}

export function reviewGuest(outlook: Outlook): Diagnostic[] {
  const { spec, steps } = outlook;
  if (steps.every(isBookkeeping)) return [];
  const warnings = usesSeed(spec) ? [...seedWarnings(outlook)] : [...builtInWarnings(outlook)];
  return [...[...ideRefusals(outlook), ...mimeRefusals(outlook)].map(error), ...warnings.map(warning)];
}

/** Then the user decides whether changed data is a new instance. */
export const statesInstanceId = (spec: VmSpec | undefined): boolean =>
  ["instance-id", "uuid"].some((key) => key in parseMetaData(spec?.cloudInit?.metaData));

function* ideRefusals({ spec, steps, live }: Outlook): Generator<Finding> {
  if (!isArm(spec, live)) return;
  const leaving = new Set(steps.flatMap((step) => (isDeparture(step) ? step.slot : [])));
  const isBecomingArm = live.record?.creatingOn !== undefined || !isArm({ ...spec, proxmox: {} }, live);
  const staying = isBecomingArm
    ? [...live.disks, ...live.devices].filter(({ slot }) => !leaving.has(slot))
    : [];
  const arriving = steps.flatMap((step) => (isArrival(step) ? step.slot : []));
  for (const slot of [...arriving, ...staying.map((device) => device.slot)]) {
    if (busOf(slot) !== "ide") continue;
    const summary = `An ARM machine has no IDE, so the VM would not start with a drive at ${slot}.`;
    const fix =
      "Put it on SCSI with `slot` or `bus`. A template's cloud-init drive moves once `cloudInit` is stated.";
    yield { code: "no-ide", summary, fix };
  }
}

function* mimeRefusals({ spec, live }: Outlook): Generator<Finding> {
  for (const key of isWindows(spec, live) ? [] : (["userData", "vendorData"] as const)) {
    const found = missingMimeVersion(fixedText(spec.cloudInit?.[key]) ?? "");
    if (found)
      yield { code: "user-data-invalid", prop: `cloudInit.${key}`, summary: found.problem, fix: found.fix };
  }
}

const statedOf = (spec: VmSpec, props: readonly string[]): string[] =>
  props.filter((prop) => valueAt(spec, prop.split(".")) !== undefined);

const unread = (prop: string, summary: string, fix: string): Finding => ({
  code: "cloud-init-unread",
  prop,
  summary,
  fix,
});

function* builtInWarnings({ spec, live, after }: Outlook): Generator<Finding> {
  const isForWindows = isWindows(spec, live);
  const login = ["cloudInit.sshKeys", "cloudInit.password"];
  const addresses = (spec.nics ?? []).filter(hasAddress).map(({ name }) => `the address of nics[${name}]`);
  const hidden = {
    user: statedOf(spec, ["cloudInit.user", ...(isForWindows ? [] : login), "cloudInit.upgrade"]),
    network: [...addresses, ...statedOf(spec, ["dns"])],
    // On Windows the login travels in the meta-data.
    meta: isForWindows ? statedOf(spec, login) : [],
  };
  for (const [part, props] of Object.entries(hidden)) {
    const snippet = after[`cicustom.${part}`];
    if (snippet === undefined || props.length === 0) continue;
    const summary = `The snippet ${snippet} in the VM's cicustom wins over ${props.join(", ")}.`;
    const fix = 'To do without the snippets, state proxmox: { extra: { cicustom: "" } }.';
    yield { code: "cloud-init-snippets", prop: "cloudInit", summary, fix };
  }
  if (isForWindows && spec.cloudInit?.user !== undefined) {
    const summary =
      "Cloudbase-Init takes no user from Proxmox's own drive, and uses the one in its config file.";
    yield unread("cloudInit.user", summary, 'State userData, even as "", for a drive that carries the user.');
  }
}

function* seedWarnings({ spec, live, after }: Outlook): Generator<Finding> {
  const snippets = Object.entries(after).flatMap(([key, value]) =>
    key.startsWith("cicustom.") ? value : [],
  );
  if (snippets.length > 0) {
    const summary = `A seed takes the place of Proxmox's drive, so the guest does not get the snippets ${snippets.join(", ")}.`;
    const fix = 'Put their text in `cloudInit`, and state proxmox: { extra: { cicustom: "" } }.';
    yield { code: "cloud-init-snippets", prop: "cloudInit", summary, fix };
  }
  if (after.cipassword !== undefined && !spec.cloudInit?.password) {
    const summary =
      "The VM has a cloud-init password that Proxmox does not show, so the seed goes without it.";
    yield unread("cloudInit.password", summary, "State it, if the guest needs one.");
  }
  if (isWindows(spec, live)) yield* windowsWarnings(spec, live);
  else if (isForWindowsOnly(fixedText(spec.cloudInit?.userData) ?? "")) {
    const summary = "Only Cloudbase-Init reads this text, and the VM's ostype is not Windows.";
    yield unread("cloudInit.userData", summary, "For Windows, state `proxmox.osType`.");
  }
}

function* windowsWarnings(spec: VmSpec, live: ObservedVm): Generator<Finding> {
  const { vendorData, upgrade } = spec.cloudInit ?? {};
  const hasStaticAddress = [
    ...(spec.nics ?? []).flatMap(({ ipv4, ipv6 }) => [ipv4, ipv6]),
    ...live.devices.flatMap(({ options: { ip, ip6 } }) => [ip, ip6]),
  ].some(isCidr);
  const ignored = {
    "cloudInit.vendorData": vendorData,
    "cloudInit.upgrade": upgrade,
    "dns.search": spec.dns?.search?.length,
    "dns.servers": !hasStaticAddress && spec.dns?.servers?.length,
  };
  for (const [prop] of Object.entries(ignored).filter(([, value]) => value)) {
    const where = prop === "dns.servers" ? " on a NIC without a static address" : "";
    yield unread(prop, `Cloudbase-Init does not apply this${where}.`, "Do it in a script in `userData`.");
  }
  if (seedFormat(spec, live) === "configdrive") return;
  for (const prop of statedOf(spec, ["cloudInit.user", "cloudInit.password"])) {
    const summary = "The VM's citype asks for a NoCloud seed, from which Cloudbase-Init does not take this.";
    yield unread(prop, summary, 'State proxmox: { extra: { citype: "configdrive2" } }.');
  }
}

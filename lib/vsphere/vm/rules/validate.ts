import { missingMimeVersion } from "../../../cloud-init/user-data";
import { diskProp } from "../../../kinds/guest/declared";
import type { PropTable } from "../../../kinds/guest/prop-table";
import { BOOT_DISK, type DiskSpec, hasAddress, type NicSpec, type VmSpec } from "../../../kinds/guest/spec";
import { valueAt } from "../../../spec/declaration";
import { type Diagnostic, error, type Finding } from "../../../spec/diagnostic";
import { formatSize, MiB } from "../../../spec/size";
import { isToken } from "../../../spec/token";
import { unwritableCharacter } from "../../data";
import { parseDatastorePath } from "../../datastore-path";
import { isIgnition3 } from "../first-boot/ignition";
import type { WindowsSpec } from "../first-boot/schema";
import {
  DISK_OPTIONS,
  guestinfoKeysOf,
  isFirstBootKey,
  isTagKey,
  LIBRARY_PREFIX,
  OWN_KEYS,
  PLACE_KEYS,
} from "../keys";
import { NIC_OPTIONS, SETTINGS, type VsphereRow } from "../props";
import { fixedText } from "../../../spec/secret-text";
import { firstBootKeyOf } from "./first-boot";
import { plainSettings } from "./wanted";

const MEMORY_STEP = 4 * MiB;
const MAX_HOSTNAME_LENGTH = { windows: 15, linux: 63 };

/** Advanced settings that vSphere drops without a word, because its API has a field for them. */
const SHADOWED_KEYS: ReadonlyMap<string, string> = new Map([
  ["displayname", "name"],
  ["memsize", "memory"],
  ["numvcpus", "cores"],
  ["guestos", "vsphere.guestId"],
  ["cpuid.corespersocket", "the key numCoresPerSocket"],
  ["mem.hotadd", "the key memoryHotAddEnabled"],
  ["vcpu.hotadd", "the key cpuHotAddEnabled"],
  ["disk.enableuuid", "the key diskUuidEnabled"],
]);

type Findings = Generator<Finding>;

export function validate(spec: VmSpec): Diagnostic[] {
  const disks = [...(spec.bootDisk ? [spec.bootDisk] : []), ...spec.disks];
  const findings = [
    ...unsupportedVmProps(spec),
    ...(spec.spread ? [unsupported("spread", "DRS moves VMs by rules of its own")] : []),
    ...badValues(spec),
    ...badAllocations(spec),
    ...badExtras(spec),
    ...badFirstBoot(spec),
    ...disks.flatMap((disk) => [...badDisk(disk, spec)]),
    ...(spec.nics ?? []).flatMap((nic) => [...badNic(nic, spec)]),
  ];
  return findings.map((finding) => error({ ...finding, path: spec.path }));
}

function unsupported(prop: string, why: string, fix = "Remove it."): Finding {
  return { code: "prop-unsupported", prop, summary: `It cannot be honoured on vSphere: ${why}.`, fix };
}

function invalid(prop: string, summary: string, fix: string): Finding {
  return { code: "prop-invalid", prop, summary, fix };
}

function* refusals(table: PropTable<VsphereRow>, stated: object, prefix = ""): Findings {
  for (const { prop, path, row } of table.entries) {
    const value = valueAt(stated, path);
    const refusal = value === undefined ? undefined : row.refusal?.(value);
    if (refusal) yield unsupported(prefix + prop, ...refusal);
  }
}

function* unsupportedVmProps(spec: VmSpec): Findings {
  const { kind } = spec.source;
  if (spec.vmid !== undefined) yield unsupported("vmid", "VMs have no numbers there");
  if (spec.firewall) yield unsupported("firewall", "VMs have no firewall of their own there");
  if (kind === "image") yield unsupported("image", "images are not imported there", "Clone a template.");
  if (kind === "vm")
    yield unsupported("template", "a stack cannot make templates there", "Name an existing one.");
  yield* refusals(SETTINGS, spec);
}

function* badValues(spec: VmSpec): Findings {
  const { memoryBytes = 0 } = spec;
  if (memoryBytes % MEMORY_STEP !== 0) {
    const fix = `Use ${formatSize(Math.ceil(memoryBytes / MEMORY_STEP) * MEMORY_STEP)}.`;
    yield invalid("memory", `${formatSize(memoryBytes)} is not a multiple of 4M, as vSphere demands.`, fix);
  }
  const texts = [
    ...plainSettings(spec).values(),
    ...Object.entries(spec.vsphere?.extra ?? {}).map((entry) => ({
      prop: "vsphere.extra",
      value: entry.join(),
    })),
  ];
  for (const { prop, value = "" } of texts) {
    const character = unwritableCharacter(value);
    const summary = `It holds the character ${character}, which vSphere's protocol cannot carry.`;
    if (character) yield invalid(prop, summary, "Remove that character.");
  }
  for (const tag of spec.tags?.filter((each) => /^\/|\/$/.test(each)) ?? [])
    yield invalid("tags", `"${tag}" lacks a category or a name.`, 'Write "category/name", or a name alone.');
  if (
    spec.source.kind === "template" &&
    spec.source.template.startsWith(LIBRARY_PREFIX) &&
    !/^[^/]+\/./.test(spec.source.template.slice(LIBRARY_PREFIX.length))
  )
    yield invalid(
      "template",
      `"${spec.source.template}" lacks a library or an item.`,
      'Write it like "library:Golden/debian-12".',
    );
  for (const { name, iso } of spec.cdroms) {
    if (iso === undefined || parseDatastorePath(iso)?.path) continue;
    const fix = 'Write it like "[datastore1] iso/debian.iso".';
    yield invalid(`cdroms[${name}].iso`, `"${iso}" is not a file on a datastore.`, fix);
  }
}

function* badAllocations({ memoryBytes, vsphere = {} }: VmSpec): Findings {
  const bounds = [
    ["cpuReservationMhz", "`cpuLimitMhz`", vsphere.cpuLimitMhz],
    ["memoryReservation", "`memoryLimit`", vsphere.memoryLimit],
    ["memoryReservation", "`memory`", memoryBytes],
  ] as const;
  for (const [prop, name, bound] of bounds) {
    if (bound && !isToken(bound) && (vsphere[prop] ?? 0) > bound)
      yield invalid(`vsphere.${prop}`, `It is more than ${name}.`, `Reserve less, or raise ${name}.`);
  }
}

function* badDomain({ domain, domainUser, domainPassword, workgroup }: WindowsSpec): Findings {
  const parts = Object.entries({ domain, domainUser, domainPassword });
  if (parts.every(([, value]) => value === undefined)) return;
  for (const [prop] of parts.filter(([, value]) => value === undefined)) {
    const summary = "Joining a domain needs `domain`, `domainUser` and `domainPassword`.";
    yield { code: "prop-missing", prop: `vsphere.customize.${prop}`, summary, fix: "State it." };
  }
  if (workgroup !== undefined)
    yield invalid(
      "vsphere.customize.workgroup",
      "A guest is in a domain or in a workgroup.",
      "State only one of them.",
    );
}

function* badExtras(spec: VmSpec): Findings {
  const firstBoot = firstBootKeyOf(spec);
  const owners = new Map([...plainSettings(spec)].map(([key, { prop }]) => [key, prop]));
  for (const key of firstBoot ? guestinfoKeysOf(firstBoot) : []) {
    owners.set(key, `the ${firstBoot} data, which holds the NICs' addresses`);
  }
  for (const key of Object.keys(spec.vsphere?.extra ?? {})) {
    const prop = `vsphere.extra[${key}]`;
    const shadow = SHADOWED_KEYS.get(key.toLowerCase());
    if (owners.has(key))
      yield invalid(prop, `It is also set by ${owners.get(key)}.`, "State only one of them.");
    if (shadow) yield invalid(prop, "vSphere would ignore this advanced setting.", `Use ${shadow}.`);
    if ([...OWN_KEYS, "bootOrder", ...PLACE_KEYS].includes(key) || isFirstBootKey(key) || isTagKey(key))
      yield invalid(prop, "slotwise keeps this key for itself.", "Remove it, or use the prop of that name.");
  }
}

function* badFirstBoot(spec: VmSpec): Findings {
  const { customize, ignition } = spec.vsphere ?? {};
  const ways = ["cloudInit", "vsphere.ignition", "vsphere.customize"].filter(
    (prop) => valueAt(spec, prop.split(".")) !== undefined,
  );
  if (ways[1]) yield invalid(ways[1], `${ways.join(" and ")} would each set up the guest.`, "Keep one.");
  if (ignition !== undefined && !isIgnition3(fixedText(ignition) ?? "")) {
    const fix =
      'Give JSON with an "ignition": { "version": "3.…" } entry. Butane YAML must be translated first.';
    yield invalid("vsphere.ignition", "It is not an Ignition config of version 3.", fix);
  }
  for (const key of spec.vsphere?.guestId?.startsWith("win") ? [] : (["userData", "vendorData"] as const)) {
    const found = missingMimeVersion(fixedText(spec.cloudInit?.[key]) ?? "");
    if (found) yield { ...invalid(`cloudInit.${key}`, found.problem, found.fix), code: "user-data-invalid" };
  }
  if (!customize) return;
  if (customize.os === "windows") yield* badDomain(customize);

  if (spec.source.kind === "blank" && !spec.adopt) {
    const fix = "Clone a template that has VMware Tools.";
    yield invalid("vsphere.customize", "A blank VM has no guest to customize.", fix);
  }
  const hostname = customize.hostname ?? spec.name ?? spec.defaultName;
  const limit = MAX_HOSTNAME_LENGTH[customize.os];
  if (hostname.length > limit || !/^[a-z\d-]+$/i.test(hostname)) {
    const fix = `State one of at most ${limit} letters, digits and hyphens.`;
    yield invalid("vsphere.customize.hostname", `"${hostname}" cannot be the guest's host name.`, fix);
  }
}

function* badDisk(disk: DiskSpec, { source }: VmSpec): Findings {
  const { name, device, serial, format = "vmdk", thin, options, extra } = disk;
  const prop = diskProp(name);
  if (options.eagerZeroed && thin)
    yield invalid(`${prop}.eagerZeroed`, "A thin disk has no blocks to zero.", "Leave `thin` out.");
  if (options.eagerZeroed && name === BOOT_DISK && source.kind === "template" && source.linked)
    yield invalid(
      `${prop}.eagerZeroed`,
      "A linked clone's disk holds only its changes.",
      'Use clone: "full".',
    );
  if (device !== undefined) yield unsupported(`${prop}.device`, "host disks are not passed through there");
  if (serial !== undefined) yield unsupported(`${prop}.serial`, "disks have no serial numbers there");
  if (format !== "vmdk") yield unsupported(`${prop}.format`, "every disk is a vmdk");
  const fix = `The keys that a disk takes there are ${Object.keys(DISK_OPTIONS).join(" and ")}.`;
  for (const key of Object.keys(extra).filter((each) => !Object.hasOwn(DISK_OPTIONS, each)))
    yield unsupported(`${prop}.extra[${key}]`, "it is no option of a disk", fix);
}

function* badNic(nic: NicSpec, spec: VmSpec): Findings {
  const prop = `nics[${nic.name}]`;
  yield* refusals(NIC_OPTIONS, nic, `${prop}.`);
  const guestSetsMtu = hasAddress(nic) && firstBootKeyOf(spec) !== "customize";
  if (nic.mtu !== undefined && !guestSetsMtu)
    yield unsupported(`${prop}.mtu`, "only cloud-init or Ignition can set it, on a NIC that has an address");
  if (Object.keys(nic.extra).length > 0) yield unsupported(`${prop}.extra`, "a NIC takes no raw keys there");
}

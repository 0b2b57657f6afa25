import { type DeclaredDevice, declaredDevices } from "../../../kinds/guest/declared";
import type { VmPlatform } from "../../../kinds/guest/platform";
import type { Statement } from "../../../kinds/guest/prop-table";
import { type DiskSpec, hasAddress, type VmSpec } from "../../../kinds/guest/spec";
import { nounOf } from "../../../kinds/guest/words";
import { type Diagnostic, error, type Finding } from "../../../spec/diagnostic";
import { formatSize, KiB, MiB } from "../../../spec/size";
import { isToken } from "../../../spec/token";
import { DESCRIPTION_LIMIT } from "../../codec/notes";
import { isPropertyKey, isPropertyValue } from "../../codec/property-string";
import {
  busOf,
  CLOUD_INIT,
  isDriveKey,
  isNicKey,
  isUnusedKey,
  MISSING_OPTIONS,
  NIC_MODELS,
  VOLUME_OPTIONS,
} from "../codec/devices";
import { isStateVolumeKey } from "../codec/settings";
import { firewallFindings } from "../../firewall/guest";
import { cloudInitPinFindings } from "./buses";
import { statedOptions } from "./options";
import { usesSeed } from "./seed";
import { extraSettings, statedSettings } from "./settings";
import { state } from "./statements";

/** Parameters of the update call itself, and keys that Proxmox alone writes. */
const NOT_SETTINGS = new Set(
  "delete revert digest force skiplock background_delay vmid node lock meta archive start unique storage parent import-working-storage live-restore".split(
    " ",
  ),
);
/** Settings that are no property string, where a comma is only a comma. */
const FREE_TEXT = new Set(["description", "sshkeys", "cipassword", "ciuser", "hotplug"]);

const LEAST_MEMORY = 16 * MiB;

export function validate(spec: VmSpec, platform: VmPlatform): Diagnostic[] {
  const devices = declaredDevices(spec, platform, false).filter((device) => !device.implicit);
  return [
    ...settingFindings(spec, statedSettings(spec, [])),
    ...extraFindings(spec, propInsteadOf),
    ...combinationFindings(spec),
    ...cloudInitPinFindings(spec),
    ...firewallFindings(spec),
    ...devices.flatMap((device) =>
      Array.from(deviceFindings(device, spec), (each) => ({ ...each, prop: `${device.prop}.${each.prop}` })),
    ),
  ].map((finding) => error({ ...finding, path: spec.path }));
}

export function* settingFindings(spec: VmSpec, statements: readonly Statement[]): Generator<Finding> {
  const { tags = [], memoryBytes, balloon, description = "" } = spec;
  for (const tag of tags.filter((each) => !/^\w[\w+.-]*$/.test(each) && !isToken(each))) {
    const fix = 'Use letters, digits and "_", and after the first character also "-", "+" and ".".';
    yield { code: "tag-invalid", prop: "tags", summary: `"${tag}" cannot be a tag.`, fix };
  }
  const flags: string[] = [spec.proxmox?.cpuFlags ?? []].flat();
  for (const flag of flags.filter((each) => each.startsWith("+") && flags.includes(`-${each.slice(1)}`))) {
    const summary = `${flag.slice(1)} is turned both on and off.`;
    yield { code: "prop-invalid", prop: "proxmox.cpuFlags", summary, fix: "Keep one." };
  }

  const stated = statements.filter(([key]) => !key.startsWith("tags."));
  yield* unsafeValues(stated.filter(([key]) => !FREE_TEXT.has(key)));
  yield* statedTwice([...stated, ...extraSettings(spec)]);
  yield* notMultipleOf(MiB, memoryBytes, "memory");
  if (typeof balloon === "number") yield* notMultipleOf(MiB, balloon, "balloon");
  if (memoryBytes !== undefined && memoryBytes < LEAST_MEMORY) {
    const summary = `${formatSize(memoryBytes)} is less than the ${formatSize(LEAST_MEMORY)} that Proxmox needs.`;
    yield { code: "bad-size", prop: "memory", summary, fix: "State more, and check the unit." };
  }
  if (description.length > DESCRIPTION_LIMIT) {
    const summary = `It has ${description.length} characters, and Proxmox keeps ${DESCRIPTION_LIMIT}, our record included.`;
    yield { code: "description-too-long", prop: "description", summary, fix: "Shorten it." };
  }
}

export function* extraFindings(spec: VmSpec, propFor: typeof propInsteadOf): Generator<Finding> {
  for (const [key, value] of Object.entries(spec.proxmox?.extra ?? {})) {
    const prop = `proxmox.extra.${key}`;
    const instead = propFor(key, spec);
    if (instead) {
      const summary = `${key} cannot be passed through.`;
      yield { code: "extra-refused", prop, summary, fix: `Use \`${instead}\`.` };
    } else if (NOT_SETTINGS.has(key) || !isPropertyKey(key)) {
      const summary = `${JSON.stringify(key)} is not a setting of a ${nounOf(spec)}.`;
      yield { code: "extra-refused", prop, summary, fix: "Remove it." };
    } else if (/\p{Cc}/u.test(String(value))) {
      const summary = `${JSON.stringify(value)} holds a line break or another control character.`;
      yield { code: "unsafe-option", prop, summary, fix: "Write it on one line." };
    }
  }
}

/** Keys that make volumes, hold the record or a secret, or whose slots a prop already gives out. */
function propInsteadOf(key: string, spec: VmSpec): string | undefined {
  if (isDriveKey(key) || isUnusedKey(key) || key === "cdrom") return "disks` or `cdroms";
  if (isStateVolumeKey(key)) return "firmware`, `secureBoot` or `tpm";
  if (isNicKey(key) || (/^ipconfig\d+$/.test(key) && spec.nics?.some(hasAddress))) return "nics";
  if (/^hostpci\d+$/.test(key) && spec.proxmox?.pci?.length) return "proxmox.pci";
  if (/^usb\d+$/.test(key) && spec.proxmox?.usb?.length) return "proxmox.usb";
  if (key === "cipassword") return "cloudInit.password";
  if (key === "tags" && spec.tags) return "tags";
  return key === "description" ? "description" : undefined;
}

export function* combinationFindings(spec: VmSpec): Generator<Finding> {
  const { isTemplate, ha } = spec.proxmox ?? {};
  if (spec.secureBoot && spec.firmware === "bios")
    yield unsupported("secureBoot", "Secure Boot needs UEFI.", 'State firmware: "uefi".');
  if (isTemplate && spec.power === "running")
    yield unsupported("power", "A template cannot run.", "Leave `power` out.");
  if (isTemplate && ha) yield unsupported("proxmox.ha", "A template cannot be an HA resource.", "Remove it.");
  for (const { name } of spec.disks.filter(({ volume }) => isTemplate && volume))
    yield unsupported(
      `disks[${name}].volume`,
      "A template cannot have a Volume.",
      "Give it to one of its clones.",
    );
  if (isTemplate && usesSeed(spec)) {
    const summary = "A template never boots, and its clones cannot share its user-data.";
    yield unsupported("cloudInit", summary, "State `userData`, `vendorData` and `metaData` on the clones.");
  }
  if (spec.cdroms.some(({ name }) => name === CLOUD_INIT))
    yield unsupported(`cdroms[${CLOUD_INIT}]`, "That name is the cloud-init drive's.", "Choose another.");
  if (spec.waitFor && spec.agent === false)
    yield unsupported("waitFor", "Only the guest agent can report addresses.", "Turn `agent` on.");
}

function* deviceFindings(device: DeclaredDevice, spec: VmSpec): Generator<Finding> {
  const statements = statedOptions(device, spec);
  yield* unsafeValues(statements);
  yield* statedTwice(statements);
  if (device.disk) yield* diskFindings(device.disk, statements);
  const model = device.nic?.model;
  if (model !== undefined && !NIC_MODELS.includes(model) && !model.includes("${")) {
    const summary = `Proxmox has no NIC model ${JSON.stringify(model)}.`;
    yield unsupported("model", summary, "Use virtio, e1000, e1000e, rtl8139 or vmxnet3.");
  }
  const iso = statements.find(([key]) => key === "iso")?.[1].value;
  if (iso !== undefined && !/^(?:none|cdrom|[^:/]+:.+|\$\{.*)$/.test(iso)) {
    const summary = `${JSON.stringify(iso)} is not a volume id.`;
    yield { code: "bad-volume", prop: "iso", summary, fix: 'Write it as "storage:iso/name.iso".' };
  }
}

function* diskFindings(disk: DiskSpec, statements: readonly Statement[]): Generator<Finding> {
  const bus = disk.bus ?? (disk.pin && busOf(disk.pin)) ?? "scsi";
  const ours = [...VOLUME_OPTIONS, ...(disk.device === undefined ? ["serial", "wwn"] : [])];
  for (const [key, { prop }] of statements) {
    if (MISSING_OPTIONS[bus]?.includes(key)) {
      const summary = `A disk on the ${bus} bus has no such option.`;
      yield unsupported(prop, summary, "Remove it, or choose another bus.");
    } else if (ours.includes(key)) {
      const summary = `slotwise sets ${key} itself, to know the disk.`;
      yield { code: "extra-refused", prop, summary, fix: "Remove it." };
    }
  }
  yield* unsafeValues([
    ...state("storage", "storage", disk.storage),
    ...state("device", "device", disk.device),
  ]);
  yield* notMultipleOf(KiB, disk.sizeBytes, "size");
  if (disk.thin !== undefined)
    yield unsupported("thin", "On Proxmox the storage decides whether a disk is thin.", "Remove it.");
}

export function* unsafeValues(statements: readonly Statement[]): Generator<Finding> {
  for (const [key, { prop, value }] of statements) {
    if (isPropertyKey(key.replace(".", "-")) && (value === undefined || isPropertyValue(value))) continue;
    const summary = `${JSON.stringify(value)} cannot be written as ${JSON.stringify(key)}: Proxmox has no way to quote it.`;
    const fix = "Leave out commas, line breaks and outer spaces, and give further options through `extra`.";
    yield { code: "unsafe-option", prop, summary, fix };
  }
}

export function* statedTwice(statements: readonly Statement[]): Generator<Finding> {
  const props = new Map<string, string>();
  for (const [key, { prop }] of statements) {
    const summary = `${key} is stated both here and by \`${props.get(key)}\`.`;
    if (props.has(key)) yield { code: "stated-twice", prop, summary, fix: "Keep one of them." };
    props.set(key, prop);
  }
}

export function* notMultipleOf(unit: number, bytes: number | undefined, prop: string): Generator<Finding> {
  if (bytes === undefined || bytes % unit === 0) return;
  const summary = `${formatSize(bytes)} is not a multiple of ${formatSize(unit)}.`;
  yield { code: "bad-size", prop, summary, fix: `Use ${formatSize(Math.ceil(bytes / unit) * unit)}.` };
}

export function unsupported(prop: string, summary: string, fix: string): Finding {
  return { code: "unsupported", prop, summary, fix };
}

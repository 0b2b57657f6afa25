import { type DeclaredDevice, declaredDevices } from "../../../kinds/guest/declared";
import type { VmPlatform } from "../../../kinds/guest/platform";
import type { Statement } from "../../../kinds/guest/prop-table";
import { type DiskSpec, hasAddress, type VmSpec } from "../../../kinds/guest/spec";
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
  MISSING_OPTIONS,
  NIC_MODELS,
  VOLUME_OPTIONS,
} from "../codec/devices";
import { isStateVolumeKey } from "../codec/settings";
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
    ...settingFindings(spec),
    ...extraFindings(spec),
    ...combinationFindings(spec),
    ...devices.flatMap((device) => deviceFindings(device, spec)),
  ].map((finding) => error({ ...finding, path: spec.path }));
}

function settingFindings(spec: VmSpec): Finding[] {
  const stated = statedSettings(spec, []);
  const sizes = {
    memory: spec.memoryBytes,
    balloon: typeof spec.balloon === "number" ? spec.balloon : undefined,
  };
  return [
    ...(spec.tags ?? []).flatMap(badTag),
    ...contraryFlags([spec.proxmox?.cpuFlags ?? []].flat()),
    ...stated.filter(([key]) => !FREE_TEXT.has(key) && !key.startsWith("tags.")).flatMap(unsafeValue),
    ...statedTwice([...stated.filter(([key]) => !key.startsWith("tags.")), ...extraSettings(spec)]),
    ...Object.entries(sizes).flatMap(([prop, bytes]) => notMultipleOf(MiB, bytes, prop)),
    ...when((spec.memoryBytes ?? LEAST_MEMORY) < LEAST_MEMORY, {
      code: "bad-size",
      prop: "memory",
      summary: `${formatSize(spec.memoryBytes ?? 0)} is less than the ${formatSize(LEAST_MEMORY)} that Proxmox needs.`,
      fix: "State more, and check the unit.",
    }),
    ...when((spec.description?.length ?? 0) > DESCRIPTION_LIMIT, {
      code: "description-too-long",
      prop: "description",
      summary: `It has ${spec.description?.length} characters, and Proxmox keeps ${DESCRIPTION_LIMIT}, our record included.`,
      fix: "Shorten it.",
    }),
  ];
}

function contraryFlags(flags: readonly string[]): Finding[] {
  return flags.flatMap((flag) => {
    const summary = `${flag.slice(1)} is turned both on and off.`;
    const finding: Finding = { code: "prop-invalid", prop: "proxmox.cpuFlags", summary, fix: "Keep one." };
    return when(flag.startsWith("+") && flags.includes(`-${flag.slice(1)}`), finding);
  });
}

function badTag(tag: string): Finding[] {
  const fix = 'Use letters, digits and "_", and after the first character also "-", "+" and ".".';
  const finding: Finding = { code: "tag-invalid", prop: "tags", summary: `"${tag}" cannot be a tag.`, fix };
  return when(!/^\w[\w+.-]*$/.test(tag) && !isToken(tag), finding);
}

function extraFindings(spec: VmSpec): Finding[] {
  return Object.entries(spec.proxmox?.extra ?? {}).flatMap(([key, value]) => {
    const prop = `proxmox.extra.${key}`;
    const instead = propInsteadOf(key, spec);
    if (instead)
      return [
        {
          code: "extra-refused",
          prop,
          summary: `${key} cannot be passed through.`,
          fix: `Use \`${instead}\`.`,
        },
      ];
    if (NOT_SETTINGS.has(key) || !isPropertyKey(key)) {
      return [
        {
          code: "extra-refused",
          prop,
          summary: `${JSON.stringify(key)} is not a setting of a VM.`,
          fix: "Remove it.",
        },
      ];
    }
    const summary = `${JSON.stringify(value)} holds a line break or another control character.`;
    return when(/\p{Cc}/u.test(String(value)), {
      code: "unsafe-option",
      prop,
      summary,
      fix: "Write it on one line.",
    });
  });
}

/** Keys that make volumes, hold the record or a secret, or whose slots a prop already gives out. */
function propInsteadOf(key: string, spec: VmSpec): string | undefined {
  if (isDriveKey(key) || /^unused\d+$/.test(key) || key === "cdrom") return "disks` or `cdroms";
  if (isStateVolumeKey(key)) return "firmware`, `secureBoot` or `tpm";
  if (isNicKey(key) || (/^ipconfig\d+$/.test(key) && spec.nics?.some(hasAddress))) return "nics";
  if (/^hostpci\d+$/.test(key) && spec.proxmox?.pci?.length) return "proxmox.pci";
  if (/^usb\d+$/.test(key) && spec.proxmox?.usb?.length) return "proxmox.usb";
  if (key === "cipassword") return "cloudInit.password";
  if (key === "tags" && spec.tags) return "tags";
  return key === "description" ? "description" : undefined;
}

function combinationFindings(spec: VmSpec): Finding[] {
  const clash = (condition: unknown, prop: string, summary: string, fix: string): Finding[] =>
    when(Boolean(condition), { code: "unsupported", prop, summary, fix });
  const { isTemplate, ha } = spec.proxmox ?? {};
  return [
    ...clash(
      spec.secureBoot && spec.firmware === "bios",
      "secureBoot",
      "Secure Boot needs UEFI.",
      'State firmware: "uefi".',
    ),
    ...clash(isTemplate && spec.power === "running", "power", "A template cannot run.", "Leave `power` out."),
    ...clash(isTemplate && ha, "proxmox.ha", "A template cannot be an HA resource.", "Remove it."),
    ...clash(
      isTemplate && usesSeed(spec),
      "cloudInit",
      "A template never boots, and its clones cannot share its user-data.",
      "State `userData` and `vendorData` on the clones.",
    ),
    ...clash(
      spec.cdroms.some(({ name }) => name === CLOUD_INIT),
      `cdroms[${CLOUD_INIT}]`,
      "That name is the cloud-init drive's.",
      "Choose another.",
    ),
    ...clash(
      spec.waitFor && spec.agent === false,
      "waitFor",
      "Only the guest agent can report addresses.",
      "Turn `agent` on.",
    ),
  ];
}

function deviceFindings(device: DeclaredDevice, spec: VmSpec): Finding[] {
  const statements = statedOptions(device, spec);
  const { model } = device.nic ?? {};
  const iso = statements.find(([key]) => key === "iso")?.[1].value;
  return [
    ...statements.flatMap((statement) => unsafeValue(statement)),
    ...statedTwice(statements),
    ...(device.disk ? diskFindings(device.disk, statements) : []),
    ...when(model !== undefined && !NIC_MODELS.includes(model) && !model.includes("${"), {
      code: "unsupported",
      prop: "model",
      summary: `Proxmox has no NIC model ${JSON.stringify(model)}.`,
      fix: "Use virtio, e1000, e1000e, rtl8139 or vmxnet3.",
    }),
    ...when(iso !== undefined && !/^(?:none|cdrom|[^:/]+:.+|\$\{.*)$/.test(iso), {
      code: "bad-volume",
      prop: "iso",
      summary: `${JSON.stringify(iso)} is not a volume id.`,
      fix: 'Write it as "storage:iso/name.iso".',
    }),
  ].map((finding) => ({ ...finding, prop: `${device.prop}.${finding.prop}` }));
}

function diskFindings(disk: DiskSpec, statements: readonly Statement[]): Finding[] {
  const bus = disk.bus ?? (disk.pin && busOf(disk.pin)) ?? "scsi";
  const refused = statements.flatMap(([key, { prop }]): Finding[] => {
    if (MISSING_OPTIONS[bus]?.includes(key)) {
      return [
        {
          code: "unsupported",
          prop,
          summary: `A disk on the ${bus} bus has no such option.`,
          fix: "Remove it, or choose another bus.",
        },
      ];
    }
    const isOurs =
      VOLUME_OPTIONS.includes(key) || (disk.device === undefined && (key === "serial" || key === "wwn"));
    return when(isOurs, {
      code: "extra-refused",
      prop,
      summary: `slotwise sets ${key} itself, to know the disk.`,
      fix: "Remove it.",
    });
  });
  return [
    ...refused,
    ...[...state("storage", "storage", disk.storage), ...state("device", "device", disk.device)].flatMap(
      unsafeValue,
    ),
    ...notMultipleOf(KiB, disk.sizeBytes, "size"),
    ...when(disk.thin !== undefined, {
      code: "unsupported",
      prop: "thin",
      summary: "On Proxmox the storage decides whether a disk is thin.",
      fix: "Remove it.",
    }),
  ];
}

function unsafeValue([key, { prop, value }]: Statement): Finding[] {
  const isSafe = isPropertyKey(key.replace(".", "-")) && (value === undefined || isPropertyValue(value));
  if (isSafe) return [];
  const summary = `${JSON.stringify(value)} cannot be written as ${JSON.stringify(key)}: Proxmox has no way to quote it.`;
  const fix = "Leave out commas, line breaks and outer spaces, and give further options through `extra`.";
  return [{ code: "unsafe-option", prop, summary, fix }];
}

function statedTwice(statements: readonly Statement[]): Finding[] {
  const props = new Map<string, string>();
  return statements.flatMap(([key, { prop }]) => {
    const earlier = props.get(key);
    props.set(key, prop);
    const summary = `${key} is stated both here and by \`${earlier}\`.`;
    return when(earlier !== undefined, { code: "stated-twice", prop, summary, fix: "Keep one of them." });
  });
}

function notMultipleOf(unit: number, bytes: number | undefined, prop: string): Finding[] {
  if (bytes === undefined || bytes % unit === 0) return [];
  const fix = `Use ${formatSize(Math.ceil(bytes / unit) * unit)}.`;
  return [
    {
      code: "bad-size",
      prop,
      summary: `${formatSize(bytes)} is not a multiple of ${formatSize(unit)}.`,
      fix,
    },
  ];
}

const when = (condition: boolean, finding: Finding): Finding[] => (condition ? [finding] : []);

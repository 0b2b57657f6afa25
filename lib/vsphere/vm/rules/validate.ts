import { z } from "zod";
import { diskProp } from "../../../kinds/guest/declared";
import { PropTable } from "../../../kinds/guest/prop-table";
import { type DiskSpec, hasAddress, type NicSpec, type VmSpec } from "../../../kinds/guest/spec";
import { valueAt } from "../../../spec/declaration";
import { type Diagnostic, error, type Finding } from "../../../spec/diagnostic";
import { formatSize, MiB } from "../../../spec/size";
import { unwritableCharacter } from "../../data";
import { parseDatastorePath } from "../../datastore-path";
import { DISK_OPTIONS, guestinfoKeysOf, isFirstBootKey, PLACE_KEYS, RECORD_KEY, UUIDS_KEY } from "../keys";
import { NIC_OPTIONS, SETTINGS, type VsphereRow } from "../props";
import { firstBootKeyOf } from "./first-boot";
import { plainSettings } from "./wanted";

const MEMORY_STEP = 4 * MiB;
const MAX_WINDOWS_NAME_LENGTH = 15;

/** Advanced settings that vSphere drops without a word, because its API has a field for them. */
const SHADOWED_KEYS: Readonly<Record<string, string>> = {
  displayname: "name",
  memsize: "memory",
  numvcpus: "cores",
  guestos: "vsphere.guestId",
  "cpuid.corespersocket": "the key numCoresPerSocket",
  "mem.hotadd": "the key memoryHotAddEnabled",
  "vcpu.hotadd": "the key cpuHotAddEnabled",
  "disk.enableuuid": "the key diskUuidEnabled",
};

const ignitionConfig = z.object({ ignition: z.object({ version: z.string() }) });

export function validate(spec: VmSpec): Diagnostic[] {
  const disks = [...(spec.bootDisk ? [spec.bootDisk] : []), ...spec.disks];
  const findings = [
    ...unsupportedVmProps(spec),
    ...badValues(spec),
    ...badExtras(spec),
    ...badFirstBoot(spec),
    ...disks.flatMap(badDisk),
    ...(spec.nics ?? []).flatMap((nic) => badNic(nic, spec)),
  ];
  return findings.map((finding) => error({ ...finding, path: spec.path }));
}

function unsupported(isStated: boolean, prop: string, why: string, fix = "Remove it."): Finding[] {
  return isStated
    ? [{ code: "prop-unsupported", prop, summary: `It cannot be honoured on vSphere: ${why}.`, fix }]
    : [];
}

function invalid(isWrong: boolean, prop: string, summary: string, fix: string): Finding[] {
  return isWrong ? [{ code: "prop-invalid", prop, summary, fix }] : [];
}

function refusals(table: PropTable<VsphereRow>, stated: object, prefix = ""): Finding[] {
  return table.entries.flatMap(({ prop, path, row }) => {
    const value = valueAt(stated, path);
    const refusal = value === undefined ? undefined : row.refusal?.(value);
    return refusal ? unsupported(true, prefix + prop, ...refusal) : [];
  });
}

function unsupportedVmProps(spec: VmSpec): Finding[] {
  return [
    ...unsupported(spec.vmid !== undefined, "vmid", "VMs have no numbers there"),
    ...unsupported(
      spec.source.kind === "image",
      "image",
      "images are not imported there",
      "Clone a template.",
    ),
    ...unsupported(
      spec.source.kind === "vm",
      "template",
      "a stack cannot make templates there",
      "Name an existing one.",
    ),
    ...refusals(SETTINGS, spec),
  ];
}

function badValues(spec: VmSpec): Finding[] {
  const { memoryBytes = 0 } = spec;
  const texts = [...plainSettings(spec).values()].map(({ prop, value = "" }) => [prop, value]);
  const extras = Object.entries(spec.vsphere?.extra ?? {}).map((entry) => ["vsphere.extra", entry.join()]);
  return [
    ...invalid(
      memoryBytes % MEMORY_STEP !== 0,
      "memory",
      `${formatSize(memoryBytes)} is not a multiple of 4M, as vSphere demands.`,
      `Use ${formatSize(Math.ceil(memoryBytes / MEMORY_STEP) * MEMORY_STEP)}.`,
    ),
    ...[...texts, ...extras].flatMap(([prop = "", text = ""]) => {
      const character = unwritableCharacter(text);
      const summary = `It holds the character ${character}, which vSphere's protocol cannot carry.`;
      return invalid(character !== undefined, prop, summary, "Remove that character.");
    }),
    ...spec.cdroms.flatMap(({ name: drive, iso }) =>
      invalid(
        iso !== undefined && !parseDatastorePath(iso)?.path,
        `cdroms[${drive}].iso`,
        `"${iso}" is not a file on a datastore.`,
        'Write it like "[datastore1] iso/debian.iso".',
      ),
    ),
  ];
}

function badExtras(spec: VmSpec): Finding[] {
  const firstBoot = firstBootKeyOf(spec);
  const owners = new Map([...plainSettings(spec)].map(([key, { prop }]) => [key, prop]));
  for (const key of firstBoot ? guestinfoKeysOf(firstBoot) : []) {
    owners.set(key, `the ${firstBoot} data, which holds the NICs' addresses`);
  }
  return Object.keys(spec.vsphere?.extra ?? {}).flatMap((key) => {
    const prop = `vsphere.extra[${key}]`;
    const shadow = Object.hasOwn(SHADOWED_KEYS, key.toLowerCase())
      ? SHADOWED_KEYS[key.toLowerCase()]
      : undefined;
    const isReserved =
      [RECORD_KEY, UUIDS_KEY, "bootOrder", ...PLACE_KEYS].includes(key) || isFirstBootKey(key);
    return [
      ...invalid(owners.has(key), prop, `It is also set by ${owners.get(key)}.`, "State only one of them."),
      ...invalid(shadow !== undefined, prop, "vSphere would ignore this advanced setting.", `Use ${shadow}.`),
      ...invalid(
        isReserved,
        prop,
        "slotwise keeps this key for itself.",
        "Remove it, or use the prop of that name.",
      ),
    ];
  });
}

function badFirstBoot(spec: VmSpec): Finding[] {
  const { customize, ignition } = spec.vsphere ?? {};
  const ways = Object.entries({
    cloudInit: spec.cloudInit,
    "vsphere.ignition": ignition,
    "vsphere.customize": customize,
  })
    .filter(([, value]) => value !== undefined)
    .map(([prop]) => prop);
  const hostname = customize?.hostname ?? spec.name ?? spec.defaultName;
  const limit = customize?.os === "windows" ? MAX_WINDOWS_NAME_LENGTH : 63;
  return [
    ...invalid(
      ways.length > 1,
      ways[1] ?? "",
      `${ways.join(" and ")} would each set up the guest.`,
      "Keep one.",
    ),
    ...invalid(
      ignition !== undefined && !ignitionVersion(ignition)?.startsWith("3."),
      "vsphere.ignition",
      "It is not an Ignition config of version 3.",
      'Give JSON with an "ignition": { "version": "3.…" } entry. Butane YAML must be translated first.',
    ),
    ...invalid(
      customize !== undefined && spec.source.kind === "blank" && !spec.adopt,
      "vsphere.customize",
      "A blank VM has no guest to customize.",
      "Clone a template that has VMware Tools.",
    ),
    ...invalid(
      customize !== undefined && (hostname.length > limit || !/^[a-z\d-]+$/i.test(hostname)),
      "vsphere.customize.hostname",
      `"${hostname}" cannot be the guest's host name.`,
      `State one of at most ${limit} letters, digits and hyphens.`,
    ),
  ];
}

function ignitionVersion(text: string): string | undefined {
  try {
    return ignitionConfig.parse(JSON.parse(text)).ignition.version;
  } catch {
    return undefined;
  }
}

function badDisk(disk: DiskSpec): Finding[] {
  const prop = diskProp(disk.name);
  const extraFix = `The keys that a disk takes there are ${Object.keys(DISK_OPTIONS).join(" and ")}.`;
  return [
    ...unsupported(disk.device !== undefined, `${prop}.device`, "host disks are not passed through there"),
    ...unsupported(disk.serial !== undefined, `${prop}.serial`, "disks have no serial numbers there"),
    ...unsupported((disk.format ?? "vmdk") !== "vmdk", `${prop}.format`, "every disk is a vmdk"),
    ...Object.keys(disk.extra).flatMap((key) =>
      unsupported(
        !Object.hasOwn(DISK_OPTIONS, key),
        `${prop}.extra[${key}]`,
        "it is no option of a disk",
        extraFix,
      ),
    ),
  ];
}

function badNic(nic: NicSpec, spec: VmSpec): Finding[] {
  const prop = `nics[${nic.name}]`;
  const guestSetsMtu = hasAddress(nic) && firstBootKeyOf(spec) !== "customize";
  return [
    ...refusals(NIC_OPTIONS, nic, `${prop}.`),
    ...unsupported(
      nic.mtu !== undefined && !guestSetsMtu,
      `${prop}.mtu`,
      "only cloud-init or Ignition can set it, on a NIC that has an address",
    ),
    ...unsupported(Object.keys(nic.extra).length > 0, `${prop}.extra`, "a NIC takes no raw keys there"),
  ];
}

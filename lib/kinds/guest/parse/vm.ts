import { checkVm } from "./check";
import type { VmDeclaration } from "../../../spec/declaration";
import { withDefaults } from "./defaults";
import type { Diagnostic } from "../../../spec/diagnostic";
import { type PlatformRules, type Report, reportTo } from "../../../spec/parse-context";
import {
  checkPin,
  type DeviceContext,
  expandSlotRanges,
  parseDisk,
  parseDisks,
  parseHostDevices,
  parseNic,
} from "./devices";
import type { DiskProps } from "./device-schema";
import { parseProps } from "../../../spec/props/parse";
import { type Defaults, type VmProps, vmSchema, vmWithDisksSchema } from "./vm-schema";
import { BOOT_DISK, type ProxmoxVmSpec, type VmSource, type VmSpec } from "../spec";

const DEFAULT_WAIT_SECONDS = 600;

/** What a VM takes from the constructs above it. */
export interface Surroundings {
  readonly platform: PlatformRules;
  readonly defaults: Defaults;
  readonly fleetNodes?: readonly string[];
}

export interface ParsedVm {
  /** With errors, it lacks whatever is wrong. */
  readonly spec: VmSpec;
  readonly diagnostics: readonly Diagnostic[];
}

export function parseVm(declaration: VmDeclaration, surroundings: Surroundings): ParsedVm {
  const { path, withDisks, added } = declaration;
  const own = parseProps<VmProps>(withDisks ? vmWithDisksSchema() : vmSchema(), declaration.props, path);
  const extra = added && parseProps(vmSchema(), added, path);
  const diagnostics = [...own.diagnostics, ...(extra?.diagnostics ?? [])];
  const report = reportTo(diagnostics, path);

  const props = withDefaults(own.value ?? {}, surroundings.defaults);
  const { disks = [], nics = [] } = extra?.value ?? {};
  props.disks = [...(withDisks ? dataGroup(props, report) : []), ...(props.disks ?? []), ...disks];
  if (nics.length > 0) props.nics = [...(props.nics ?? []), ...nics];

  const spec = assemble(declaration, props, surroundings, report);
  checkVm(spec, surroundings.platform, diagnostics);
  return { spec, diagnostics };
}

function dataGroup(props: VmProps, report: Report): DiskProps[] {
  const missing = ["count", "size"].filter((key) => !(key in props));
  for (const key of missing) {
    const fix = 'State both, such as { count: 4, size: "100G" }.';
    report(key, {
      code: "prop-missing",
      summary: "A VmWithDisks needs the count and size of its disks.",
      fix,
    });
  }
  const { count, omit, size, diskOptions } = props;
  return missing.length > 0 ? [] : [{ ...diskOptions, name: "data", count, omit, size }];
}

function assemble(
  { key, path, fleet, after, readSlots }: VmDeclaration,
  props: VmProps,
  { platform, defaults, fleetNodes }: Surroundings,
  report: Report,
): VmSpec {
  const context: DeviceContext = { platform, readSlots, report };
  const source = sourceOf(props, report);
  const { bootDisk, waitFor, adopt = false } = props;
  if (bootDisk && !("size" in bootDisk) && source.kind === "blank" && !adopt) {
    const summary = "The boot disk of a VM with no template or image needs a size.";
    report("bootDisk.size", { code: "disk-invalid", summary, fix: 'State one, such as "20G".' });
  }
  return {
    key,
    path,
    name: props.name,
    defaultName: nameFromKey(key),
    vmid: props.vmid,
    nodes: "node" in props ? props.node : fleetNodes,
    placement: { nodes: defaults.node, storage: defaults.storage, network: defaults.network },
    fleet,
    after: source.kind === "vm" ? [...new Set([source.key, ...after])] : after,
    source,
    cores: props.cores,
    memoryBytes: props.memory,
    balloon: props.balloon,
    firmware: props.firmware,
    secureBoot: props.secureBoot,
    tpm: props.tpm,
    agent: props.agent,
    startOnBoot: props.startOnBoot,
    bootDisk: bootDisk && parseDisk({ ...bootDisk, name: BOOT_DISK }, "bootDisk", context),
    disks: (props.disks ?? []).flatMap((disk) => parseDisks(disk, adopt, context)),
    nics: props.nics?.map((nic) => parseNic(nic, context)),
    cdroms: (props.cdroms ?? []).map(({ slot, ...cdrom }) => ({
      ...cdrom,
      pin: checkPin(slot, [platform.cdromBus], `cdroms[${cdrom.name}]`, report),
    })),
    bootOrder: props.bootOrder,
    foreignSlots: props.foreignSlots ? expandSlotRanges(props.foreignSlots, context) : [],
    cloudInit: props.cloudInit,
    dns: props.dns,
    tags: props.tags && [...new Set(props.tags)],
    description: props.description,
    power: props.power,
    restart: props.restart,
    waitFor: waitFor && { nics: waitFor.nics, timeoutSeconds: waitFor.timeout ?? DEFAULT_WAIT_SECONDS },
    preventDestroy: props.preventDestroy,
    formerly: props.formerly,
    adopt: props.adopt,
    proxmox: props.proxmox && proxmoxSettings(props.proxmox, report),
    vsphere: props.vsphere,
  };
}

/** Lower case, with a hyphen for whatever a host name cannot hold. */
function nameFromKey(key: string): string {
  return key
    .toLowerCase()
    .replace(/[^a-z0-9.-]+/g, "-")
    .replace(/^[.-]+|[.-]+$/g, "");
}

function sourceOf(props: VmProps, report: Report): VmSource {
  const { template, image, clone } = props;
  if (template !== undefined && image !== undefined) {
    const summary = "A VM starts from a template or from an image, not from both.";
    report("image", { code: "source-conflict", summary, fix: "Remove one of them." });
  }
  if (clone !== undefined && !("template" in props)) {
    const summary = `clone: "${clone}" says how to copy a template, but none is stated.`;
    report("clone", { code: "source-conflict", summary, fix: "Name it with `template`, or remove `clone`." });
  }
  const linked = clone === "linked";
  if (typeof template === "string") return { kind: "template", template, linked };
  if (template) return { kind: "vm", key: template.key, linked };
  return image === undefined ? { kind: "blank" } : { kind: "image", key: image };
}

function proxmoxSettings(props: NonNullable<VmProps["proxmox"]>, report: Report): ProxmoxVmSpec {
  const { startup } = props;
  for (const short of ["up", "down"] as const) {
    if (startup?.[short] === undefined || startup[`${short}Seconds`] === undefined) continue;
    const summary = `${short} and ${short}Seconds are the same setting.`;
    report(`proxmox.startup.${short}`, { code: "prop-invalid", summary, fix: "Remove one of them." });
  }
  return {
    ...props,
    startup: startup && {
      order: startup.order,
      upSeconds: startup.upSeconds ?? startup.up,
      downSeconds: startup.downSeconds ?? startup.down,
    },
    pci: parseHostDevices(props.pci, "proxmox.pci", report),
    usb: parseHostDevices(props.usb, "proxmox.usb", report),
  };
}

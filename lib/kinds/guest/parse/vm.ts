import { type ClusterDeclaration, isObject, valueAt, type VmDeclaration } from "../../../spec/declaration";
import { type Report, reportTo } from "../../../spec/diagnostic";
import type { Parsed, ParsedFleet } from "../../../spec/parse-cluster";
import { parseProps } from "../../../spec/props/parse";
import { isReference, orderOf } from "../../../spec/references";
import type { VmPlatform } from "../platform";
import { BOOT_DISK, type VmSource, type VmSpec } from "../spec";
import { checkVm } from "./check";
import { withDefaults } from "./defaults";
import type { ParsedDisk } from "./device-schema";
import { checkPin, type DeviceContext, expandSlotRanges, parseDisk, parseDisks, parseNic } from "./devices";
import { type Defaults, type ParsedVmProps, type VmSchemas, vmSchemas } from "./vm-schema";

const DEFAULT_WAIT_SECONDS = 600;

export const waitOf = ({ waitFor }: Pick<ParsedVmProps, "waitFor">): VmSpec["waitFor"] =>
  waitFor && { nics: waitFor.nics, timeoutSeconds: waitFor.timeout ?? DEFAULT_WAIT_SECONDS };

export interface GuestParser {
  readonly ownProps: readonly string[];
  parseAll(cluster: ClusterDeclaration, fleets: ReadonlyMap<string, ParsedFleet>): Parsed<Parsed<VmSpec>[]>;
  parse(declaration: VmDeclaration, defaults: Defaults, fleetNodes?: readonly string[]): Parsed<VmSpec>;
}

/** Reads VMs as one platform takes them. */
export class VmParser implements GuestParser {
  readonly ownProps: readonly string[];
  private built?: VmSchemas;

  constructor(private readonly platform: VmPlatform) {
    const { disk, nic } = platform.ownProps;
    this.ownProps = [platform.name, ...Object.keys({ ...disk, ...nic })];
  }

  get schemas(): VmSchemas {
    return (this.built ??= vmSchemas(this.platform));
  }

  parseDefaults({ props, path }: Pick<ClusterDeclaration, "props" | "path">): Parsed<Defaults> {
    const { value, diagnostics } = parseProps(this.schemas.defaults, isObject(props) ? props : {}, path);
    return { spec: value?.defaults ?? {}, diagnostics };
  }

  parseAll(cluster: ClusterDeclaration, fleets: ReadonlyMap<string, ParsedFleet>): Parsed<Parsed<VmSpec>[]> {
    const { spec: defaults, diagnostics } = this.parseDefaults(cluster);
    return {
      spec: cluster.vms.map((vm) => this.parse(vm, defaults, fleets.get(vm.fleet ?? "")?.nodes)),
      diagnostics,
    };
  }

  parse(declaration: VmDeclaration, defaults: Defaults, fleetNodes?: readonly string[]): Parsed<VmSpec> {
    const { platform, schemas } = this;
    const { key, path, fleet, after, withDisks, added, readSlots } = declaration;
    const own = parseProps(withDisks ? schemas.vmWithDisks : schemas.vm, declaration.props, path);
    const more = added && parseProps(schemas.vm, added, path);
    const diagnostics = [...own.diagnostics, ...(more?.diagnostics ?? [])];
    const report = reportTo(diagnostics, path);

    const props = withDefaults(own.value ?? {}, defaults, platform.name);
    const { disks = [], nics = [] } = more?.value ?? {};
    props.disks = [...(withDisks ? dataGroup(props, report) : []), ...(props.disks ?? []), ...disks];
    if (nics.length > 0) props.nics = [...(props.nics ?? []), ...nics];
    const source = sourceOf(props, report);
    const spec: VmSpec = {
      kind: "vm",
      key,
      path,
      fleet,
      source,
      defaultName: nameFromKey(key),
      nodes: "node" in props ? props.node : fleetNodes,
      placement: { nodes: defaults.node, storage: defaults.storage, network: defaults.network },
      ...orderOf({ after: source.kind === "vm" ? [...new Set([source.key, ...after])] : after }, props),
      ...contentsOf(props, source, { platform, readSlots, report }),
    };
    checkVm(spec, platform, diagnostics);
    return { spec, diagnostics };
  }
}

function dataGroup(props: ParsedVmProps, report: Report): ParsedDisk[] {
  const missing = ["count", "size"].filter((key) => !(key in props));
  const summary = "A VmWithDisks needs the count and size of its disks.";
  const fix = 'State both, such as { count: 4, size: "100G" }.';
  for (const key of missing) report(key, { code: "prop-missing", summary, fix });
  const { count, omit, size, diskOptions } = props;
  return missing.length > 0 ? [] : [{ ...diskOptions, name: "data", count, omit, size }];
}

type Contents = Omit<VmSpec, "kind" | "key" | "path" | "source" | "defaultName" | "placement" | "after">;

/** Props that are not named here go into the spec as they were read. */
function contentsOf(props: ParsedVmProps, source: VmSource, context: DeviceContext): Contents {
  const { platform, report } = context;
  const { node: _node, template: _template, image: _image, clone: _clone, ...withGroup } = props;
  const { count: _count, size: _size, omit: _omit, diskOptions: _options, ...stated } = withGroup;
  const { bootDisk, disks = [], nics, cdroms = [], ...settings } = stated;
  const { memory, foreignSlots = [], tags, waitFor, ...rest } = settings;
  const { adopt = false } = props;
  if (bootDisk && !("size" in bootDisk) && source.kind === "blank" && !adopt) {
    const summary = "The boot disk of a VM with no template or image needs a size.";
    report("bootDisk.size", { code: "disk-invalid", summary, fix: 'State one, such as "20G".' });
  }
  return {
    memoryBytes: memory,
    isTemplate: valueAt(props, [platform.name, "isTemplate"]) === true,
    bootDisk: bootDisk && parseDisk({ ...bootDisk, name: BOOT_DISK }, "bootDisk", context),
    disks: disks.flatMap((disk) => parseDisks(disk, adopt, context)),
    nics: nics?.map((nic) => parseNic(nic, context)),
    cdroms: cdroms.map(({ slot, iso, ...cdrom }) => ({
      ...cdrom,
      ...(isReference(iso) ? { image: iso } : iso !== undefined && { iso }),
      pin: checkPin(slot, [platform.cdromBus], `cdroms[${cdrom.name}]`, report),
    })),
    hasNoCdroms: props.cdroms?.length === 0 || undefined,
    foreignSlots: expandSlotRanges(foreignSlots, context),
    tags: tags && [...new Set(tags)],
    waitFor: waitOf({ waitFor }),
    ...rest,
  };
}

/** Lower case, with a hyphen for whatever a host name cannot hold. */
export function nameFromKey(key: string): string {
  return key
    .toLowerCase()
    .replace(/[^a-z0-9.-]+/g, "-")
    .replace(/^[.-]+|[.-]+$/g, "");
}

function sourceOf(props: ParsedVmProps, report: Report): VmSource {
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

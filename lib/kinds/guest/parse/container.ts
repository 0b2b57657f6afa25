import { type ClusterDeclaration, isObject, valueAt, type VmDeclaration } from "../../../spec/declaration";
import { type Report, reportTo } from "../../../spec/diagnostic";
import type { Parsed, ParsedFleet } from "../../../spec/parse-cluster";
import { parseProps } from "../../../spec/props/parse";
import type { Schema } from "../../../spec/props/schema";
import { isReference, orderOf } from "../../../spec/references";
import type { VmPlatform } from "../platform";
import { BOOT_DISK, type DiskSpec, type VmSource, type VmSpec } from "../spec";
import { inOwnProps } from "../words";
import { checkVm } from "./check";
import { containerSchema, type ParsedContainer, type ParsedMount } from "./container-schema";
import { type DeviceContext, parseDisk, parseNic } from "./devices";
import { type GuestParser, nameFromKey, type VmParser, waitOf } from "./vm";
import type { Defaults } from "./vm-schema";

/** They say how slotwise behaves, so an adopted container takes them too. */
const BEHAVIOUR = ["restart", "waitFor", "preventDestroy", "hooks", "whenRemoved"];
/** The others of the cluster's defaults, such as `template` and `memory`, are meant for VMs. */
const SETTINGS = ["power", "startOnBoot", "tags", "dns"];

/** Reads containers as one platform takes them. */
export class ContainerParser implements GuestParser {
  readonly ownProps = [];
  private schema?: Schema<ParsedContainer>;

  constructor(
    private readonly platform: VmPlatform,
    private readonly vms: VmParser,
  ) {}

  parseAll(cluster: ClusterDeclaration, fleets: ReadonlyMap<string, ParsedFleet>): Parsed<Parsed<VmSpec>[]> {
    const declared = cluster.resources?.filter(({ kind }) => kind === "container") ?? [];
    const defaults = declared.length > 0 ? this.vms.parseDefaults(cluster).spec : {};
    const spec = declared.map((each) =>
      this.parse({ after: [], readSlots: [], ...each }, defaults, fleets.get(each.fleet ?? "")?.nodes),
    );
    return { spec, diagnostics: [] };
  }

  parse(declaration: VmDeclaration, defaults: Defaults, fleetNodes?: readonly string[]): Parsed<VmSpec> {
    const { platform } = this;
    const { key, path, fleet, after, readSlots } = declaration;
    const own = parseProps((this.schema ??= containerSchema(platform)), declaration.props, path);
    const diagnostics = [...own.diagnostics];
    const report = reportTo(diagnostics, path);
    const context = { platform, readSlots, report };

    const props = this.withDefaults(own.value ?? {}, defaults);
    const {
      template: _template,
      clone: _clone,
      node,
      rootDisk,
      mounts = [],
      nics,
      memory,
      tags,
      ...others
    } = props;
    const { swap, unprivileged, features, sshKeys, password, devices, ...rest } = others;
    const source = sourceOf(props, diagnostics.length === 0, report);
    const spec: VmSpec = {
      ...rest,
      kind: "container",
      isContainer: true,
      key,
      path,
      fleet,
      source,
      defaultName: nameFromKey(key),
      nodes: "node" in props ? node : fleetNodes,
      placement: { nodes: defaults.node, storage: defaults.storage, network: defaults.network },
      ...orderOf(
        { after: source.kind === "vm" ? [...after, source.key] : after },
        source.kind === "vm" ? others : props,
      ),
      memoryBytes: memory,
      isTemplate: valueAt(props, [platform.name, "isTemplate"]) === true,
      bootDisk: rootDisk && parseDisk({ ...rootDisk, name: BOOT_DISK }, "rootDisk", context),
      disks: outerFirst(mounts).flatMap((mount) => parseMount(mount, mounts, props.adopt === true, context)),
      nics: nics?.map((nic) => parseNic(nic, context)),
      cdroms: [],
      foreignSlots: [],
      tags: tags && [...new Set(tags)],
      waitFor: waitOf(props),
      container: {
        swap,
        unprivileged,
        features,
        sshKeys,
        password,
        devices: devices?.map(({ slot, ...device }) => ({ ...device, pin: slot })),
      },
    };
    checkVm(spec, platform, diagnostics);
    return { spec, diagnostics: diagnostics.map((each) => inOwnProps(each, platform)) };
  }

  private withDefaults(own: ParsedContainer, defaults: Defaults): ParsedContainer {
    const { name, ownProps } = this.platform;
    const pick = (from: unknown, keys: readonly string[]): object =>
      Object.fromEntries(Object.entries(isObject(from) ? from : {}).filter(([key]) => keys.includes(key)));
    if (own.adopt ?? defaults.adopt) return { ...pick(defaults, BEHAVIOUR), ...own, adopt: true };
    const ownKeys = Object.keys(ownProps.vm);
    const shared = ownKeys.filter((key) => key !== "extra");
    return {
      ...pick(defaults, [...BEHAVIOUR, ...SETTINGS]),
      ...own,
      ...(own.dns && { dns: { ...defaults.dns, ...own.dns } }),
      [name]: { ...pick(valueAt(defaults, [name]), shared), ...pick(valueAt(own, [name]), ownKeys) },
    };
  }
}

function sourceOf(props: ParsedContainer, isWhole: boolean, report: Report): VmSource {
  const { template, clone, adopt } = props;
  const linked = clone === "linked";
  if (isReference(template) && template.kind === "container")
    return { kind: "vm", key: template.key, linked };
  if (typeof template === "string" && !template.includes(":")) return { kind: "template", template, linked };
  if (clone !== undefined) {
    const summary = `clone: "${clone}" says how to copy a template container, but \`template\` names none.`;
    report("clone", { code: "source-conflict", summary, fix: "Remove it." });
  }
  if (typeof template === "string") return { kind: "archive", volume: template };
  if (template) return { kind: "archive", volume: template.key, key: template.key };
  const fix =
    'State a ContainerTemplate, a volume such as "local:vztmpl/debian-12-standard.tar.zst", or a template container.';
  if (!adopt && isWhole)
    report("template", { code: "prop-missing", summary: "A container needs a template.", fix });
  return { kind: "blank" };
}

/** Mounts are made in the order of their slots, so one that holds another must get the lower slot. */
function outerFirst(mounts: readonly ParsedMount[]): ParsedMount[] {
  const depthOf = ({ path }: ParsedMount): number =>
    mounts.filter((outer) => path?.startsWith(`${outer.path}/`)).length;
  return mounts.toSorted((a, b) => depthOf(a) - depthOf(b));
}

function parseMount(
  mount: ParsedMount,
  all: readonly ParsedMount[],
  isAdopted: boolean,
  context: DeviceContext,
): DiskSpec[] {
  const { name, path, hostPath } = mount;
  const prop = `mounts[${name}]`;
  const refuse = (key: string, summary: string, fix: string): void =>
    context.report(`${prop}.${key}`, { code: "disk-invalid", summary, fix });
  if (name === BOOT_DISK) {
    refuse("name", `"${BOOT_DISK}" is the name of the root disk.`, "Rename this one.");
    return [];
  }
  if ("hostPath" in mount) {
    for (const key of ["size", "storage", "bindTo", "preventDestroy", "backup"].filter(
      (each) => each in mount,
    ))
      refuse(
        key,
        `A folder of the host is mounted as it is, so it takes no ${key}.`,
        "Remove it, or `hostPath`.",
      );
  } else if (!("size" in mount) && !isAdopted)
    refuse("size", "A mount needs a size, or a `hostPath`.", 'State one, such as "20G".');
  const first = all.find((each) => each.path === path);
  if (path !== undefined && first !== mount) {
    const summary = `"${first?.name}" is also mounted at ${path}, and one would hide the other.`;
    context.report(`${prop}.path`, { code: "path-clash", summary, fix: "Change one of them." });
  }
  const disk = parseDisk({ ...mount, device: hostPath }, prop, context);
  return [{ ...disk, options: { ...disk.options, path } }];
}

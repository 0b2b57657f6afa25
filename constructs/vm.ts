import type { ITerraformDependable } from "cdktf";
import { Construct } from "constructs";
import { mayHaveOwnName } from "../lib/kinds/guest/literals";
import { indexesOf } from "../lib/kinds/guest/parse/devices";
import { isObject } from "../lib/spec/declaration";
import { SlotwiseError } from "../lib/spec/diagnostic";
import { parseFleet } from "../lib/spec/parse-cluster";
import { isToken } from "../lib/spec/token";
import { CloudImage } from "./cloud-image";
import type { Disk, Nic } from "./devices";
import type { FirewallProps } from "./firewall";
import { ClusterModel } from "./model/cluster";
import { diskOf, nicOf, requireDevice } from "./model/devices";
import { FLEET, VM } from "./model/parts";
import { VmModel } from "./model/vm";
import type { DiskProps, NicProps } from "./props/devices";
import type { ProxmoxVmProps } from "./props/proxmox";
import type { VmSettingsProps, VmStructureProps } from "./props/vm";
import type { VsphereVmProps } from "./props/vsphere";

/* A VM's props can name VMs and fleets, and a fleet is made of VMs, so these stand together. */

/** A prop that was never stated is left alone on the VM. `0`, `false` and `""` are values. */
export interface VmProps extends VmSettingsProps, VmStructureProps {
  /** What to clone: a name, an id, or a `Vm` with `proxmox.isTemplate`. Changing it rebuilds nothing. */
  readonly template?: string | number | Vm;
  /** What to make the boot disk from. Changing it rebuilds nothing. With no `template` either, the VM is blank. */
  readonly image?: CloudImage;
  /** VMs and fleets that are finished first. Through Terraform, also any other resource. */
  readonly dependsOn?: readonly (ITerraformDependable | VmFleet)[];
  /** Proxmox: turns the firewall on, for each NIC that does not say `firewall: false`. Live. Unstated: left alone. */
  readonly firewall?: FirewallProps;
  /** What only Proxmox has. */
  readonly proxmox?: ProxmoxVmProps;
  /** What only vSphere has. */
  readonly vsphere?: VsphereVmProps;
}

/**
 * A virtual machine on the nearest cluster above it. Its path below that cluster is its identity, so state
 * `formerly` when that path changes. What it offers is literal where known at synth, and else a token.
 */
export class Vm extends Construct implements ITerraformDependable {
  readonly #model: VmModel;

  constructor(scope: Construct, id: string, props: VmProps = {}) {
    super(scope, id);
    this.#model = VM.set(this, new VmModel(this, props));
  }

  /** Its identity: its path below the cluster, as `--only` and `formerly` take it. */
  get key(): string {
    return this.#model.key;
  }

  get name(): string {
    const { spec, layout } = this.#model.preview;
    const isNamedByKey = !mayHaveOwnName(spec) && !layout.locked.ownName;
    return spec.name ?? (isNamedByKey ? spec.defaultName : this.#model.token({ field: "name" }));
  }

  /** The vmid on Proxmox, and the instance UUID on vSphere. */
  get vmid(): string {
    const { vmid } = this.#model.preview.spec;
    return vmid === undefined || isToken(vmid) ? this.#model.token({ field: "vmid" }) : String(vmid);
  }

  /** The node or host that it is on. */
  get nodeName(): string {
    const [only, another] = this.#model.preview.spec.nodes ?? [];
    return only !== undefined && another === undefined ? only : this.#model.token({ field: "node" });
  }

  /** Lets other Terraform resources say `dependsOn: [vm]`. */
  get fqn(): string {
    return this.#model.fqn;
  }

  /** A disk by its name. The system disk is `"boot"`, and those of a group are `"name-0"` and so on. */
  disk(name: string): Disk {
    requireDevice(this.#model, "disk", name);
    return diskOf(this.#model, name);
  }

  /** A NIC by its name. */
  nic(name: string): Nic {
    requireDevice(this.#model, "nic", name);
    return nicOf(this.#model, name);
  }

  /** Adds one disk to `disks`. */
  addDisk(props: Omit<DiskProps, "count" | "omit">): Disk {
    this.#model.add("disks", props);
    return diskOf(this.#model, props.name);
  }

  /** Adds one NIC to `nics`. If `nics` was unstated, it takes over the template's first NIC. */
  addNic(props: NicProps): Nic {
    this.#model.add("nics", props);
    return nicOf(this.#model, props.name);
  }
}

export interface VmFleetProps {
  /** The members are `<id>-0` to `<id>-(count-1)`. Lowering it destroys the last ones. */
  readonly count: number;
  /** Indexes to leave out. The other members keep their names. */
  readonly omit?: readonly number[];
  /** The props of each member, or a function from its index to them. Unstated: only the cluster's defaults. */
  readonly vm?: VmProps | ((index: number) => VmProps);
  /** New members are spread across these nodes. A member on any of them is left there. */
  readonly nodes?: readonly string[];
}

/** Numbered VMs that are spread across nodes, and that restart one at a time. */
export class VmFleet extends Construct {
  readonly #members = new Map<number, Vm>();
  readonly #declared: ReturnType<typeof parseFleet>;

  constructor(scope: Construct, id: string, props: VmFleetProps) {
    super(scope, id);
    const cluster = ClusterModel.above(this);
    const { vm = {} } = props ?? {};
    // Each member declares `vm` as its own props.
    const fleet = cluster.declare(this, { ...props, vm: typeof vm === "function" || isObject(vm) ? {} : vm });
    cluster.fleets.push(fleet);
    FLEET.set(this, { key: fleet.key, members: [] });

    this.#declared = parseFleet(fleet);
    const indexes = indexesOf(this.#declared.count, this.#declared.omit);
    cluster.app.reserveVms(cluster.stack, indexes.length, this.node.path);
    for (const index of indexes) {
      const memberProps = typeof vm === "function" ? vm(index) : vm;
      this.#members.set(index, new Vm(this, `${this.node.id}-${index}`, memberProps));
    }
  }

  /** In order, without the omitted ones. */
  get members(): Vm[] {
    return [...this.#members.values()];
  }

  /** The member with this index, which omitting others does not change. */
  member(index: number): Vm {
    const member = this.#members.get(index);
    if (member) return member;
    const { count, diagnostics } = this.#declared;
    if (diagnostics.length > 0) throw new SlotwiseError(diagnostics);
    const summary = `This fleet has no member ${index}: ${index >= 0 && index < count ? "it is omitted" : `its count is ${count}`}.`;
    const fix = "Use `members` to go through those that exist.";
    throw new SlotwiseError({ code: "member-unknown", path: this.node.path, summary, fix });
  }
}

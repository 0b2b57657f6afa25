import type { ITerraformDependable } from "cdktf";
import { Construct } from "constructs";
import { isToken } from "../lib/spec/token";
import type { Disk, Nic } from "./devices";
import { attach } from "./model/attach";
import { diskOf, nicOf, requireDevice } from "./model/devices";
import { VmModel } from "./model/vm";
import type { DiskProps, NicProps } from "./props/devices";
import type { VmProps } from "./props/vm";

/**
 * A virtual machine on the nearest cluster above it. Its path below that cluster is its identity, so state
 * `formerly` when that path changes. What it offers is literal where known at synth, and else a token.
 */
export class Vm extends Construct implements ITerraformDependable {
  readonly #model: VmModel;

  constructor(scope: Construct, id: string, props: VmProps = {}) {
    super(scope, id);
    this.#model = attach(this, "vm", new VmModel(this, props));
  }

  /** Its identity: its path below the cluster, as `--only` and `formerly` take it. */
  get key(): string {
    return this.#model.key;
  }

  get name(): string {
    const { name, defaultName, adopt, formerly } = this.#model.preview.spec;
    const isNamedByKey = !adopt && formerly === undefined;
    return name ?? (isNamedByKey ? defaultName : this.#model.token({ field: "name" }));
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

import type { ITerraformDependable } from "cdktf";
import { Construct } from "constructs";
import { mayHaveOwnName } from "../lib/kinds/guest/literals";
import { isToken } from "../lib/spec/token";
import type { Nic } from "./devices";
import { nicOf, requireDevice } from "./model/devices";
import { GUEST, VmModel } from "./model/vm";

/** What a VM and a container share. What it offers is literal where known at synth, and else a token. */
export abstract class Guest extends Construct implements ITerraformDependable {
  readonly #model: VmModel;

  protected constructor(scope: Construct, id: string, kind: "vm" | "container", props: object) {
    super(scope, id);
    this.#model = GUEST.set(this, new VmModel(this, kind, props));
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

  /** A NIC by its name. */
  nic(name: string): Nic {
    requireDevice(this.#model, "nic", name);
    return nicOf(this.#model, name);
  }
}

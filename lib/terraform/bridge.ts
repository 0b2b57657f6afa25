import type { VmAttribute } from "../kinds/guest/reference";
import { digestOf } from "../spec/digest";

/* The names by which Terraform's blocks and the bridge's program know each other's parts. */

export const BRIDGE_FOLDER = "slotwise";
/** Finds the installed program, so that cdk.tf.json is the same in every checkout. */
export const LAUNCHER = `${BRIDGE_FOLDER}/bridge.mjs`;

export type BridgeCommand =
  | "inbox"
  | "input"
  | "plan"
  | "late"
  | "apply"
  | "apply-targeted"
  | "outputs"
  | "teardown"
  | "destroy";

export const TICKET_VARIABLE = "SLOTWISE_TICKET";
export const INPUTS_VARIABLE = "SLOTWISE_INPUTS";

/** What a query or a provisioner gets beside the inputs, whose names all start with `input`. */
export type Extra = "foreseen" | "inbox" | "group" | "ticket" | "roster";

/** What `plan`, or else `late`, hands to the apply. A data source returns only strings. */
export interface Work {
  readonly status: "quiet" | "reported" | "failed";
  /** For people: the plan, or why there is none. */
  readonly message: string;
  /** Changes when there is work, and only then. */
  readonly revision: string;
  /** What `apply` needs to do the reviewed work and no more. */
  readonly ticket: string;
}

/** It comes along with the foreseen values. */
export interface PlanResult extends Work {
  /** The names of the VMs' values that the apply will not change, with commas between. */
  readonly foreseen: string;
  /** JSON: a list of `{ keys, input }`, since the members of a fleet mostly have the same attributes. */
  readonly resources: string;
  /** JSON: the change of each resource that is removed, by key. */
  readonly removals: string;
  /** The keys of `resources`, packed. */
  readonly roster: string;
  /** `"true"` if some resources are left to `late`. */
  readonly deferred: string;
  /** `"true"` if the run is for some resources only. */
  readonly targeted: string;
}

export interface LateResult extends Work {
  /** JSON: the last change of each resource that was left to it, by key. */
  readonly changes: string;
}

/** A Terraform identifier that is readable, and still differs for texts that read alike. */
function identifier(text: string, identity: unknown): string {
  return `${text.replace(/[^A-Za-z0-9]+/g, "_").slice(0, 60)}_${digestOf(identity)}`;
}

/** The key of one attribute in the result of `outputs`. */
export function outputName(key: string, attribute: VmAttribute): string {
  return `vm_${identifier([key, ...Object.values(attribute).toReversed()].join("_"), [key, attribute])}`;
}

/** The blocks are named after the owner, which is the cluster's identity wherever its construct moves. */
export class BridgeNames {
  readonly file: string;
  /** The block with an instance for each of the cluster's resources. */
  readonly resources: string;
  private readonly base: string;

  constructor(owner: string) {
    this.base = /^[\w-]+$/.test(owner) ? owner : identifier(owner, owner);
    this.file = `${BRIDGE_FOLDER}/${this.base}.json`;
    this.resources = `terraform_data.${this.of("resource")}`;
  }

  of(role: string): string {
    return `slotwise_${this.base}_${role}`;
  }

  /** The instance that stands for one key. */
  addressOf(key: string): string {
    return `${this.resources}[${JSON.stringify(key).replace(/([$%])\{/g, "$1$1{")}]`;
  }
}

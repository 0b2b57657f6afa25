import type { VmAttribute } from "../kinds/guest/reference";
import { digestOf } from "../spec/digest";
import type { Body } from "./native/json";

/*
 * The blocks by which Terraform drives our engine, for one cluster. No text of the user's is in them: the
 * stack travels as a file beside cdk.tf.json, and only the values of tokens pass through Terraform.
 */

export const BRIDGE_FOLDER = "slotwise";
/** Finds the installed program, so that cdk.tf.json is the same in every checkout. */
export const LAUNCHER = `${BRIDGE_FOLDER}/bridge.mjs`;

export type BridgeCommand = "plan" | "apply" | "destroy" | "outputs";

export const TICKET_VARIABLE = "SLOTWISE_TICKET";
export const INPUTS_VARIABLE = "SLOTWISE_INPUTS";

/** In the query of `outputs`, beside the inputs. */
export const FORESEEN_KEY = "foreseen";

/** What `plan` hands to the other blocks, along with the foreseen values. A data source returns only strings. */
export interface PlanResult {
  readonly status: "quiet" | "reported" | "failed";
  /** For people: the plan, or why there is none. */
  readonly message: string;
  /** Changes when there is work, and only then. */
  readonly revision: string;
  /** What `apply` needs to do the reviewed work and no more. */
  readonly ticket: string;
  /** The names of the VMs' values that the apply will not change, with commas between. */
  readonly foreseen: string;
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
export class BridgeBlocks {
  readonly names: Readonly<Record<"lifetime" | "plan" | "apply" | "outputs", string>>;
  readonly file: string;
  readonly planAddress: string;
  readonly applyAddress: string;

  constructor(owner: string) {
    const base = /^[\w-]+$/.test(owner) ? owner : identifier(owner, owner);
    const name = (role: string): string => `slotwise_${base}_${role}`;
    this.names = {
      lifetime: name("lifetime"),
      plan: name("plan"),
      apply: name("apply"),
      outputs: name("outputs"),
    };
    this.file = `${BRIDGE_FOLDER}/${base}.json`;
    this.planAddress = `data.external.${this.names.plan}`;
    this.applyAddress = `null_resource.${this.names.apply}`;
  }

  /** Where other blocks find a value of a VM. */
  valueAddress(name: string): string {
    return `local.${this.names.outputs}.${name}`;
  }

  /**
   * It has no triggers, so no edit can replace it and run its provisioner. That provisioner may read only
   * its own resource, so tokens in the connection need a `terraform_data`, whose input changes in place.
   */
  lifetime(connectionInputs: Body | undefined): Body {
    const environment = connectionInputs && { [INPUTS_VARIABLE]: "${jsonencode(self.input)}" };
    return {
      ...(connectionInputs && { input: connectionInputs }),
      // So that the VMs are destroyed before whatever their props come from.
      depends_on: [this.planAddress],
      provisioner: [{ "local-exec": { when: "destroy", ...this.run("destroy"), environment } }],
    };
  }

  /** It has no destroy-time provisioner, so a failure or a taint only makes the engine run again. */
  apply(): Body {
    const environment = { [TICKET_VARIABLE]: this.result("ticket") };
    return {
      triggers: { revision: this.result("revision") },
      provisioner: [{ "local-exec": { ...this.run("apply"), environment } }],
      // Not a failure of the data source, which would also stand in the way of a destroy.
      lifecycle: { precondition: [this.assertNot("failed")] },
    };
  }

  /** The rest, as a fragment of cdk.tf.json. `values` are the names of what the stack reads from its VMs. */
  fragment(inputs: Body, dependencies: readonly string[], values: readonly string[]): Body {
    const { plan, outputs } = this.names;
    const source = (command: BridgeCommand, query: Body, after: readonly string[]): Body => ({
      program: ["node", LAUNCHER, command, this.file],
      query,
      depends_on: after,
    });
    const query = { ...inputs, [FORESEEN_KEY]: this.result("foreseen") };
    const afterApply = source("outputs", query, [this.applyAddress]);
    const hasValues = values.length > 0;
    return {
      terraform: {
        required_version: ">= 1.5",
        required_providers: { external: { source: "hashicorp/external", version: "~> 2.3" } },
      },
      data: {
        external: {
          [plan]: source("plan", inputs, dependencies),
          ...(hasValues && { [outputs]: afterApply }),
        },
      },
      // A failed check is a warning, which is the only way to show text before the approval.
      check: { [plan]: { assert: [this.assertNot("reported")] } },
      ...(hasValues && { locals: { [outputs]: this.valuesByName(values) } }),
    };
  }

  /**
   * Whenever the apply has work, all that `outputs` returns is unknown to Terraform's plan. If every value
   * came from there, a change to one VM would replace whatever is built on any other.
   */
  private valuesByName(names: readonly string[]): string {
    const foreseen = `lookup(${this.planAddress}.result, name, "")`;
    const found = `lookup(data.external.${this.names.outputs}.result, name, "")`;
    // One loop, since Terraform decodes a whole data source anew for each reference to it.
    return `\${{ for name in ${JSON.stringify(names)} : name => ${foreseen} != "" ? ${foreseen} : ${found} }}`;
  }

  /** With an interpreter, no shell is involved. */
  private run(command: BridgeCommand): Body {
    return { interpreter: ["node", LAUNCHER, command], command: this.file, quiet: true };
  }

  private result(key: keyof PlanResult): string {
    return `\${${this.planAddress}.result.${key}}`;
  }

  private assertNot(status: PlanResult["status"]): Body {
    const condition = `\${${this.planAddress}.result.status != "${status}"}`;
    return { condition, error_message: this.result("message") };
  }
}

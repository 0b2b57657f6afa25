import {
  type BridgeCommand,
  BridgeNames,
  type Extra,
  INPUTS_VARIABLE,
  LAUNCHER,
  type PlanResult,
  TICKET_VARIABLE,
  type Work,
} from "./bridge";
import type { Body } from "./native/json";

/*
 * The blocks by which Terraform drives our engine, for one cluster. The stack travels as a file beside cdk.tf.json,
 * and only the values of tokens pass through Terraform. Each of these depends on the one before:
 *
 *   inbox → input → plan → late → lifetime → targeted → resource → roster → apply → outputs
 *
 * A targeted run takes along all that its target depends on, so one that reaches `apply` shows every `resource`.
 */

export interface Wiring {
  /** The tokens, by their inputs' names. */
  readonly inputs: Body;
  /** The names of those that may be unknown at plan. */
  readonly groups: readonly (readonly string[])[];
  readonly dependencies: readonly string[];
  /** The names of what the stack reads from its VMs. */
  readonly values: readonly string[];
  readonly renames: readonly { readonly key: string; readonly formerly: string }[];
}

export const hasLatePlan = ({ groups, dependencies }: Wiring): boolean =>
  groups.length + dependencies.length > 0;

type Extras = Partial<Record<Extra, string>>;

/** Unknown at plan, and empty afterwards. So it makes a block run once, and leaves no change for the next plan. */
const unknownIf = (condition: string): string => `\${${condition} ? substr(timestamp(), 0, 0) : ""}`;

export class BridgeBlocks {
  readonly names: BridgeNames;
  readonly planAddress: string;
  readonly lateAddress: string;

  /** `connection` has the inputs of the connection, if it has tokens. */
  constructor(
    owner: string,
    private readonly connection?: Body,
  ) {
    this.names = new BridgeNames(owner);
    this.planAddress = this.data("plan");
    this.lateAddress = this.data("late");
  }

  /** Where other blocks find a value of a VM. */
  valueAddress(name: string): string {
    return `${this.local("outputs")}.${name}`;
  }

  /** A destroy-time provisioner may read only its own resource, so tokens need a `terraform_data`'s input. */
  get lifetimeType(): string {
    return this.connection ? "terraform_data" : "null_resource";
  }

  /** It has no triggers, so no edit can replace it and run its provisioner. */
  lifetime(isLate: boolean): Body {
    return {
      ...(this.connection && { input: this.connection }),
      // So that the VMs are destroyed before whatever their props come from.
      depends_on: [isLate ? this.lateAddress : this.planAddress],
      provisioner: this.onDestroy("destroy", this.connection !== undefined),
    };
  }

  /** It has no destroy-time provisioner, so a failure or a taint only makes the engine run again. */
  apply(isLate: boolean): Body {
    const roster = `terraform_data.${this.names.of("roster")}`;
    return {
      depends_on: [roster],
      triggers: { revision: this.work("revision", isLate) },
      provisioner: this.onCreate("apply", isLate),
      // What is removed may have left no trace in the revision.
      lifecycle: { replace_triggered_by: [roster] },
    };
  }

  /** The rest, as a fragment of cdk.tf.json. */
  fragment(wiring: Wiring): Body {
    const { names } = this;
    const { inputs, values, renames } = wiring;
    const isLate = hasLatePlan(wiring);
    // In base64, so that the plan does not show the names of guests that it leaves alone.
    const foreseen: Extras = { foreseen: `\${base64encode(${this.result("foreseen")})}` };
    const outputs = {
      ...this.source("outputs", { ...inputs, ...foreseen }),
      depends_on: [`null_resource.${names.of("apply")}`],
    };
    const report = {
      condition: `\${${this.result("status")} != "reported"}`,
      error_message: this.work("message"),
    };
    const moved = renames.map(({ key, formerly }) => ({
      from: names.addressOf(formerly),
      to: names.addressOf(key),
    }));
    return {
      terraform: {
        required_version: ">= 1.5",
        required_providers: { external: { source: "hashicorp/external", version: "~> 2.3" } },
      },
      data: {
        external: this.named({
          ...this.planSources(wiring),
          removal: this.removals(),
          outputs: values.length > 0 && outputs,
        }),
      },
      resource: {
        null_resource: this.named({ targeted: this.targeted(isLate) }),
        terraform_data: this.named({ resource: this.resources(isLate), roster: this.roster() }),
      },
      // A failed check is a warning, which is the only way to show a longer text before the approval.
      check: this.named({ plan: { assert: [report] } }),
      locals: this.named({
        inputs: Object.keys(inputs).length > 0 && inputs,
        // Terraform walks the whole of a `for_each` for each instance, which is quickest with plain strings.
        resources: `\${merge({}, [for group in jsondecode(${this.result("resources")}) : { for key in group.keys : key => jsonencode(group.input) }]...)}`,
        work:
          isLate &&
          `\${${this.result("deferred")} == "" ? ${this.planAddress}.result : ${this.lateAddress}.result}`,
        changes: isLate && `\${jsondecode(lookup(${this.local("work")}, "changes", "{}"))}`,
        outputs: values.length > 0 && this.valuesByName(values),
      }),
      ...(moved.length > 0 && { moved }),
    };
  }

  /**
   * Terraform puts off a data source that has any unknown input, and no expression can tell whether one is. So each
   * group of inputs goes to a source of its own, which leaves it in the inbox, and `plan` takes what has arrived.
   */
  private planSources(wiring: Wiring): Body {
    const { inputs, groups, dependencies } = wiring;
    const lateNames = new Set(groups.flat());
    const [early = {}, late = {}] = [false, true].map((isLate) =>
      Object.fromEntries(Object.entries(inputs).filter(([name]) => lateNames.has(name) === isLate)),
    );
    const inbox = `${this.data("inbox")}.result.folder`;
    // Their number is known even if they are not, so it only makes `plan` come after them.
    const afterInputs: Extras = { inbox: `\${${inbox}}`, group: `\${length(${this.data("input")})}` };
    const ticket: Extras = { ticket: `\${sensitive(${this.result("ticket")})}` };
    // By way of a local, or any pending change of the resource that a value comes from would put it off.
    const group = `\${merge({ for name in each.value : name => ${this.local("inputs")}[name] }, { inbox = ${inbox}, group = each.key })}`;
    return {
      inbox: groups.length > 0 && this.source("inbox", {}),
      input: groups.length > 0 && {
        for_each: Object.fromEntries(groups.entries()),
        ...this.source("input", group, this.sensitiveAmong("each.value")),
      },
      plan: this.planSource("plan", early, groups.length > 0 ? afterInputs : {}),
      late: hasLatePlan(wiring) && { ...this.planSource("late", late, ticket), depends_on: dependencies },
    };
  }

  private planSource(command: BridgeCommand, inputs: Body, extras: Extras): Body {
    const names = Object.keys(inputs);
    const sensitive = names.length > 0 ? [this.sensitiveAmong(JSON.stringify(names))] : [];
    return this.source(command, { ...inputs, ...extras }, ...sensitive);
  }

  /** `issensitive` came with Terraform 1.8. Up to 1.6, `nonsensitive` fails on any other value. */
  private sensitiveAmong(names: string): string {
    const value = `${this.local("inputs")}[name]`;
    return `\${format("sensitive=%s", join(",", [for name in ${names} : name if try(issensitive(${value}), can(nonsensitive(${value})))]))}`;
  }

  /** One for each resource of the cluster. They only show what happens, and do nothing. */
  private resources(isLate: boolean): Body {
    const input = isLate
      ? `{ for name, value in jsondecode(each.value) : name => value != null ? value : ${this.local("changes")}[each.key][name] }`
      : "jsondecode(each.value)";
    return {
      for_each: `\${${this.local("resources")}}`,
      input: `\${tomap(${input})}`,
      depends_on: [`null_resource.${this.names.of("targeted")}`],
      // One that is removed then stays until the apply has ended well. The setting would spread to the user's
      // resources that the cluster rests on.
      lifecycle: { create_before_destroy: !isLate },
    };
  }

  /**
   * A deleted resource shows only its past. A data source that is read during the apply shows what will be erased,
   * also of a guest that Terraform's state lacks, and leaves no change behind when it goes.
   */
  private removals(): Body {
    return {
      for_each: `\${jsondecode(${this.result("removals")})}`,
      program: ["node", "--print", "'{}'"],
      query: "${merge(each.value, { time = timestamp() })}",
    };
  }

  /** The apply of a run that targets some of `resource`, and so does not reach `apply`. */
  private targeted(isLate: boolean): Body {
    const status = isLate ? `${this.local("work")}.status` : this.result("status");
    return {
      depends_on: [`${this.lifetimeType}.${this.names.of("lifetime")}`, this.data("removal")],
      triggers: { run: unknownIf(`${this.result("targeted")} != ""`) },
      provisioner: this.onCreate("apply-targeted", isLate),
      // Not a failure of the data source, which would also stand in the way of a destroy.
      lifecycle: {
        precondition: [
          { condition: `\${${status} != "failed"}`, error_message: this.work("message", isLate) },
        ],
      },
    };
  }

  /** It is destroyed before the resources that it lists, so a destroy that is refused leaves them in the state. */
  private roster(): Body {
    const keys: Extras = { roster: `\${${this.result("roster")}}` };
    return {
      depends_on: [this.names.resources],
      input: { ...this.connection, ...keys, run: unknownIf(`${this.result("removals")} != "{}"`) },
      provisioner: this.onDestroy("teardown", true),
    };
  }

  /**
   * Whenever the apply has work, all that `outputs` returns is unknown to Terraform's plan. If every value
   * came from there, a change to one VM would replace whatever is built on any other.
   */
  private valuesByName(names: readonly string[]): string {
    const foreseen = `lookup(${this.planAddress}.result, name, "")`;
    const found = `lookup(${this.data("outputs")}.result, name, "")`;
    // One loop, since Terraform decodes a whole data source anew for each reference to it.
    return `\${{ for name in ${JSON.stringify(names)} : name => ${foreseen} != "" ? ${foreseen} : ${found} }}`;
  }

  private source(command: BridgeCommand, query: Body | string, ...args: string[]): Body {
    return { program: ["node", LAUNCHER, command, this.names.file, ...args], query };
  }

  private onCreate(command: BridgeCommand, isLate: boolean): Body[] {
    return this.provisioner(command, { environment: { [TICKET_VARIABLE]: this.work("ticket", isLate) } });
  }

  private onDestroy(command: BridgeCommand, hasInput: boolean): Body[] {
    const environment = hasInput ? { [INPUTS_VARIABLE]: "${jsonencode(self.input)}" } : undefined;
    return this.provisioner(command, { when: "destroy", environment });
  }

  /** With an interpreter, no shell is involved. */
  private provisioner(command: BridgeCommand, more: Body): Body[] {
    const run = { interpreter: ["node", LAUNCHER, command], command: this.names.file, quiet: true };
    return [{ "local-exec": { ...run, ...more } }];
  }

  /** By their names in place of their roles, and without those that are not wanted. */
  private named(blocks: Body): Body {
    return Object.fromEntries(
      Object.entries(blocks).flatMap(([role, body]) => (body ? [[this.names.of(role), body]] : [])),
    );
  }

  private data(role: string): string {
    return `data.external.${this.names.of(role)}`;
  }

  private local(role: string): string {
    return `local.${this.names.of(role)}`;
  }

  private result(key: keyof PlanResult): string {
    return `${this.planAddress}.result.${key}`;
  }

  private work(key: keyof Work, isLate = false): string {
    return `\${${isLate ? `${this.local("work")}.${key}` : this.result(key)}}`;
  }
}

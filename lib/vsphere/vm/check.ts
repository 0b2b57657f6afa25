import { PlatformError } from "../../engine/faults";
import { diskProp } from "../../kinds/guest/declared";
import type { Values } from "../../kinds/guest/record";
import { vmsOf, type VmSpec } from "../../kinds/guest/spec";
import type { Step, StepOf } from "../../kinds/guest/step";
import type { VmPlan } from "../../kinds/guest/vm-plan";
import type { ClusterSpec } from "../../spec/cluster";
import { type Diagnostic, type Finding, isSlotwiseError } from "../../spec/diagnostic";
import { type Environment, resolveSecret } from "../../spec/secret";
import { datastoreOf } from "../datastore-path";
import { refuseIfShared, refuseStrangers } from "./holders";
import { TOP_FOLDER } from "./keys";
import { fileExists } from "./read/files";
import { isLost, type LostMachine, type Machine } from "./read/machine";
import { pick } from "./read/pick";
import type { Reader } from "./read/reader";
import { type Entity, isUp, type Site } from "./read/site";
import { statedPlace } from "./rules/wanted";
import { networkBacking } from "./write/device-changes";
import { computeOn, hostWithin } from "./write/place";

export interface CheckInput {
  readonly reader: Reader;
  readonly site: Site;
  readonly env: Environment;
  /** As the plans saw them. */
  readonly machines: readonly (Machine | LostMachine)[];
}

/** A prop, and a look-up that throws if the prop is wrong. They are the look-ups that the writes will make. */
type Probe = readonly [prop: string | undefined, run: () => unknown];

export async function checkPlans(
  input: CheckInput,
  cluster: ClusterSpec,
  plans: readonly VmPlan[],
): Promise<Diagnostic[]> {
  const specs = new Map(vmsOf(cluster).map((spec) => [spec.key, spec]));
  const results = plans.flatMap((plan) => {
    const spec = specs.get(plan.key);
    const path = spec?.path ?? `${cluster.path}/${plan.key}`;
    const check = new VmCheck(input, plan, spec);
    return plan.steps
      .flatMap((step) => check.probesOf(step))
      .map(async ([prop, run]): Promise<Diagnostic[]> => {
        try {
          await run();
          return [];
        } catch (error) {
          if (!isSlotwiseError(error)) throw error;
          return error.diagnostics.map((diagnostic) => ({ ...diagnostic, path, prop }));
        }
      });
  });
  // One wrong default datastore would otherwise be reported for each of a VM's disks.
  const found = (await Promise.all(results)).flat();
  const sameAs =
    (a: Diagnostic) =>
    (b: Diagnostic): boolean =>
      a.path === b.path && a.summary === b.summary;
  return found.filter((diagnostic) => found.find(sameAs(diagnostic)) === diagnostic);
}

function refuse(finding: Finding): never {
  throw new PlatformError("failed", finding);
}

class VmCheck {
  /** Where the VM will be. */
  readonly #host?: Entity;
  readonly #place: Values;

  constructor(
    private readonly input: CheckInput,
    private readonly plan: VmPlan,
    private readonly spec: VmSpec | undefined,
  ) {
    const node = plan.steps.find((step) => step.type === "migrate")?.after ?? plan.node;
    this.#host = input.site.hosts.find(({ name }) => name === node);
    this.#place = spec ? statedPlace(spec) : {};
  }

  probesOf(step: Step): Probe[] {
    const { site, machines } = this.input;
    switch (step.type) {
      case "create":
        return this.#creation(step);
      case "set":
        return this.#setting(step);
      case "migrate":
        return [["node", () => this.#checkHost(step.after)]];
      case "add-disk":
      case "move-disk": {
        const storage = step.type === "add-disk" ? step.storage : step.after;
        return storage === undefined
          ? []
          : [[`${diskProp(step.name)}.storage`, () => site.datastore(storage, this.#host)]];
      }
      case "attach-disk":
        return [[diskProp(step.name), () => refuseIfShared([step.volume], this.plan.id, machines)]];
      case "add-device":
        return this.#device(step, step.options, true);
      case "update-device":
        return this.#device(
          step,
          Object.fromEntries(step.changes.map(({ key, after = "" }) => [key, after])),
          false,
        );
      case "destroy":
        return [[undefined, () => this.#checkDestroy(step)]];
      default:
        return [];
    }
  }

  #creation({ node, storage, template, defaultNic }: StepOf<"create">): Probe[] {
    const { site } = this.input;
    const probes: Probe[] = [[node === "" ? "vsphere.cluster" : undefined, () => this.#checkHost(node)]];
    if (!template || storage !== undefined)
      probes.push(["storage", () => site.datastore(storage, this.#host)]);
    if (defaultNic) probes.push(["network", () => networkBacking(site, defaultNic.network, this.#host)]);
    if (template) probes.push(["template", () => this.#checkTemplate(template.id, template.linked)]);
    return probes;
  }

  #setting({ key, prop, mark, after }: StepOf<"set">): Probe[] {
    const { site, env } = this.input;
    if (key === "folder") return after === TOP_FOLDER ? [] : [[prop, () => this.#needVcenter("folders")]];
    if (key === "cluster" || key === "resourcePool") {
      const node = (): string =>
        hostWithin(site, this.#place.cluster, this.#host?.name ?? "", this.spec?.nodes);
      return this.plan.action === "create" ? [] : [[prop, () => this.#checkHost(node())]];
    }
    if (mark === undefined) return [];
    const { cloudInit, vsphere: { customize } = {} } = this.spec ?? {};
    const windows = customize?.os === "windows" ? customize : undefined;
    const secrets = [cloudInit?.password, windows?.adminPassword, windows?.productKey].filter(
      (each) => each !== undefined,
    );
    const probes = secrets.map((secret): Probe => [prop, () => resolveSecret(secret, env)]);
    return customize ? [...probes, [prop, () => this.#needVcenter("guest customization")]] : probes;
  }

  #device(
    { kind, name }: StepOf<"add-device" | "update-device">,
    { network, iso }: Values,
    isNew: boolean,
  ): Probe[] {
    if (kind === "nic" && (isNew || network !== undefined)) {
      return [[`nics[${name}].network`, () => networkBacking(this.input.site, network, this.#host)]];
    }
    return iso ? [[`cdroms[${name}].iso`, () => this.#checkIso(iso)]] : [];
  }

  #checkHost(node: string): void {
    const { site } = this.input;
    if (node === "") pick(site.clusters, "cluster", this.#place.cluster);
    if (isUp(computeOn(site, node, this.#place).host)) return;
    refuse({
      code: "host-down",
      summary: `The host ${node} is disconnected or in maintenance mode.`,
      fix: "Bring it back, or allow another in node.",
    });
  }

  #needVcenter(feature: string): void {
    if (!this.input.site.isStandalone) return;
    refuse({
      code: "needs-vcenter",
      summary: `The endpoint is an ESXi host, and only vCenter has ${feature}.`,
      fix: "Connect to the vCenter that manages it, or do without.",
    });
  }

  #machine(id: string | undefined): Machine | undefined {
    return this.input.machines.find((machine): machine is Machine => machine.id === id && !isLost(machine));
  }

  #checkTemplate(id: string, isLinked: boolean): void {
    this.#needVcenter("cloning");
    const template = this.#machine(id);
    if (!isLinked || !template || template.snapshot) return;
    refuse({
      code: "template-has-no-snapshot",
      summary: `A linked clone rests on a snapshot, and "${template.name}" has none.`,
      fix: 'Take one, or use clone: "full".',
    });
  }

  async #checkIso(iso: string): Promise<void> {
    const { reader, site } = this.input;
    site.datastore(datastoreOf(iso), this.#host);
    if (await fileExists(reader.client, site, iso)) return;
    refuse({
      code: "iso-missing",
      summary: `There is no file ${iso}.`,
      fix: "Upload it, or correct its path.",
    });
  }

  async #checkDestroy(step: StepOf<"destroy">): Promise<void> {
    const machine = this.#machine(this.plan.id);
    if (machine) await refuseStrangers(this.input.reader, machine, step);
  }
}

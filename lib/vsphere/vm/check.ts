import { checkSecretsIn } from "../../cloud-init/fill-secrets";
import { diskProp } from "../../kinds/guest/declared";
import type { Values } from "../../kinds/guest/record";
import { vmsOf, type VmSpec } from "../../kinds/guest/spec";
import type { Step, StepOf } from "../../kinds/guest/step";
import type { VmPlan } from "../../kinds/guest/vm-plan";
import { type Diagnostic, isSlotwiseError } from "../../spec/diagnostic";
import { groupBy } from "../../spec/group";
import { isDeferred, resolveSecret } from "../../spec/secret";
import type { VsphereConnection } from "../connection";
import { datastoreOf } from "../datastore-path";
import { failure } from "../failure";
import { secretsOf } from "./first-boot/customization";
import { refuseIfShared, refuseForeignDisks } from "./holders";
import { TOP_FOLDER } from "./keys";
import { fileExists } from "./read/files";
import { type AnyMachine, isReadable, type Machine } from "./read/machine";
import { pick } from "./read/pick";
import { type Entity, isUp, type Site } from "./read/site";
import { statedPlace } from "./rules/wanted";
import { networkBacking } from "./write/device-changes";
import { computeOn, hostWithin } from "./write/place";
import { valuesAfter } from "./write/settings";

interface CheckInput extends VsphereConnection {
  readonly site: Site;
  /** As the plans saw them. */
  readonly machines: readonly AnyMachine[];
}

/** A prop, and a look-up that throws if the prop is wrong. They are the look-ups that the writes will make. */
type Probe = readonly [prop: string | undefined, run: () => unknown];

export async function checkPlans(input: CheckInput, plans: readonly VmPlan[]): Promise<Diagnostic[]> {
  const { spec: cluster } = input;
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
  return [...groupBy(found, ({ path, summary }) => `${path}\n${summary}`).values()].map(([first]) => first);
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
    this.#place = statedPlace(spec);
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
        return [[diskProp(step.name), () => refuseIfShared(step.volume, this.plan.id, machines)]];
      case "add-device":
        return this.#device(step, step.options);
      case "update-device":
        return this.#device(step, valuesAfter(step.changes));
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
    const { cloudInit, vsphere: { customize, ignition } = {} } = this.spec ?? {};
    const secrets = [cloudInit?.password, ...secretsOf(customize)];
    const probes = secrets.flatMap((secret): Probe[] =>
      secret && !isDeferred(secret, env) ? [[prop, () => resolveSecret(secret, env)]] : [],
    );
    for (const text of [cloudInit?.userData, cloudInit?.vendorData, ignition])
      probes.push([prop, () => checkSecretsIn(text, env)]);
    return customize ? [...probes, [prop, () => this.#needVcenter("guest customization")]] : probes;
  }

  #device({ type, kind, name }: StepOf<"add-device" | "update-device">, { network, iso }: Values): Probe[] {
    if (kind === "nic" && (type === "add-device" || network !== undefined)) {
      return [[`nics[${name}].network`, () => networkBacking(this.input.site, network, this.#host)]];
    }
    return iso ? [[`cdroms[${name}].iso`, () => this.#checkIso(iso)]] : [];
  }

  #checkHost(node: string): void {
    const { site } = this.input;
    if (node === "") pick(site.clusters, "cluster", this.#place.cluster);
    if (isUp(computeOn(site, node, this.#place).host)) return;
    const summary = `The host ${node} is disconnected or in maintenance mode.`;
    throw failure("host-down", summary, "Bring it back, or allow another in node.");
  }

  #needVcenter(feature: string): void {
    if (!this.input.site.isStandalone) return;
    const summary = `The endpoint is an ESXi host, and only vCenter has ${feature}.`;
    throw failure("needs-vcenter", summary, "Connect to the vCenter that manages it, or do without.");
  }

  #machine(id: string | undefined): Machine | undefined {
    return this.input.machines.filter(isReadable).find((machine) => machine.id === id);
  }

  #checkTemplate(id: string, isLinked: boolean): void {
    this.#needVcenter("cloning");
    const template = this.#machine(id);
    if (!isLinked || !template || template.snapshot) return;
    const summary = `A linked clone rests on a snapshot, and "${template.name}" has none.`;
    throw failure("template-has-no-snapshot", summary, 'Take one, or use clone: "full".');
  }

  async #checkIso(iso: string): Promise<void> {
    const { reader, site } = this.input;
    site.datastore(datastoreOf(iso), this.#host);
    if (await fileExists(reader.client, site, iso)) return;
    throw failure("iso-missing", `There is no file ${iso}.`, "Upload it, or correct its path.");
  }

  async #checkDestroy(step: StepOf<"destroy">): Promise<void> {
    const machine = this.#machine(this.plan.id);
    if (machine) await refuseForeignDisks(this.input.reader, machine, step);
  }
}

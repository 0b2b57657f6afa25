import { checkSecretsIn } from "../../../cloud-init/fill-secrets";
import { diskProp } from "../../../kinds/guest/declared";
import type { Values } from "../../../kinds/guest/record";
import type { Step, StepOf } from "../../../kinds/guest/step";
import type { VmPlan } from "../../../kinds/guest/vm-plan";
import { type Diagnostic, isSlotwiseError } from "../../../spec/diagnostic";
import { groupBy } from "../../../spec/group";
import { isDeferred, resolveSecret } from "../../../spec/secret";
import { datastoreOf } from "../../datastore-path";
import { failure } from "../../failure";
import { secretsOf } from "../first-boot/customization";
import { refuseIfShared, refuseForeignDisks } from "../holders";
import { ANY_HOST, isTagKey, TOP_FOLDER } from "../keys";
import { fileExists } from "../read/files";
import { ovfItemOf } from "../read/library";
import { asStated, spellingOf } from "../tags";
import { toObserved } from "../read/observed";
import { pick } from "../read/pick";
import { isUp } from "../read/site";
import { networkBacking } from "../write/device-changes";
import { computeOn, hostWithin } from "../write/place";
import { valuesAfter } from "../write/settings";
import { GuestIds } from "./guest-ids";
import { type CheckedVm, checkedVms, type CheckInput } from "./input";
import { missingPrivileges } from "./privileges";
import { shortfalls } from "./space";
import { refusedValues } from "./values";

/** A prop, and a look-up that throws if the prop is wrong. They are the look-ups that the writes will make. */
type Probe = readonly [prop: string | undefined, run: () => unknown];

export async function checkPlans(input: CheckInput, plans: readonly VmPlan[]): Promise<Diagnostic[]> {
  const vms = checkedVms(input, plans);
  const guestIds = new GuestIds(input);
  const results = vms.flatMap((vm) => {
    const check = new VmCheck(input, vm, guestIds);
    return vm.plan.steps
      .flatMap((step) => check.probesOf(step))
      .map(async ([prop, run]): Promise<Diagnostic[]> => {
        try {
          await run();
          return [];
        } catch (error) {
          if (!isSlotwiseError(error)) throw error;
          return error.diagnostics.map((diagnostic) => ({ ...diagnostic, path: vm.path, prop }));
        }
      });
  });
  const found = [
    ...(await Promise.all([...results, missingPrivileges(input, vms)])).flat(),
    ...vms.flatMap((vm) => refusedValues(input, vm)),
    ...shortfalls(input, vms),
  ];
  // One wrong default datastore would otherwise be reported for each of a VM's disks.
  return [...groupBy(found, ({ path, summary }) => `${path}\n${summary}`).values()].map(([first]) => first);
}

function refuseOvfRebuild(): never {
  const summary =
    "vCenter deploys an OVF package only as a whole new VM, so a boot disk cannot be rebuilt from one.";
  throw failure("cannot-rebuild", summary, "Name a VM template, in a library or in the inventory.");
}

class VmCheck {
  constructor(
    private readonly input: CheckInput,
    private readonly vm: CheckedVm,
    private readonly guestIds: GuestIds,
  ) {}

  probesOf(step: Step): Probe[] {
    const { site, reader } = this.input;
    switch (step.type) {
      case "create":
        return this.#creation(step);
      case "set":
        return this.#setting(step);
      case "migrate":
        return [["node", () => this.#checkHost(step.after)], ...this.#keptNetworks()];
      case "add-disk":
      case "move-disk": {
        if (step.type === "add-disk" && step.source?.kind === "template" && ovfItemOf(step.source.id))
          return [["template", refuseOvfRebuild]];
        const storage = step.type === "add-disk" ? step.storage : step.after;
        return storage === undefined
          ? []
          : [[`${diskProp(step.name)}.storage`, () => site.storage(storage, this.vm.host)]];
      }
      case "attach-disk":
        return [
          [
            diskProp(step.name),
            async () => refuseIfShared(step.volume, this.vm.plan.id, await reader.holders()),
          ],
        ];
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
    if (!template || ovfItemOf(template.id) || storage !== undefined)
      probes.push(["storage", () => site.storage(storage, this.vm.host)]);
    if (defaultNic) probes.push(["network", () => this.#checkNetwork(defaultNic.network)]);
    if (template) probes.push(["template", () => this.#checkTemplate(template.linked)]);
    return probes;
  }

  #setting(step: StepOf<"set">): Probe[] {
    const { key, prop, mark, after } = step;
    const { site, env } = this.input;
    if (isTagKey(key)) return [["tags", () => this.#checkTag(step)]];
    if (key === "folder") return after === TOP_FOLDER ? [] : [[prop, () => this.#needVcenter("folders")]];
    if (key === "cluster" || key === "resourcePool") {
      const node = (): string =>
        hostWithin(site, this.vm.place.cluster, this.vm.host?.name ?? ANY_HOST, this.vm.spec?.nodes);
      return this.vm.plan.action === "create" ? [] : [[prop, () => this.#checkHost(node())]];
    }
    if (key === "guestId" && prop && after) return [[prop, () => this.guestIds.check(after, this.vm)]];
    if (mark === undefined) return [];
    const { cloudInit, vsphere: { customize, ignition } = {} } = this.vm.spec ?? {};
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
      return [[`nics[${name}].network`, () => this.#checkNetwork(network)]];
    }
    return iso ? [[`cdroms[${name}].iso`, () => this.#checkIso(iso)]] : [];
  }

  #checkHost(node: string): void {
    const { site } = this.input;
    if (node === "") pick(site.clusters, "cluster", this.vm.place.cluster);
    const { host } = computeOn(site, node, this.vm.place);
    if (!host || isUp(host)) return;
    const summary = `The host ${node} is disconnected or in maintenance mode.`;
    throw failure("host-down", summary, "Bring it back, or allow another in node.");
  }

  #needVcenter(feature: string): void {
    if (!this.input.site.isStandalone) return;
    const summary = `The endpoint is an ESXi host, and only vCenter has ${feature}.`;
    throw failure("needs-vcenter", summary, "Connect to the vCenter that manages it, or do without.");
  }

  /** A standard network that no host lists is one that we know too little about. */
  #checkNetwork(name: string | undefined): void {
    const { site } = this.input;
    const { host } = this.vm;
    const network = site.network(name, host);
    networkBacking(site, name, host);
    if (!host || site.hasNetwork(host, network.name)) return;
    const others = site.hosts.filter((each) => site.hasNetwork(each, network.name)).map((each) => each.name);
    if (others.length === 0 && network.key === undefined) return;
    const summary = `The host ${host.name} does not have the port group "${network.name}".`;
    const elsewhere = others.length > 0 ? `, or state a \`node\` that has it, such as ${others[0]}` : "";
    throw failure("bridge-missing", summary, `Add it to that host${elsewhere}.`);
  }

  /** The NICs that a move to another host takes along as they are. */
  #keptNetworks(): Probe[] {
    const { site } = this.input;
    const { machine, plan } = this.vm;
    const isReplaced = (slot: string): boolean =>
      plan.steps.some(
        (step) =>
          (step.type === "remove-device" ||
            (step.type === "update-device" && "network" in valuesAfter(step.changes))) &&
          step.slot === slot,
      );
    return (machine ? toObserved(machine, site, []).devices : [])
      .filter(
        ({ slot, options }) =>
          !isReplaced(slot) && site.hosts.some((host) => site.hasNetwork(host, options.network)),
      )
      .flatMap(({ kind, options }): Probe[] =>
        kind === "nic" ? [["node", () => this.#checkNetwork(options.network)]] : [],
      );
  }

  async #checkTag({ after }: StepOf<"set">): Promise<void> {
    this.#needVcenter("tags");
    if (after === undefined) return;
    const { tags } = this.input.reader;
    const { machine, plan, spec } = this.vm;
    const { name, category } = await tags.placeOf(asStated(after, spec?.tags));
    if (category?.cardinality !== "SINGLE") return;
    const changes = plan.steps.filter((each) => each.type === "set").filter(({ key }) => isTagKey(key));
    const attached = (machine && (await tags.attachedTo([machine.ref])).get(machine.ref.id)) ?? [];
    const staying = attached.filter((each) => !changes.some(({ before }) => before === spellingOf(each)));
    const added = await Promise.all(
      changes.flatMap((each) => (each.after ? [tags.placeOf(asStated(each.after, spec?.tags))] : [])),
    );
    const rival = [...staying, ...added].find(
      (each) => each.category?.id === category.id && each.name !== name,
    );
    if (!rival) return;
    const names = [name, rival.name].toSorted().join('" and "');
    const summary = `The category "${category.name}" allows a VM one tag, and it would have "${names}".`;
    throw failure(
      "tag-invalid",
      summary,
      "Take one out of the stack, or off the VM if someone else attached it.",
    );
  }

  #checkTemplate(isLinked: boolean): void {
    this.#needVcenter("cloning");
    const { template } = this.vm;
    if (!isLinked || template?.snapshot) return;
    const summary = `A linked clone rests on a snapshot, and ${template ? `"${template.name}"` : "an OVF package"} has none.`;
    throw failure(
      "template-has-no-snapshot",
      summary,
      `${template ? "Take one, or use" : "Use"} clone: "full".`,
    );
  }

  async #checkIso(iso: string): Promise<void> {
    const { reader, site } = this.input;
    site.datastore(datastoreOf(iso), this.vm.host);
    if (await fileExists(reader.client, site, iso)) return;
    throw failure("iso-missing", `There is no file ${iso}.`, "Upload it, or correct its path.");
  }

  async #checkDestroy(step: StepOf<"destroy">): Promise<void> {
    const { machine } = this.vm;
    if (machine) await refuseForeignDisks(this.input.reader, machine, step);
  }
}

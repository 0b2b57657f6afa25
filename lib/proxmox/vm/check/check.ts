import { applyChanges } from "../../../kinds/guest/diff";
import type { ObservedVm } from "../../../kinds/guest/observed";
import { vmsOf } from "../../../kinds/guest/spec";
import type { VmPlan } from "../../../kinds/guest/vm-plan";
import { type Diagnostic, error, type Finding } from "../../../spec/diagnostic";
import { resolveSecret } from "../../../spec/secret";
import { apiPath } from "../../client";
import { holds, isStub } from "../../cluster/catalog";
import { Memo } from "../../cluster/memo";
import { mappingsReply, type Network, networksReply } from "../../cluster/replies";
import { parseProperties } from "../../codec/property-string";
import { storageOf } from "../../codec/volume";
import { CLOUD_INIT } from "../codec/devices";
import type { DriverContext } from "../context";
import { usesSeed } from "../rules/seed";
import { changeOf } from "../rules/steps";
import {
  carriedDevices,
  type CheckedVm,
  diagnosticsOf,
  type WrittenDevice,
  writtenDevice,
} from "./checked-vm";
import { migrationProblems } from "./migration";
import { clusterNotes } from "./notes";
import { type Grant, grant, grantsFor, Permissions } from "./privileges";
import { rootOnly } from "./root-only";
import { type Demand, shortfalls, storageNeeds, storageProblem } from "./storage";

/** All that the cluster can show to be wrong with a plan, before any of it is written. */
export async function check(
  context: DriverContext,
  plans: readonly VmPlan[],
  observed: readonly ObservedVm[],
): Promise<Diagnostic[]> {
  const specs = new Map(vmsOf(context.spec).map((spec) => [spec.key, spec]));
  const byId = new Map(observed.map((vm) => [vm.id, vm]));
  const checker = new Checker(context);
  const vms = plans.map((plan): CheckedVm => {
    const spec = specs.get(plan.key);
    const create = plan.steps.find((step) => step.type === "create");
    return {
      plan,
      spec,
      path: spec?.path ?? `${context.spec.path}/${plan.key}`,
      live: byId.get((create ? create.template?.id : plan.id) ?? ""),
      node: plan.steps.find((step) => step.type === "migrate")?.after ?? plan.node ?? "",
    };
  });
  const findings = await Promise.all(
    vms.map(async (vm) => {
      const problems = (await checker.problemsOf(vm)).filter((finding) => finding !== undefined);
      const distinct = new Map(problems.map((finding) => [finding.summary, finding]));
      return [...distinct.values()].map((finding) => error({ ...finding, path: vm.path }));
    }),
  );
  return [...findings.flat(), ...shortfalls(checker.demands), ...(await clusterNotes(context, vms))];
}

class Checker {
  readonly demands: Demand[] = [];
  private readonly permissions: Permissions;
  private readonly networks = new Memo<Network[]>();
  private readonly mappings = new Memo<{ id: string; map: string[] }[]>();
  private readonly isos = new Memo<ReadonlyMap<string, unknown>>();

  constructor(private readonly context: DriverContext) {
    this.permissions = new Permissions(context);
  }

  async problemsOf(vm: CheckedVm): Promise<(Finding | undefined)[]> {
    const { context } = this;
    const { isRootLogin } = context.client;
    const misplaced = nodeProblem(context, vm);
    if (misplaced) return [misplaced];

    const devices = [...vm.plan.steps.flatMap((step) => writtenDevice(step, vm)), ...carriedDevices(vm)];
    const [storages, needs, onBridges] = await Promise.all([
      context.catalog.storagesOn(vm.node),
      storageNeeds(context, vm),
      this.bridgeGrants(devices, vm.node),
    ]);
    for (const need of needs) {
      const storage = storages.find((each) => each.storage === need.storage);
      if (storage) this.demands.push({ need, storage, vm });
    }
    const grants = [...grantsFor(vm, needs), ...onBridges];
    const lacking = isRootLogin ? [] : await Promise.all(grants.map((each) => this.permissions.lacks(each)));
    return [
      vmidProblem(context, vm),
      cpuProblem(context, vm),
      ...secretProblems(context, vm, devices),
      ...needs.map((need) => storageProblem(need, vm.node, storages)),
      ...(await Promise.all(devices.map((device) => this.deviceProblem(device, vm.node)))),
      ...(await migrationProblems(context, vm)),
      ...(isRootLogin ? [] : vm.plan.steps.flatMap((step) => rootOnly(step, vm))),
      ...lacking,
    ];
  }

  private networksOn(node: string): Promise<Network[]> {
    return this.networks.get(node, () =>
      this.context.client.get(apiPath`/nodes/${node}/network`, networksReply, { type: "any_bridge" }),
    );
  }

  /** The path of an SDN network names its zone, which we do not know, so only plain bridges are checked. */
  private async bridgeGrants(devices: readonly WrittenDevice[], node: string): Promise<Grant[]> {
    const nics = devices.filter(({ kind, after }) => kind === "nic" && after.bridge !== undefined);
    const networks = nics.length > 0 ? await this.networksOn(node) : [];
    return nics
      .filter(({ after }) => networks.find(({ iface }) => iface === after.bridge)?.type !== "vnet")
      .flatMap(({ after: { bridge, tag, trunks } }) => {
        const path = `/sdn/zones/localnetwork/${bridge}`;
        // Proxmox asks for each VLAN. A range may hold thousands, so here its ends stand for it.
        const vlans = [tag, ...(trunks?.split(/[;-]/) ?? [])].filter(Boolean);
        return vlans.length > 0 ? vlans.map((vlan) => `${path}/${vlan}`) : path;
      })
      .map((path) => grant(path, "SDN.Use"));
  }

  private async deviceProblem(device: WrittenDevice, node: string): Promise<Finding | undefined> {
    const { kind, name, after } = device;
    if (kind === "nic") return this.nicProblem(device, node);
    if (kind === "cdrom" && name !== CLOUD_INIT) return this.isoProblem(name, after.iso ?? "", node);
    return kind === "pci" || kind === "usb" ? this.mappingProblem(device, node) : undefined;
  }

  private async nicProblem(
    { name, isAdded, after }: WrittenDevice,
    node: string,
  ): Promise<Finding | undefined> {
    if (after.bridge === undefined) {
      if (!isAdded || ("macaddr" in after && "model" in after)) return undefined;
      const fix = "State `network`, or `defaults.network` on the cluster.";
      return { code: "no-network", prop: `nics[${name}]`, summary: "No network is stated for it.", fix };
    }
    const bridges = (await this.networksOn(node)).map(({ iface }) => iface).toSorted();
    if (bridges.includes(after.bridge)) return undefined;
    const summary = `${node} has no bridge "${after.bridge}", or this login may not use it.`;
    return { code: "bridge-missing", prop: `nics[${name}].network`, summary, fix: useOneOf(bridges) };
  }

  private async mappingProblem(
    { kind, name, after }: WrittenDevice,
    node: string,
  ): Promise<Finding | undefined> {
    if (after.mapping === undefined) return undefined;
    const mappings = await this.mappings.get(kind, () =>
      this.context.client.get(`/cluster/mapping/${kind}`, mappingsReply),
    );
    const here = mappings
      .filter(({ map }) => map.some((entry) => parseProperties(entry).node === node))
      .map(({ id }) => id);
    if (here.includes(after.mapping)) return undefined;
    const summary = `The mapping "${after.mapping}" has no device on ${node}.`;
    const fix = useOneOf(here) ?? "Add it under Datacenter > Resource Mappings.";
    return { code: "mapping-missing", prop: `proxmox.${kind}[${name}]`, summary, fix };
  }

  private async isoProblem(name: string, iso: string, node: string): Promise<Finding | undefined> {
    const { catalog } = this.context;
    if (storageOf(iso) === undefined) return undefined;
    const storage = await catalog.storage(node, storageOf(iso));
    const list = (from: string): Promise<ReadonlyMap<string, unknown>> =>
      this.isos.get(`${node}/${from}`, () => catalog.content(node, from, { content: "iso" }));
    if (storage?.active && holds(storage, "iso") && (await list(storage.storage)).has(iso)) return undefined;
    const summary = `${node} has no ISO image ${iso}.`;
    const fix = "Upload it, or correct its name.";
    return { code: "iso-missing", prop: `cdroms[${name}].iso`, summary, fix };
  }
}

const useOneOf = (names: readonly string[]): string | undefined =>
  names.length > 0 ? `Use one of ${names.join(", ")}.` : undefined;

function nodeProblem({ catalog }: DriverContext, { node, spec }: CheckedVm): Finding | undefined {
  const { nodes, onlineNodes } = catalog.listing;
  const unknown = [node, ...(spec?.nodes ?? [])].find((each) => !nodes.includes(each));
  if (unknown !== undefined) {
    const summary = `The cluster has no node "${unknown}".`;
    return { code: "node-missing", prop: "node", summary, fix: useOneOf(nodes) };
  }
  if (onlineNodes.includes(node)) return undefined;
  const fix = `Bring it up, or use one of ${onlineNodes.join(", ")}.`;
  return { code: "node-down", prop: "node", summary: `Node ${node} is down.`, fix };
}

function vmidProblem({ catalog }: DriverContext, { plan }: CheckedVm): Finding | undefined {
  const guest = plan.action === "create" && catalog.listing.guests.get(plan.id ?? "");
  if (!guest) return undefined;
  const kind = guest.isContainer ? "a container" : "another VM";
  const summary = `vmid ${guest.id} is held by ${isStub(guest) ? `the remains of a ${guest.lock} task` : kind}.`;
  return { code: "vm-conflict", prop: "vmid", summary, fix: "Have that cleared, or state another `vmid`." };
}

/** Proxmox takes any count, and refuses only the start, which in a restart comes once the VM is down. */
function cpuProblem({ catalog }: DriverContext, { plan, live, node }: CheckedVm): Finding | undefined {
  const available = catalog.listing.cpus.get(node);
  if (available === undefined || !plan.steps.some(({ type }) => type === "start")) return undefined;
  const settings = plan.steps.filter((step) => step.type === "set");
  const { cores = "1", sockets = "1" } = applyChanges(live?.settings ?? {}, settings);
  const wanted = Number(cores) * Number(sockets);
  if (wanted <= available) return undefined;
  const summary = `It could not start with ${wanted} CPUs, because ${node} has ${available}.`;
  return { code: "too-many-cpus", prop: "cores", summary, fix: "State fewer `cores`, or another `node`." };
}

function secretProblems(
  { options }: DriverContext,
  { spec, plan }: CheckedVm,
  devices: readonly WrittenDevice[],
): Finding[] {
  const password = spec?.cloudInit?.password;
  if (!password) return [];
  const writesDrive =
    devices.some(({ name }) => name === CLOUD_INIT) || plan.steps.some(({ type }) => type === "migrate");
  if (!(usesSeed(spec) && writesDrive) && !changeOf(plan.steps, "cipassword")) return [];
  const problems = diagnosticsOf(() => resolveSecret(password, options.env));
  return problems.map((each) => ({ ...each, prop: "cloudInit.password" }));
}

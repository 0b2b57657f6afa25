import { approximateSize, formatSize, parseSize } from "../../../spec/size";
import { nearest } from "../../../spec/wording";
import { hasArmCpu, machineVersion } from "../rules/hardware";
import { changeOf } from "../rules/steps";
import type { CheckedVm, Problem } from "./checked-vm";
import { Facts } from "./facts";

/** Every node has these, so they cost no request. */
const COMMON_CPUS = /^(?:host|max|kvm64|qemu64|x86-64-v(?:2|2-AES|3|4))$/;

/** What the VM's processors and machine need of its node. Proxmox refuses most of it only at the start. */
export function nodeProblems(facts: Facts, vm: CheckedVm): Promise<Problem[]> {
  return Promise.all([
    cpuCountProblem(facts, vm),
    cpuTypeProblem(facts, vm),
    emulationProblem(facts, vm),
    machineProblem(facts, vm),
    memoryProblem(facts, vm),
  ]);
}

async function cpuCountProblem(
  { catalog }: Facts,
  { plan, spec, after, node, runsAnew }: CheckedVm,
): Promise<Problem> {
  const available = catalog.listing.cpus.get(node);
  const keepsRunning = plan.running && spec?.power !== "stopped";
  const isChanged = keepsRunning && (changeOf(plan.steps, "cores") ?? changeOf(plan.steps, "sockets"));
  const { cores = "1", sockets = "1" } = after.settings;
  const wanted = Number(cores) * Number(sockets);
  if (available === undefined || wanted <= available || !(runsAnew || isChanged)) return undefined;
  const summary = `It could not start with ${wanted} CPUs, because ${node} has ${available}.`;
  return { code: "too-many-cpus", prop: "cores", summary, fix: "State fewer `cores`, or another `node`." };
}

async function cpuTypeProblem(facts: Facts, { plan, after, node }: CheckedVm): Promise<Problem> {
  const { prop, after: type } = changeOf(plan.steps, "cpu") ?? {};
  // A node lists the types of its own architecture.
  if (type === undefined || COMMON_CPUS.test(type) || after.settings.arch !== undefined) return undefined;
  const types = await facts.cpuTypes(node);
  if (!types || types.includes(type)) return undefined;
  const unseen = type.startsWith("custom-") ? ", or this login may not see it" : "";
  const near = nearest(type, types);
  const fix = near
    ? `Did you mean "${near}"?`
    : 'Use "host", "x86-64-v2-AES", or another that Proxmox lists.';
  return { code: "cannot-start", prop, summary: `${node} has no CPU type "${type}"${unseen}.`, fix };
}

async function emulationProblem(
  facts: Facts,
  { plan, after: { settings }, node }: CheckedVm,
): Promise<Problem> {
  const isChanged = changeOf(plan.steps, "cpu") ?? changeOf(plan.steps, "arch");
  if (settings.cpu !== "host" || settings.arch === undefined || !isChanged) return undefined;
  const [machine] = (await facts.machines(node)) ?? [];
  if (machine === undefined || machine.startsWith("virt") === hasArmCpu(settings)) return undefined;
  const summary = `${node} has to emulate ${settings.arch}, so it cannot give the VM its own CPU.`;
  return { code: "cannot-start", prop: "proxmox.cpuType", summary, fix: 'State "max", or leave it out.' };
}

async function machineProblem(facts: Facts, { plan, after, node }: CheckedVm): Promise<Problem> {
  const { prop, after: machine } = changeOf(plan.steps, "machine") ?? {};
  const version = machineVersion(machine);
  const isVirt = machine?.startsWith("virt") ?? false;
  if (machine === undefined || (version === undefined && !isVirt) || after.settings.arch !== undefined)
    return undefined;
  const all = (await facts.machines(node)) ?? [];
  const isNewer = all.every((each) => (machineVersion(each) ?? 0) < (version ?? 0));
  const isUnknown =
    /\+pve[1-9]/.test(machine) && !all.some((each) => each.endsWith(machine.replace(/^.*-|\.pxe$/g, "")));
  if (all.length === 0) return undefined;
  if (isVirt !== all.some((each) => each.startsWith("virt"))) {
    const summary = `The machine ${machine} is for another architecture than that of ${node}.`;
    return { code: "cannot-start", prop, summary, fix: "State `extra.arch` too, or leave `machine` out." };
  }
  const summary = `${node} does not have the machine ${machine}.`;
  const fix = "State an older version, or upgrade the node.";
  return isNewer || isUnknown ? { code: "cannot-start", prop, summary, fix } : undefined;
}

async function memoryProblem({ catalog }: Facts, { after, node, runsAnew }: CheckedVm): Promise<Problem> {
  const [wanted = 0, available = Infinity] = [
    parseSize(after.settings.memory ?? ""),
    catalog.listing.memory.get(node),
  ];
  if (!runsAnew || wanted <= available) return undefined;
  const summary = `It could not start with ${formatSize(wanted)} of memory, because ${node} has ${approximateSize(available)}.`;
  return { code: "cannot-start", prop: "memory", summary, fix: "State less, or another `node`." };
}

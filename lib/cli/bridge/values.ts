import type { ClusterPlan } from "../../engine/plan";
import { vmOutputs } from "../../kinds/guest/output";
import { readAttribute, type VmAttribute } from "../../kinds/guest/reference";
import { guestsOf, type VmSpec } from "../../kinds/guest/spec";
import type { Step } from "../../kinds/guest/step";
import { isVmPlan, type VmPlan } from "../../kinds/guest/vm-plan";
import type { ClusterSpec } from "../../spec/cluster";
import type { BridgeFile, InputValues } from "../../terraform/bridge-file";
import { lenientSpec, readBridgeFile, withRun } from "./cluster";

/* What the stack reads from its VMs, by the names that Terraform knows the values by. */

type Values = Record<string, string>;

/** Those that are known now, and that the plan will not change. */
export function foreseeValues(file: BridgeFile, spec: ClusterSpec, plan: ClusterPlan): Promise<Values> {
  const plans = new Map(plan.resources.filter(isVmPlan).map((vm) => [vm.key, vm]));
  const lasting = file.outputs.filter(({ key, attribute }) => outlasts(attribute, plans.get(key)));
  return readValues(file, spec, lasting);
}

/** The others. Terraform also asks for them before a destroy, when VMs may be gone. */
export function remainingValues(path: string, query: InputValues): Promise<Values> {
  const file = readBridgeFile(path);
  const foreseen = new Set(
    Buffer.from(query.foreseen ?? "", "base64")
      .toString()
      .split(","),
  );
  const remaining = file.outputs.filter(({ name }) => !foreseen.has(name));
  return readValues(file, lenientSpec(file, query), remaining);
}

export function outlasts(attribute: VmAttribute, vm: VmPlan | undefined): boolean {
  return vm !== undefined && !vm.steps.some((step) => step.type === "create" || mayChange(step, attribute));
}

function mayChange(step: Step, attribute: VmAttribute): boolean {
  const device = ("disk" in attribute && attribute.disk) || ("nic" in attribute && attribute.nic);
  if ("slot" in step) return step.name === device && step.type !== "grow-disk" && step.type !== "move-disk";
  if (attribute.field === "node") return step.type === "migrate";
  if (attribute.field === "name") return step.type === "set" && step.key === "name";
  return isAddress(attribute) && (step.type === "start" || step.type === "shutdown");
}

const isAddress = ({ field }: VmAttribute): boolean => field === "address" || field === "address6";

/** Leaves out what is not known. */
async function readValues(
  file: BridgeFile,
  spec: ClusterSpec,
  wanted: BridgeFile["outputs"],
): Promise<Values> {
  if (wanted.length === 0) return {};
  const addressed = new Set(wanted.filter(({ attribute }) => isAddress(attribute)).map(({ key }) => key));
  // A guest is asked only for the sake of its declared NICs.
  const dropUnreadNics = (vm: VmSpec): VmSpec => (addressed.has(vm.key) ? vm : { ...vm, nics: [] });
  const asked = { ...spec, resources: guestsOf(spec).map(dropUnreadNics) };
  const vms = vmOutputs(await withRun(file, asked, (run) => run.outputs()));
  return Object.fromEntries(
    wanted.flatMap(({ name, key, attribute }) => {
      const vm = vms.get(key);
      const value = vm && readAttribute(vm, attribute);
      return value ? [[name, value]] : [];
    }),
  );
}

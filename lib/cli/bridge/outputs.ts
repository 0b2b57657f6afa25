import { readAttribute } from "../../spec/reference";
import type { VmSpec } from "../../spec/vm";
import type { BridgeFile, InputValues } from "../../terraform/bridge-file";
import { lenientSpec, withRun } from "./cluster";

/** What is not known is empty, since Terraform also reads this for a destroy, when VMs may be gone. */
export async function outputs(file: BridgeFile, inputs: InputValues): Promise<Record<string, string>> {
  const spec = lenientSpec(file, inputs);
  const addressed = file.outputs.filter(({ attribute }) => attribute.field.startsWith("address"));
  const keys = new Set(addressed.map(({ key }) => key));
  // Terraform reads this at each plan. A guest is asked only for the sake of its declared NICs.
  const unasked = (vm: VmSpec): VmSpec => (keys.has(vm.key) ? vm : { ...vm, nics: [] });
  const vms = await withRun(file, { ...spec, vms: spec.vms.map(unasked) }, (run) => run.outputs());
  return Object.fromEntries(
    file.outputs.map(({ name, key, attribute }) => {
      const vm = vms.get(key);
      return [name, (vm && readAttribute(vm, attribute)) ?? ""];
    }),
  );
}

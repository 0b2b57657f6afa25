import { Tokenization } from "cdktf";
import { guestsOf } from "../../lib/kinds/guest/spec";
import { type Diagnostic, error, formatDiagnostic, warning } from "../../lib/spec/diagnostic";
import type { BridgeFile } from "../../lib/terraform/bridge-file";
import { findLoop } from "../../lib/terraform/bridge-loop";
import type { ClusterModel } from "../model/cluster";
import { type Analysis, REFERENCE } from "../model/parts";

const SPLIT = "put the VM that needs it under a second cluster construct, which may have the same endpoint";

/** One run of the engine makes all of a cluster's VMs, so none can take a value that this run finds out. */
export function findOwnTokens({ tokens, spec }: Analysis): Diagnostic[] {
  return tokens.flatMap(({ path, prop, value }) => {
    const references = Tokenization.reverse(value).map((token) => REFERENCE.of(token));
    const own = references.find((reference) => reference?.owner === spec.owner);
    if (!own) return [];
    const summary = `This uses the ${own.attribute.field} of "${own.key}", which is not known until this same cluster is applied.`;
    const fix = `State that value on "${own.key}", or ${SPLIT}.`;
    return error({ code: "token-from-own-cluster", path, prop, summary, fix });
  });
}

/** The same mistake by way of other resources, which Terraform would only call a cycle. */
export function findLoopMistakes({ path, stack }: ClusterModel, start: string): string[] {
  const loop = findLoop(stack.toTerraform(), start);
  if (!loop) return [];
  const mistake = error({
    code: "dependency-cycle",
    path,
    summary: `VMs of this cluster need something that itself needs this cluster's VMs: ${loop.join(" → ")}.`,
    fix: `Terraform makes a cluster's VMs in one step. Remove the dependency, or ${SPLIT}.`,
  });
  return [formatDiagnostic(mistake)];
}

export function warnOfUnawaitedAddresses({ spec }: Analysis, outputs: BridgeFile["outputs"]): Diagnostic[] {
  const byKey = new Map(guestsOf(spec).map((vm) => [vm.key, vm]));
  return outputs.flatMap(({ key, attribute }) => {
    const vm = byKey.get(key);
    if (!vm || vm.waitFor || !("nic" in attribute) || !attribute.field.startsWith("address")) return [];
    const nic = vm.nics?.find(({ name }) => name === attribute.nic);
    const setting = attribute.field === "address" ? nic?.ipv4 : nic?.ipv6;
    if (setting !== undefined && !["dhcp", "auto"].includes(setting)) return [];
    const summary = `The stack reads the address of "${attribute.nic}", which is empty until the guest reports it.`;
    const fix = 'State waitFor: "addresses".';
    return warning({ code: "address-not-awaited", path: vm.path, prop: "waitFor", summary, fix });
  });
}

import ipaddr from "ipaddr.js";
import type { ClusterSpec } from "../../../spec/cluster";
import { type Diagnostic, error } from "../../../spec/diagnostic";
import { staticAddress } from "../../../spec/props/values";
import { isToken } from "../../../spec/token";
import type { VmSpec } from "../spec";

/** The mistakes that lie between the VMs of one cluster. */
export function checkCluster(cluster: ClusterSpec): Diagnostic[] {
  const byKey = new Map(cluster.vms.map((vm) => [vm.key, vm]));
  return [
    ...findClashes(cluster.vms),
    ...cluster.vms.flatMap((vm) => checkReferences(vm, byKey, cluster)),
    ...findCycles(byKey),
  ];
}

/** Something that only one VM can have. Equal words mean the same thing. */
interface Claim {
  readonly code: string;
  readonly words: string;
  readonly prop?: string;
  /** VMs that exist may share it already, and adopting them is no mistake. */
  readonly mayExist?: boolean;
}

function claimsOf(vm: VmSpec): Claim[] {
  const claims: Claim[] = [{ code: "key-clash", words: `The key "${vm.key}"` }];
  const name = vm.name ?? (vm.adopt ? undefined : vm.defaultName);
  if (name !== undefined) {
    const mayExist = vm.vmid !== undefined;
    claims.push({ code: "name-clash", words: `The name "${name.toLowerCase()}"`, prop: "name", mayExist });
  }
  if (vm.vmid !== undefined) claims.push({ code: "vmid-clash", words: `The vmid ${vm.vmid}`, prop: "vmid" });
  if (vm.formerly !== undefined) {
    claims.push({ code: "formerly-invalid", words: `The former key "${vm.formerly}"`, prop: "formerly" });
  }

  for (const nic of vm.nics ?? []) {
    const prop = `nics[${nic.name}]`;
    if (nic.mac)
      claims.push({ code: "mac-clash", words: `The MAC ${nic.mac}`, prop: `${prop}.mac`, mayExist: true });
    const network = `${nic.network ?? vm.placement.network ?? "the default network"}${nic.vlan ? `, VLAN ${nic.vlan},` : ""}`;
    for (const family of ["ipv4", "ipv6"] as const) {
      const address = staticAddress(nic[family]);
      if (address === undefined) continue;
      const words = `The address ${family === "ipv6" ? ipaddr.parse(address).toString() : address} on ${network}`;
      claims.push({ code: "address-clash", words, prop: `${prop}.${family}`, mayExist: true });
    }
  }
  return claims;
}

function findClashes(vms: readonly VmSpec[]): Diagnostic[] {
  const holders = new Map<string, VmSpec>();
  const diagnostics: Diagnostic[] = [];
  for (const vm of vms) {
    for (const { code, words, prop, mayExist } of claimsOf(vm)) {
      const holder = holders.get(words);
      if (!holder) holders.set(words, vm);
      else if (!isToken(words)) {
        diagnostics.push({
          severity: mayExist && vm.adopt && holder.adopt ? "warning" : "error",
          code,
          path: vm.path,
          prop,
          summary: `${words} is also used by ${holder === vm ? "another NIC of this VM" : holder.path}.`,
          fix: "Change one of them.",
        });
      }
    }
  }
  return diagnostics;
}

function checkReferences(vm: VmSpec, byKey: ReadonlyMap<string, VmSpec>, cluster: ClusterSpec): Diagnostic[] {
  const diagnostics: Diagnostic[] = [];
  const refuse = (prop: string, code: string, summary: string, fix: string): void =>
    void diagnostics.push(error({ code, path: vm.path, prop, summary, fix }));

  if (vm.formerly !== undefined && byKey.has(vm.formerly)) {
    const summary = `"${vm.formerly}" is still declared, so this VM cannot take its place.`;
    refuse("formerly", "formerly-invalid", summary, "Remove `formerly`, or the other declaration.");
  }
  const template = vm.source.kind === "vm" ? byKey.get(vm.source.key) : undefined;
  if (template && !template.proxmox?.isTemplate) {
    const fix = "Give it proxmox: { isTemplate: true }.";
    refuse("template", "not-a-template", `${template.path} is not a template.`, fix);
  }
  const [first, last] = cluster.vmidRange ?? [0, Number.POSITIVE_INFINITY];
  if (vm.vmid !== undefined && !isToken(vm.vmid) && (vm.vmid < first || vm.vmid > last)) {
    const summary = `${vm.vmid} is outside the cluster's vmidRange of ${first} to ${last}.`;
    refuse("vmid", "vmid-out-of-range", summary, "Change the vmid, or widen the range.");
  }
  return diagnostics;
}

/** Walks with a stack of its own, since a chain of VMs can be deeper than the call stack. */
function findCycles(byKey: ReadonlyMap<string, VmSpec>): Diagnostic[] {
  const diagnostics: Diagnostic[] = [];
  const states = new Map<VmSpec, "open" | "done">();
  for (const start of byKey.values()) {
    const trail = states.has(start) ? [] : [{ vm: start, next: 0 }];
    for (let step = trail.at(-1); step; step = trail.at(-1)) {
      const key = step.vm.after[step.next++];
      states.set(step.vm, key === undefined ? "done" : "open");
      const target = key === undefined ? undefined : byKey.get(key);
      if (key === undefined) trail.pop();
      else if (target && !states.has(target)) trail.push({ vm: target, next: 0 });
      else if (target && states.get(target) === "open") {
        const keys = trail.map(({ vm }) => vm.key);
        diagnostics.push(cycleAt(step.vm, [...keys.slice(keys.indexOf(key)), key]));
      }
    }
  }
  return diagnostics;
}

function cycleAt({ path, source }: VmSpec, keys: readonly string[]): Diagnostic {
  return error({
    code: "dependency-cycle",
    path,
    prop: source.kind === "vm" && source.key === keys[0] ? "template" : "dependsOn",
    summary: `These VMs wait for each other: ${keys.join(" → ")}.`,
    fix: "Remove one of the dependencies.",
  });
}

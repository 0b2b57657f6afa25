import ipaddr from "ipaddr.js";
import { type Claim, findClashes } from "../../../spec/clashes";
import type { ClusterSpec } from "../../../spec/cluster";
import { type Diagnostic, reportTo } from "../../../spec/diagnostic";
import { staticAddress } from "../../../spec/props/values";
import { isToken } from "../../../spec/token";
import { templateNode, type VmSpec, vmsOf } from "../spec";

/** The mistakes that lie between the VMs of one cluster. */
export function checkVms(vms: readonly VmSpec[], cluster: ClusterSpec): Diagnostic[] {
  const byKey = new Map(vms.map((vm) => [vm.key, vm]));
  // Ids and addresses are shared with the guests that are declared before these.
  const earlier = vms[0]?.isContainer ? vmsOf(cluster) : [];
  const paths = new Set(vms.map(({ path }) => path));
  const diagnostics = findClashes([...earlier, ...vms], claimsOf).filter(({ path = "" }) => paths.has(path));
  const [first, last] = cluster.vmidRange ?? [0, Number.POSITIVE_INFINITY];
  for (const { path, source, vmid } of vms) {
    const report = reportTo(diagnostics, path);
    const template = source.kind === "vm" ? byKey.get(source.key) : undefined;
    if (template && !template.isTemplate) {
      const fix = `Give it ${cluster.platform}: { isTemplate: true }.`;
      report("template", { code: "not-a-template", summary: `${template.path} is not a template.`, fix });
    }
    if (vmid !== undefined && !isToken(vmid) && (vmid < first || vmid > last)) {
      const summary = `${vmid} is outside the cluster's vmidRange of ${first} to ${last}.`;
      report("vmid", { code: "vmid-out-of-range", summary, fix: "Change the vmid, or widen the range." });
    }
  }
  return diagnostics;
}

function claimsOf(vm: VmSpec): Claim[] {
  const claims: Claim[] = [];
  const name = vm.name ?? (vm.adopt ? undefined : vm.defaultName);
  if (name !== undefined) {
    const mayExist = vm.vmid !== undefined;
    const node = templateNode(vm);
    const words = `The ${vm.isContainer ? "host " : ""}name "${name.toLowerCase()}"${node === undefined ? "" : ` on ${node}`}`;
    claims.push({ code: "name-clash", words, prop: "name", mayExist });
  }
  if (vm.vmid !== undefined) claims.push({ code: "vmid-clash", words: `The vmid ${vm.vmid}`, prop: "vmid" });

  for (const { name: disk, volume } of vm.disks)
    if (volume)
      claims.push({
        code: "volume-clash",
        words: `The Volume "${volume.key}"`,
        prop: `disks[${disk}].volume`,
      });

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

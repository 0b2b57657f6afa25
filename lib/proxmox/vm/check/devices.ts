import type { ObservedVm } from "../../../kinds/guest/observed";
import { sameDevice } from "../../../slots/bus";
import { type Diagnostic, error, type Finding, warning } from "../../../spec/diagnostic";
import { groupBy } from "../../../spec/group";
import { holds } from "../../cluster/catalog";
import { unlessRefused } from "../../cluster/failures";
import { parseProperties } from "../../codec/property-string";
import { storageOf } from "../../codec/volume";
import { CLOUD_INIT } from "../codec/devices";
import { type Part, propOfPart } from "../rules/hardware";
import { changeOf } from "../rules/steps";
import { type CheckedVm, type Problem, useOneOf, type WrittenDevice } from "./checked-vm";
import { Facts } from "./facts";
import { type Grant, grant } from "./privileges";

const DEFAULT_MTU = 1500;

/** What a NIC, CD drive or passed-through device needs of the VM's node. */
export async function deviceProblems(
  facts: Facts,
  vm: CheckedVm,
  written: readonly WrittenDevice[],
): Promise<Problem[]> {
  const { node, after, runsAnew, create, base } = vm;
  const arrives = create !== undefined || base?.node !== node;
  const isWritten = ({ kind, name }: Part): boolean =>
    written.some((each) => sameDevice(each, { kind, name }));
  const parts = after.parts.filter(
    (part) => runsAnew || isWritten(part) || (arrives && part.kind !== "cdrom"),
  );
  const unplugged = written.filter(
    ({ kind, isAdded, after: options }) =>
      kind === "nic" && isAdded && !options.bridge && !("macaddr" in options && "model" in options),
  );
  const fix = "State `network`, or `defaults.network` on the cluster.";
  const problemOf = async (part: Part): Promise<Problem> => {
    if (part.kind === "nic") return nicProblem(facts, part, node);
    if (part.kind === "cdrom") return part.name === CLOUD_INIT ? undefined : isoProblem(facts, part, node);
    return part.kind === "disk" ? undefined : mappingProblem(facts, part, vm);
  };
  // What stays as it is has likely started before, and may be only out of this login's sight.
  const problems = parts.map(async (part) => {
    const problem = await problemOf(part);
    return problem && !arrives && !isWritten(part) ? warning(problem) : problem;
  });
  return [
    ...unplugged.map((nic): Finding => ({
      code: "no-network",
      prop: propOfPart(nic),
      summary: "No network is stated for it.",
      fix,
    })),
    ...(await Promise.all([...problems, ...shareProblems(facts, vm)])),
  ];
}

async function nicProblem(facts: Facts, nic: Part, node: string): Promise<Problem> {
  const { bridge, tag, trunks, mtu, model = "virtio" } = nic.options;
  if (bridge === undefined) return undefined;
  const prop = propOfPart(nic);
  const networks = await facts.networks(node);
  const network = networks.find(({ iface }) => iface === bridge);
  if (!network) {
    const summary = `${node} has no bridge "${bridge}", or this login may not use it. One from /etc/network/interfaces.d is never listed.`;
    const fix = useOneOf(networks.map(({ iface }) => iface).toSorted());
    return { code: "bridge-missing", prop: `${prop}.network`, summary, fix };
  }
  if (
    network.type === "vnet" &&
    (tag ?? trunks) !== undefined &&
    (await facts.takesVlans(bridge)) === false
  ) {
    const summary = `The VNet ${bridge} is not VLAN-aware, so a NIC on it can have no VLAN of its own.`;
    const fix = 'Leave that out, or turn on "VLAN Aware" for the VNet.';
    return { code: "bridge-unfit", prop: `${prop}.${tag === undefined ? "trunks" : "vlan"}`, summary, fix };
  }
  if (network.type !== "bridge") return undefined;
  if (trunks !== undefined && !network.bridge_vlan_aware) {
    const summary = `Trunks need a VLAN-aware bridge, and ${bridge} on ${node} is none.`;
    return {
      code: "bridge-unfit",
      prop: `${prop}.trunks`,
      summary,
      fix: 'Turn on "VLAN aware" for the bridge.',
    };
  }
  const most = network.mtu ?? DEFAULT_MTU;
  if (model !== "virtio" || !(Number(mtu) > most)) return undefined;
  const summary = `An MTU of ${mtu} is above that of ${bridge} on ${node}, which is ${most}.`;
  return { code: "bridge-unfit", prop: `${prop}.mtu`, summary, fix: "Lower it, or raise the bridge's." };
}

async function mappingProblem(facts: Facts, device: Part, { node, spec }: CheckedVm): Promise<Problem> {
  const { mapping } = device.options;
  if (mapping === undefined) return undefined;
  const here = (await facts.mappings(device.kind, spec?.after))
    .filter(({ map }) => map.some((entry) => parseProperties(entry).node === node))
    .map(({ id }) => id);
  if (here.includes(mapping)) return undefined;
  const summary = `The mapping "${mapping}" has no device on ${node}.`;
  const fix =
    useOneOf(here) ??
    `Give it a ${device.kind === "pci" ? "PciMapping" : "UsbMapping"} with a device there, or add one under Datacenter > Resource Mappings.`;
  return { code: "mapping-missing", prop: propOfPart(device), summary, fix };
}

function shareProblems(facts: Facts, { plan, after, node }: CheckedVm): Promise<Problem>[] {
  const shares = Object.entries(after.settings).filter(
    ([key]) => /^virtiofs\d+$/.test(key) && changeOf(plan.steps, key),
  );
  return shares.map(async ([key, id]): Promise<Problem> => {
    const mappings = await facts.mappings("dir").catch(unlessRefused);
    const entries = mappings?.find((each) => each.id === id)?.map;
    if (!mappings || entries?.some((entry) => parseProperties(entry).node === node)) return undefined;
    const summary = `The directory mapping "${id}" has no path on ${node}.`;
    return {
      code: "mapping-missing",
      prop: `proxmox.extra.${key}`,
      summary,
      fix: "Add it under Datacenter > Directory Mappings.",
    };
  });
}

async function isoProblem(facts: Facts, drive: Part, node: string): Promise<Problem> {
  const { iso = "" } = drive.options;
  if (storageOf(iso) === undefined) return undefined;
  const storage = await facts.catalog.storage(node, storageOf(iso));
  const isUsable = storage?.active && holds(storage, "iso");
  if (isUsable && (await facts.volumes(node, storage.storage, { content: "iso" })).includes(iso))
    return undefined;
  const fix =
    drive.name === drive.slot
      ? `Upload it, or eject it by declaring a CD drive with slot: "${drive.slot}".`
      : "Upload it, or correct its name.";
  return {
    code: "iso-missing",
    prop: `${propOfPart(drive)}.iso`,
    summary: `${node} has no ISO image ${iso}.`,
    fix,
  };
}

/** Proxmox asks about a NIC as it was and as it will be, and about all that a clone inherits. */
export async function deviceGrants(
  facts: Facts,
  vm: CheckedVm,
  written: readonly WrittenDevice[],
): Promise<Grant[]> {
  const inherited = vm.create ? (vm.base?.devices ?? []) : [];
  const nics = [
    ...written.flatMap(({ kind, before, after }) => (kind === "nic" ? [before, after] : [])),
    ...inherited.flatMap(({ kind, options }) => (kind === "nic" ? [options] : [])),
  ].filter(({ bridge }) => bridge !== undefined);
  const networks = nics.length > 0 ? await facts.networks(vm.node) : [];
  const paths = nics
    // The path of an SDN network names its zone, which we do not know.
    .filter(({ bridge }) => networks.find(({ iface }) => iface === bridge)?.type !== "vnet")
    .flatMap(({ bridge, tag, trunks }) => {
      const path = `/sdn/zones/localnetwork/${bridge}`;
      // Proxmox asks for each VLAN. A range may hold thousands, so here its ends stand for it.
      const vlans = [tag, ...(trunks?.split(/[;-]/) ?? [])].filter(Boolean);
      return vlans.length > 0 ? vlans.map((vlan) => `${path}/${vlan}`) : path;
    });
  return [
    ...paths.map((path) => grant(path, "SDN.Use")),
    ...inherited.flatMap(({ kind, options: { mapping } }) =>
      mapping ? grant(`/mapping/${kind}/${mapping}`, "Mapping.Use") : [],
    ),
  ];
}

/** A PCI device serves one running VM, unless it is split into mediated ones. Only VMs that were read are known. */
export async function pciShortages(
  facts: Facts,
  vms: readonly CheckedVm[],
  observed: readonly ObservedVm[],
): Promise<Diagnostic[]> {
  const changed = new Set(vms.map(({ plan }) => plan.id));
  const stops = ({ plan, runsAnew }: CheckedVm): boolean =>
    !runsAnew && plan.steps.some(({ type }) => type === "shutdown" || type === "destroy");
  const users = [
    ...observed
      .filter(({ id, running }) => running && !changed.has(id))
      .map(({ id, node, devices }) => ({ id, node, parts: devices, starter: undefined })),
    ...vms
      .filter((vm) => vm.runsAnew || (vm.plan.running && !stops(vm)))
      .map((vm) => ({
        id: vm.plan.id,
        node: vm.node,
        parts: vm.after.parts,
        starter: vm.runsAnew ? vm : undefined,
      })),
  ];
  const claims = users.flatMap(({ parts, ...user }) =>
    parts.flatMap(({ kind, options: { mapping, host, mdev } }) =>
      kind === "pci" && !mdev ? { ...user, mapping, device: mapping ?? host } : [],
    ),
  );
  const shortages = [...groupBy(claims, ({ node, device }) => `${node} ${device}`).values()].map(
    async (group) => {
      const [{ node, mapping, device }] = group;
      const starter = group.findLast((each) => each.starter)?.starter;
      if (group.length === 1 || !starter) return [];
      const entries =
        mapping === undefined
          ? undefined
          : (await facts.mappings("pci")).find(({ id }) => id === mapping)?.map;
      const count = entries?.filter((entry) => parseProperties(entry).node === node).length ?? 1;
      const summary = `VMs ${group.map(({ id }) => id).join(", ")} would all run with "${device}", of which ${node} has ${count}.`;
      const fix = 'Put them on different nodes, or state power: "stopped" for some.';
      return count > 0 && group.length > count
        ? [error({ code: "cannot-start", path: starter.path, prop: "proxmox.pci", summary, fix })]
        : [];
    },
  );
  return (await Promise.all(shortages)).flat();
}

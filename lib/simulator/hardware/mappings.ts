import type { ClusterNode } from "../model/state";
import { readProperties, type Properties } from "../schema/property-string";
import { hardwareOf, sparePciDevice, spareUsbDevice } from "./devices";
import type { Mapping, SavedMapping } from "./state";

export function entriesOn(mapping: Mapping | undefined, node: string): Properties[] {
  return (mapping?.map ?? [])
    .map((entry) => readProperties({}, entry))
    .filter((entry) => entry.node === node);
}

/** The cluster's PCI, USB and directory mappings. */
export class Mappings {
  private readonly all = new Map<string, Mapping>();

  constructor(
    saved: readonly SavedMapping[],
    private readonly nodes: ReadonlyMap<string, ClusterNode>,
  ) {
    for (const mapping of saved) {
      if ("map" in mapping) this.set(mapping);
      else this.seed(mapping.kind, mapping.id, mapping.nodes);
    }
  }

  ofKind(kind: Mapping["kind"]): Mapping[] {
    return this.toState().filter((mapping) => mapping.kind === kind);
  }

  find(kind: Mapping["kind"], id: string): Mapping | undefined {
    return this.all.get(`${kind}/${id}`);
  }

  set(mapping: Mapping): void {
    this.all.set(`${mapping.kind}/${mapping.id}`, mapping);
  }

  remove(kind: Mapping["kind"], id: string): void {
    this.all.delete(`${kind}/${id}`);
  }

  /** Makes a mapping that works, with a device of its own on each of the nodes. */
  seed(kind: "pci" | "usb", id: string, names: readonly string[] = [...this.nodes.keys()]): void {
    const nodes = [...this.nodes.values()].filter(({ name }) => names.includes(name));
    const entries = nodes.map((node) => this.spareEntry(kind, node));
    const map = entries.map(({ entry }) => entry);
    this.set({ kind, id, map, options: entries.some(({ mdev }) => mdev) ? { mdev: "1" } : {} });
  }

  toState(): Mapping[] {
    return [...this.all.values()];
  }

  private spareEntry(kind: "pci" | "usb", node: ClusterNode): { entry: string; mdev?: boolean } {
    const taken = this.ofKind(kind)
      .flatMap((mapping) => entriesOn(mapping, node.name))
      .map((entry) => (kind === "pci" ? entry.path : entry.id) ?? "");
    if (kind === "usb")
      return { entry: `id=${spareUsbDevice(hardwareOf(node), taken).id},node=${node.name}` };
    const { id, iommuGroup, path, subsystemId, mdev } = sparePciDevice(hardwareOf(node), taken);
    const entry = Object.entries({
      id,
      iommugroup: iommuGroup,
      node: node.name,
      path,
      "subsystem-id": subsystemId,
    })
      .flatMap(([key, value]) => (value === undefined ? [] : `${key}=${value}`))
      .join(",");
    return { entry, mdev };
  }
}

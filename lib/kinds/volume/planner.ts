import type { Intent } from "../../engine/gate/erasure";
import type { Order, Planner, PlannerInput, Wait } from "../../engine/kind";
import { isOwnedBy } from "../../engine/observed";
import type { ResourcePlan } from "../../engine/plan";
import { error, type Finding, note, warning } from "../../spec/diagnostic";
import { Spread } from "../guest/plan/spread";
import { guestsOf, type VmSpec } from "../guest/spec";
import {
  type DeclaredVolumeTask,
  isUnmade,
  isVolumeSpec,
  type ObservedHolder,
  type Site,
  type VolumeSpec,
  type VolumeTypes,
} from "./model";
import { newSerial } from "./serial";

/** Shares out ids and nodes among the declared volumes. */
export class VolumePlanner implements Planner<VolumeTypes> {
  private readonly freeIds: Iterator<string, undefined>;
  /** By a volume's key: the VM that names it. */
  private readonly users = new Map<string, VmSpec>();
  /** By a volume's key: the node whose own storage has it, or is to. */
  private readonly tiedTo = new Map<string, string>();
  /** By fleet. */
  private readonly spreads = new Map<string | undefined, Spread>();

  constructor(private readonly input: PlannerInput<VolumeTypes>) {
    this.freeIds = input.inventory.freeIds.values();
    for (const guest of guestsOf(input.cluster))
      for (const { volume } of guest.disks) if (volume) this.users.set(volume.key, guest);
    for (const spec of input.cluster.resources.filter(isVolumeSpec)) {
      const { storage = spec.placement.storage ?? "", node } = spec;
      const site = input.ours.get(spec)?.held ?? { ...input.inventory.storages.get(storage), node };
      if (site.node !== undefined && !site.isShared) this.tiedTo.set(spec.key, site.node);
    }
  }

  taskFor(
    intent: Intent<VolumeSpec> & { spec: VolumeSpec },
    live: ObservedHolder | undefined,
  ): DeclaredVolumeTask | Wait | undefined {
    const { owner, key, path, spec, locked } = intent;
    const { inventory, report } = this.input;
    const refuse = (finding: Finding): undefined => {
      report(error({ ...finding, path }));
    };
    const site = !live || isUnmade(live) ? this.siteOf(spec, live) : undefined;
    if (site && "code" in site)
      return site.code === "node-down" ? { why: warning({ ...site, path }) } : refuse(site);
    const id = live?.id ?? this.freeIds.next().value;
    if (id === undefined)
      return refuse({
        code: "no-free-id",
        summary: "No vmid is free for its holder.",
        fix: "Widen `vmidRange`.",
      });
    if (site && !site.isShared) this.tiedTo.set(key, site.node);

    if (!live && !locked) this.hintAtRename(spec);
    const inUse = inventory.found.flatMap(({ record }) => (record?.owner === owner ? record.serial : []));
    const serial = locked?.madeWith?.serial ?? newSerial(owner, spec.formerly ?? key, inUse);
    return { goal: "declared", intent, id, serial, site, isUsed: this.users.has(key) };
  }

  planned(): void {}

  orderOf(_plan: ResourcePlan, spec: VolumeSpec | undefined): Order {
    return { after: spec?.after ?? [] };
  }

  /** The engine hints only where the old one is destroyed, and a Volume is kept. */
  private hintAtRename({ key, path }: VolumeSpec): void {
    const { cluster, inventory, report } = this.input;
    const declared = new Set(cluster.resources.flatMap((each) => [each.key, each.formerly]));
    const kept = inventory.found.find(
      (each) => isOwnedBy(each, cluster.owner) && !declared.has(each.record.key),
    );
    if (!kept?.record) return;
    const summary = `"${kept.record.key}" has left the stack, and "${key}" is new and blank.`;
    const fix = `If that is a rename, add formerly: "${kept.record.key}" to it.`;
    report(note({ code: "rename-hint", path, summary, fix }));
  }

  private siteOf(spec: VolumeSpec, live: ObservedHolder | undefined): Site | Finding {
    const { nodes: online, storages } = this.input.inventory;
    const { storage = spec.placement.storage } = spec;
    if (storage === undefined) {
      const summary = "It needs a storage: state `storage`, or `defaults.storage` on the cluster.";
      return { code: "no-storage", prop: "storage", summary };
    }
    // A storage or node that does not exist is left to the driver's check, which can list those that do.
    const { isShared = false, nodes: having = online } = storages.get(storage) ?? {};
    const wished = spec.node ?? live?.record?.node ?? live?.node;
    const allowed = wished === undefined ? this.nodesOfUser(spec) : [wished];
    const fitting = online.filter((node) => having.includes(node));
    const load = (node: string): number => [...this.tiedTo.values()].filter((each) => each === node).length;
    const [best] = (allowed ?? fitting)
      .filter((node) => fitting.includes(node))
      .toSorted((a, b) => load(a) - load(b));
    const node =
      best ?? (isShared && wished === undefined ? fitting[0] : undefined) ?? allowed?.[0] ?? having[0] ?? "";
    if (online.includes(node) || !having.includes(node)) return { storage, node, isShared };
    const summary = `Node ${node} is down, so the Volume waits.`;
    return { code: "node-down", prop: "node", summary, fix: "Bring the node up, or state another." };
  }

  /** Where the VM that names it is, or may be. */
  private nodesOfUser({ key, placement }: VolumeSpec): readonly string[] | undefined {
    const user = this.users.get(key);
    if (!user) return placement.nodes;
    const allows = (node: string): boolean => user.nodes?.includes(node) ?? true;
    if (user.spread) return [this.spreadOf(user).nodeOf(user.key)];
    const { guestNodes, preferredNodes } = this.input.inventory;
    const preferred = preferredNodes.get(user.key)?.filter(allows) ?? [];
    const now = this.tieOf(user) ?? guestNodes.get(user.key);
    if (now !== undefined && allows(now) && (preferred.length === 0 || preferred.includes(now))) return [now];
    return preferred.length > 0 ? preferred : (user.nodes ?? placement.nodes);
  }

  private tieOf({ disks }: VmSpec): string | undefined {
    return disks.flatMap(({ volume }) => this.tiedTo.get(volume?.key ?? "") ?? [])[0];
  }

  /** Volumes are planned before VMs, so it is here that a member which names one gets its node. */
  private spreadOf({ fleet, nodes }: VmSpec): Spread {
    const { cluster, inventory } = this.input;
    const known = this.spreads.get(fleet);
    if (known) return known;
    const members = guestsOf(cluster)
      .filter((each) => each.fleet === fleet && each.spread)
      .map((each) => {
        const tie = this.tieOf(each);
        return { key: each.key, node: tie ?? inventory.guestNodes.get(each.key), isFixed: tie !== undefined };
      });
    const spread = new Spread(members, [...new Set(nodes)], inventory.nodes);
    this.spreads.set(fleet, spread);
    return spread;
  }
}

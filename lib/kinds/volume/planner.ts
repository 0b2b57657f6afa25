import type { Intent } from "../../engine/gate/erasure";
import type { Order, Planner, PlannerInput, Wait } from "../../engine/kind";
import type { ResourcePlan } from "../../engine/plan";
import { error, type Finding, warning } from "../../spec/diagnostic";
import { guestsOf, type VmSpec } from "../guest/spec";
import {
  type DeclaredVolumeTask,
  isUnmade,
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

  constructor(private readonly input: PlannerInput<VolumeTypes>) {
    this.freeIds = input.inventory.freeIds.values();
    for (const guest of guestsOf(input.cluster))
      for (const { volume } of guest.disks) if (volume) this.users.set(volume.key, guest);
    for (const [{ key }, { held }] of input.ours) if (held && !held.isShared) this.tiedTo.set(key, held.node);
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

    const inUse = inventory.found.flatMap(({ record }) => (record?.owner === owner ? record.serial : []));
    const serial = locked?.madeWith?.serial ?? newSerial(owner, spec.formerly ?? key, inUse);
    return { goal: "declared", intent, id, serial, site, isUsed: this.users.has(key) };
  }

  planned(): void {}

  orderOf(_plan: ResourcePlan, spec: VolumeSpec | undefined): Order {
    return { after: spec?.after ?? [] };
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
    const [sibling] = user.disks.flatMap(({ volume }) => this.tiedTo.get(volume?.key ?? "") ?? []);
    const { guestNodes } = this.input.inventory;
    const now = sibling ?? guestNodes.get(user.key) ?? guestNodes.get(user.formerly ?? user.key);
    return now !== undefined && (user.nodes?.includes(now) ?? true) ? [now] : (user.nodes ?? placement.nodes);
  }
}

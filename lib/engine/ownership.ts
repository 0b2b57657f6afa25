import type { LockedCluster } from "../slots/lock";
import type { ClusterSpec } from "../spec/cluster";
import { type Diagnostic, error, note, warning } from "../spec/diagnostic";
import type { VmSpec } from "../kinds/guest/spec";
import type { Inventory, ObservedVm } from "../kinds/guest/observed";
import type { VmRecord } from "../kinds/guest/record";

export type OwnedVm = ObservedVm & { readonly record: VmRecord };

/** What the cluster has under one key. */
export type Whereabouts =
  | { readonly state: "ours"; readonly vm: OwnedVm }
  | { readonly state: "adoptable"; readonly vm: ObservedVm }
  | { readonly state: "absent" }
  /** Left alone while the rest goes ahead. */
  | { readonly state: "blocked"; readonly why: Diagnostic; readonly id?: string; readonly node?: string }
  /** Nothing goes ahead. */
  | { readonly state: "refused"; readonly why: Diagnostic };

/** A copy made by hand carries the record of its source, and is not ours. */
export function isOwnedBy(vm: ObservedVm, owner: string): vm is OwnedVm {
  return vm.record?.owner === owner && vm.record.id === vm.id;
}

export function groupBy<Item>(items: Iterable<Item>, keyOf: (item: Item) => string): Map<string, Item[]> {
  const groups = new Map<string, Item[]>();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return groups;
}

/** Tells, for each key, which VM it stands for. */
export class Ownership {
  readonly byKey: ReadonlyMap<string, readonly OwnedVm[]>;
  private readonly byId: ReadonlyMap<string, ObservedVm>;
  private readonly byName: ReadonlyMap<string, readonly ObservedVm[]>;
  /** VMs that could not be read and that the lock does not explain. Any missing key could be one of them. */
  private readonly unexplained: Inventory["unreadable"];

  constructor(
    private readonly owner: string,
    private readonly inventory: Inventory,
    private readonly locked: LockedCluster | undefined,
    private readonly mayTakeOver: boolean,
  ) {
    this.byKey = groupBy(
      inventory.vms.filter((vm) => isOwnedBy(vm, owner)),
      (vm) => vm.record.key,
    );
    this.byId = new Map(inventory.vms.map((vm) => [vm.id, vm]));
    this.byName = groupBy(inventory.vms, (vm) => vm.name.toLowerCase());
    const hinted = new Set([...(locked?.vms.values() ?? [])].map((vm) => vm.id));
    this.unexplained = inventory.unreadable.filter((vm) => vm.mayBeOurs && !hinted.has(vm.id));
  }

  /** `spec` is set where the VM is to exist. Without it, nothing can clash with its name or vmid. */
  find({ key, formerly, path }: Pick<VmSpec, "key" | "formerly" | "path">, spec?: VmSpec): Whereabouts {
    const keys = formerly === undefined ? [key] : [key, formerly];
    const [vm, ...duplicates] = keys.flatMap((each) => this.byKey.get(each) ?? []);
    if (vm && duplicates.some(({ record }) => record.key !== vm.record.key)) {
      const summary = `"${key}" and "${formerly}" are both VMs, ${[vm, ...duplicates].map(({ id }) => id).join(" and ")}, so neither is touched.`;
      const fix = "Take `formerly` out, or rename it to a key that is free.";
      return {
        state: "blocked",
        why: error({ code: "duplicate-key", path, prop: "formerly", summary, fix }),
      };
    }
    if (vm && duplicates.length > 0) {
      const summary = `VMs ${[vm, ...duplicates].map(({ id }) => id).join(" and ")} both carry this key, so neither is touched.`;
      return {
        state: "blocked",
        why: error({ code: "duplicate-key", path, summary, fix: "Remove the wrong one, or its record." }),
      };
    }
    if (vm?.damage) return damaged(vm, path);
    if (vm && spec?.vmid !== undefined && String(spec.vmid) !== vm.id) {
      const summary = `The VM exists as ${vm.id}, and no edit replaces a VM, so it cannot become ${spec.vmid}.`;
      return refused({
        code: "vmid-changed",
        path,
        prop: "vmid",
        summary,
        fix: `State vmid: ${vm.id}, or declare a new VM under another key.`,
      });
    }
    if (vm) return { state: "ours", vm };

    const hint = keys.map((each) => this.locked?.vms.get(each)?.id).find(Boolean);
    const unread =
      this.inventory.unreadable.find(({ id }) => id === hint || id === spec?.vmid?.toString()) ??
      this.unexplained[0];
    if (unread) {
      const summary = `Its state is unknown, so it is left alone: VM ${unread.id} could not be read (${unread.reason}).`;
      return {
        state: "blocked",
        id: hint,
        node: unread.node,
        why: warning({ code: "vm-unknown", path, summary, fix: "Run again once it can be." }),
      };
    }
    return this.findWithoutRecord(path, hint, spec);
  }

  private findWithoutRecord(path: string, hint: string | undefined, spec?: VmSpec): Whereabouts {
    const lastSeen = this.byId.get(hint ?? "");
    const wiped = lastSeen && !lastSeen.record && (lastSeen.indexed || lastSeen.damage) ? [lastSeen] : [];
    const name = spec && (spec.name ?? spec.defaultName);
    const atVmid = this.byId.get(spec?.vmid?.toString() ?? "");
    const named = this.byName.get(name?.toLowerCase() ?? "") ?? [];
    const candidates = spec?.adopt && spec.vmid !== undefined ? [atVmid] : [atVmid, ...named, ...wiped];
    const [vm, another] = [...new Set(candidates)].filter((each) => each !== undefined);

    if (vm?.damage) return damaged(vm, path);
    if (!spec) {
      if (!vm) return { state: "absent" };
      const summary = `VM ${vm.id} has lost its record, so it is left alone.`;
      const fix = "Remove it yourself, or declare it with `adopt: true`.";
      return {
        state: "blocked",
        id: vm.id,
        node: vm.node,
        why: warning({ code: "record-missing", path, summary, fix }),
      };
    }
    if (!vm) {
      const summary = `There is no VM ${spec.vmid ?? `named "${name}"`} to adopt.`;
      return spec.adopt
        ? refused({
            code: "adopt-missing",
            path,
            prop: "adopt",
            summary,
            fix: "Check its name or id, or remove `adopt` to create it.",
          })
        : { state: "absent" };
    }
    const which = `VM ${vm.id} ("${vm.name}")`;
    if (isOwnedBy(vm, this.owner)) {
      const fix = `If this is that VM, add formerly: "${vm.record.key}". Otherwise give this one a name and id of its own.`;
      return refused({
        code: "vm-conflict",
        path,
        summary: `${which} already exists, under the key "${vm.record.key}".`,
        fix,
      });
    }
    if (spec.adopt && another) {
      const summary = `VMs ${vm.id} and ${another.id} both fit, and slotwise will not guess which to adopt.`;
      return refused({
        code: "adopt-ambiguous",
        path,
        prop: "adopt",
        summary,
        fix: "State its id, or rename one of them.",
      });
    }
    const otherOwner = vm.record?.id === vm.id ? vm.record.owner : undefined;
    if (spec.adopt && (otherOwner === undefined || this.mayTakeOver)) return { state: "adoptable", vm };
    if (otherOwner !== undefined) {
      const fix =
        `Give this one a name and id of its own. If the stack or its cluster was renamed, state owner: "${otherOwner}" on the cluster. ` +
        `To take the VM away from "${otherOwner}", use ${spec.adopt ? "" : "`adopt: true` and "}--allow takeover.`;
      const code = spec.adopt ? "takeover-needed" : "vm-conflict";
      return refused({
        code,
        path,
        summary: `${which} already exists, and belongs to "${otherOwner}".`,
        fix,
      });
    }
    const fix = "To take it over, add `adopt: true`. Otherwise give this one a name and id of its own.";
    return refused({ code: "vm-conflict", path, summary: `${which} already exists, and ${whose(vm)}.`, fix });
  }
}

const whose = ({ record }: ObservedVm): string =>
  record ? `is a copy of VM ${record.id}` : "has no slotwise record";

const refused = (finding: Omit<Diagnostic, "severity">): Whereabouts => ({
  state: "refused",
  why: error(finding),
});

function damaged({ id, node, damage }: ObservedVm, path: string): Whereabouts {
  const { code = "damaged", summary = "", fix } = damage ?? {};
  return {
    state: "blocked",
    id,
    node,
    why: error({ code, path, summary: `VM ${id} is left alone. ${summary}`, fix }),
  };
}

export interface Project {
  /** The lock to plan by. A takeover starts it afresh, so that no other project's entries can remove a VM. */
  readonly lock: LockedCluster;
  readonly diagnostics: readonly Diagnostic[];
}

/** The shared project id keeps two projects with the same names, or one that lost its lock, from doing harm. */
export function resolveProject(
  spec: ClusterSpec,
  inventory: Inventory,
  lock: LockedCluster,
  mayTakeOver: boolean,
): Project {
  const records = inventory.vms.filter((vm) => isOwnedBy(vm, spec.owner)).map((vm) => vm.record);
  const keys = new Set([...lock.vms.keys(), ...spec.vms.flatMap(({ key, formerly }) => [key, formerly])]);
  const isKnown = records.some((record) => record.project === lock.project);
  const alien = records.filter(
    (record) => record.project !== lock.project && (!isKnown || keys.has(record.key)),
  );
  const [commonest] = [...groupBy(alien, (record) => record.project)].toSorted(
    ([, a], [, b]) => b.length - a.length,
  );
  if (!commonest) return { lock, diagnostics: [] };

  const { path, owner } = spec;
  const examples = alien
    .slice(0, 3)
    .map((record) => `"${record.key}"`)
    .join(", ");
  if (!mayTakeOver) {
    const summary = `Another project's id is on ${alien.length} of the VMs of "${owner}" (${examples}): the lock was lost, or another project uses the same names.`;
    const fix =
      "Restore slotwise.lock.json, or give this cluster its own `owner`. If the VMs are yours, run `slotwise apply --allow takeover` to rebuild the lock from them.";
    return { lock, diagnostics: [error({ code: "project-mismatch", path, summary, fix })] };
  }
  const diagnostics = [
    note({ code: "takeover", path, summary: `The lock is rebuilt from the records of "${owner}".` }),
  ];
  return { diagnostics, lock: isKnown ? lock : { ...lock, project: commonest[0], vms: new Map() } };
}

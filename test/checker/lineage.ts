import type { LockStore } from "../../lib/slots/lock";
import type { Ledger, VmHistory } from "./ledger";
import { declaredDisk, declaredVm, type Run } from "./run";
import type { World } from "./world";

const lineOf = (key: string, name?: string) => (name === undefined ? key : `${key} ${name}`);

/**
 * Which incarnation of a name each lock knows, worked out without the ids in it. A lock gets a token for a name when
 * its stack begins to declare it, keeps it until it prunes that name or loses its line, and passes it to its copies. An apply
 * puts the tokens of what it declares on the VMs and disks that then have those names.
 */
export class Lineage {
  private readonly held = new WeakMap<LockStore, Map<string, symbol>>();
  private readonly worn = new WeakMap<object, Set<symbol>>();
  private readonly untold = new WeakSet<VmHistory>();

  /** Follows a lock that is empty, or is a copy of `original`. Other locks are taken to know each name that they list. */
  follow(lock: LockStore, original?: LockStore) {
    this.held.set(lock, new Map(original && this.held.get(original)));
  }

  /** Call it between runs, when the lock is as its next user will find it. */
  noteLines(lock: LockStore, owner: string) {
    const tokens = this.held.get(lock);
    const isRemoved = new Map<string, boolean>();
    for (const [key, { devices }] of lock.read(owner)?.resources ?? []) {
      isRemoved.set(key, false);
      for (const { name, removed } of devices) isRemoved.set(lineOf(key, name), removed);
    }
    for (const line of tokens.keys()) if (!isRemoved.has(line)) tokens.delete(line);
    for (const [line, removed] of isRemoved)
      if (!removed && !tokens.has(line)) tokens.set(line, Symbol(line));
  }

  /** A line outlives a prune, to hold its slot. The next disk of that name is another one. */
  notePruned({ lock }: Run, history: VmHistory | undefined, before: World, after: World) {
    const has = (world: World, wanted: string) => world.volumes.some(({ mark }) => mark === wanted);
    for (const [mark, { name }] of history?.disks ?? []) {
      if (name && has(before, mark) && !has(after, mark))
        this.held.get(lock)?.delete(lineOf(history.key, name));
    }
  }

  noteApplied(run: Run, world: World, ledger: Ledger) {
    const tokens = run.lock && this.held.get(run.lock);
    if (!tokens || run.options.mode !== "apply") return;
    const wear = (thing: object, line: string) => {
      if (!tokens.has(line)) tokens.set(line, Symbol(line));
      this.worn.set(thing, (this.worn.get(thing) ?? new Set<symbol>()).add(tokens.get(line)));
    };
    for (const guest of world.guests) {
      const history = ledger.of(guest);
      const vm = history?.owner === run.spec.owner && declaredVm(run, history.key);
      if (!vm) continue;
      wear(history, vm.key);
      for (const disk of history.disks.values())
        if (declaredDisk(vm, disk.name)) wear(disk, lineOf(vm.key, disk.name));
    }
  }

  /** Only the record says which incarnation a VM and its disks are, so older Notes leave no way to tell. */
  forget(history: VmHistory) {
    this.untold.add(history);
  }

  knows({ lock, locked }: Run, history: VmHistory, thing: object, key: string, name?: string) {
    const vm = locked?.resources.get(key);
    if (!vm || (name !== undefined && !vm.devices.some((device) => device.name === name))) return false;
    const tokens = this.held.get(lock);
    return (
      !tokens || this.untold.has(history) || Boolean(this.worn.get(thing)?.has(tokens.get(lineOf(key, name))))
    );
  }
}

import type { SurveyedGuest } from "../../lib/simulator";
import { declaredDisk, declaredVm, type Run } from "./run";
import { isAttached, recordOf, type World } from "./world";

export interface DiskHistory {
  /** Unset for what came with the template. */
  name?: string;
  id?: string;
  isProtected?: boolean;
  /** One that was never attached is blank. */
  wasAttached?: boolean;
  /** Of a boot disk: the guest's agent has answered from it. */
  hasAnswered?: boolean;
}

export class VmHistory {
  owner?: string;
  key: string;
  isProtected = false;
  /** Each fleet that it was declared in, and `undefined` for none. Empty if its declaration was never seen. */
  readonly fleets = new Set<string | undefined>();
  /** By mark. A volume that is not here was never the stack's. */
  readonly disks = new Map<string, DiskHistory>();
  /** The disk ids that have stood for some data. They do not come to stand for other data by a volume's name. */
  readonly boundIds = new Set<string>();
  recordText?: string;
}

/** An apply that is under way, with the world that it began in. */
export interface Apply extends Run {
  readonly before: World;
  readonly oldMarks: ReadonlySet<string>;
}

/**
 * Whose each VM and volume is, and what protects it. A record is believed when it first names a thing, and when a
 * person has edited it. What an apply does to a record counts only as far as its stack asked for that.
 */
export class Ledger {
  private readonly histories = new WeakMap<object, VmHistory>();

  of(guest?: SurveyedGuest) {
    return guest && this.histories.get(guest.identity);
  }

  /** Whatever has changed since the last call was done by `applies` or, without any, by hand. */
  update(world: World, applies: readonly Apply[]) {
    for (const guest of world.guests) {
      const record = recordOf(guest);
      if (!record) continue;
      const history = this.of(guest) ?? new VmHistory();
      this.histories.set(guest.identity, history);
      const apply = applies.find(({ spec }) => (spec?.owner ?? record.owner) === record.owner);
      const isBelieved = record.text !== history.recordText && !apply?.spec;
      const scene = { world, guest, record, history, apply, isBelieved };
      noteOwner(scene);
      noteInherited(scene);
      noteNames(scene);
      noteProtection(scene);
      history.recordText = record.text;
    }
  }

  /** A VM that an apply has finished is protected as its stack says, whatever its record does. */
  noteFinished(apply: Apply, guest: SurveyedGuest | undefined) {
    const history = this.of(guest);
    const vm = history && declaredVm(apply, history.key);
    if (!vm) return;
    if (vm.preventDestroy) history.isProtected = true;
    for (const disk of history.disks.values())
      if (declaredDisk(vm, disk.name)?.preventDestroy) disk.isProtected = true;
  }
}

const isNewIn = (apply: Apply | undefined, { mark }) => apply !== undefined && !apply.oldMarks.has(mark);

function noteOwner({ guest, record, history, apply, isBelieved }) {
  const vm = apply && declaredVm(apply, record.key);
  history.key = record.key;
  if (vm) history.fleets.add(vm.fleet);
  if (history.owner === record.owner) return;
  const isMade = apply && apply.before.guest(guest.vmid)?.identity !== guest.identity;
  const isAdopted = vm?.adopt && (history.owner === undefined || apply.options.allow.includes("takeover"));
  if (isBelieved || isMade || isAdopted) history.owner = record.owner;
}

function noteInherited({ world, guest, record, history, apply }) {
  const listed = history.recordText ? [] : (record.inherited ?? []).map(([, volid]) => volid);
  for (const { volume } of world.holdings(guest)) {
    const isCopied = volume.origin !== undefined && (isNewIn(apply, volume) || record.creatingOn);
    if ((isCopied || listed.includes(volume.volid)) && !history.disks.has(volume.mark))
      history.disks.set(volume.mark, {});
  }
  const replaced = !history.recordText && world.volume(guest.node, record.replaced?.volume);
  if (replaced) history.disks.set(replaced.mark, { name: "boot", wasAttached: true });
}

function noteNames({ world, guest, record, history, apply, isBelieved }) {
  const vm = apply && declaredVm(apply, record.key);
  const attached = world.holdings(guest).filter(isAttached);
  for (const entry of record.disks) {
    for (const disk of history.disks.values()) {
      const isRenamed = isBelieved || declaredDisk(vm, disk.name)?.name === entry.name;
      if (disk.id === entry.id && isRenamed) disk.name = entry.name;
    }
    const volume = world.volumeOfEntry(guest, entry);
    if (!volume) continue;
    const known = history.disks.get(volume.mark);
    const isFirstUse = !history.boundIds.has(entry.id);
    const isStamped = attached.some(({ serial }) => serial === entry.id);
    const isBoundByStack = declaredDisk(vm, entry.name)?.bindTo === volume.volid;
    const mayBind = known?.name
      ? isFirstUse && (known.name === entry.name || vm?.adopt || (apply && !apply.spec))
      : isFirstUse || (isStamped && (known || !apply)) || isNewIn(apply, volume);
    if (!mayBind && !isBoundByStack) continue;
    history.disks.set(volume.mark, Object.assign(known ?? {}, { name: entry.name, id: entry.id }));
    history.boundIds.add(entry.id);
  }
  for (const { volume } of attached) {
    const disk = history.disks.get(volume.mark);
    if (!disk) continue;
    disk.wasAttached = true;
    disk.hasAnswered ||= guest.agentAnswers;
  }
}

function noteProtection({ record, history, apply, isBelieved }) {
  const vm = apply?.options.mode === "apply" ? declaredVm(apply, record.key) : undefined;
  const next = (isProtected, isRecorded, stated) =>
    Boolean(isRecorded || (isProtected && !isBelieved && stated !== false));
  history.isProtected = next(history.isProtected, record.preventDestroy, vm?.preventDestroy);
  for (const disk of history.disks.values()) {
    const isRecorded = record.disks.some(({ id, preventDestroy }) => id === disk.id && preventDestroy);
    disk.isProtected = next(disk.isProtected, isRecorded, declaredDisk(vm, disk.name)?.preventDestroy);
  }
}

import type { LockedDevice, LockedResource } from "../../slots/lock";
import type { DeclaredDevice } from "./declared";
import type { VmSpec } from "./spec";

/*
 * Synth works a VM's name out from its key, and a disk's path from its id. The lock marks where that would be
 * wrong, since the prop that made it so may be dropped. Synth marks what may be so, and a run what it finds.
 */

/** What a run has found. */
export interface Findings {
  readonly name: string;
  /** The names of the disks that do not carry our id. */
  readonly unstamped: readonly string[];
  /** The slots of the disks that came with the template. */
  readonly inherited: readonly string[];
}

export const mayHaveOwnName = ({ name, defaultName, adopt, formerly }: VmSpec): boolean =>
  name === undefined ? adopt === true || formerly !== undefined : name !== defaultName;

/** Whether the name may stand for a disk that a guest has known by another path. */
export function mayBeUnstamped(spec: VmSpec, device: DeclaredDevice, locked?: LockedResource): boolean {
  const { disk, pin } = device;
  if (spec.isContainer) return false;
  if (spec.adopt || disk?.bindTo !== undefined) return true;
  return pin !== undefined && (locked?.inherited?.includes(pin) ?? false);
}

/** While the stack itself tells, an entry of version 1 gets no mark, which would raise the lock's version. */
export function withMarks(
  next: LockedResource,
  earlier: LockedResource | undefined,
  { spec, declared, found }: { spec: VmSpec; declared: readonly DeclaredDevice[]; found?: Findings },
): LockedResource {
  const marked = (entry: LockedDevice): LockedDevice => {
    const device = declared.find(({ disk }) => entry.kind === "disk" && disk?.name === entry.name);
    if (!device) return entry;
    const mark = mayBeUnstamped(spec, device, found ? undefined : earlier)
      ? entry.unstamped || entry.incarnations !== undefined
      : (found?.unstamped.includes(entry.name) ?? entry.unstamped);
    return { ...entry, unstamped: mark || undefined };
  };
  const isNamedOtherwise = found && spec.name === undefined && found.name !== spec.defaultName;
  const ownName = mayHaveOwnName(spec)
    ? earlier?.ownName || next.incarnations !== undefined
    : (isNamedOtherwise ?? earlier?.ownName);
  const inherited = found?.inherited ?? earlier?.inherited;
  return {
    ...next,
    ownName: ownName || undefined,
    inherited: inherited?.length ? inherited : undefined,
    devices: next.devices.map(marked),
  };
}

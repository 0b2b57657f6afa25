import type { Diagnostic, Finding } from "../spec/diagnostic";

/* What the engine needs to know of anything that a driver has seen. */

/** The part of every record that says whose the thing is. */
export interface Stamp {
  readonly project: string;
  readonly owner: string;
  readonly key: string;
  /** The thing's own id. A copy made by hand shows another one here. */
  readonly id: string;
  readonly incarnation?: string;
}

export interface Observed {
  readonly id: string;
  /** Where ids are given out again: what tells it from the next one at its id. */
  readonly uuid?: string;
  readonly name: string;
  readonly node?: string;
  /** As stored, whoever owns it. */
  readonly record?: Stamp;
  /** It is listed under this owner, so it was ours once even if it has no record now. */
  readonly indexed?: boolean;
  /** Why no work may be done on it: a damaged or newer record, or a state that is unsafe to edit. */
  readonly damage?: Finding;
  /** What a write must carry, to show that nothing has changed since the read. */
  readonly version: string;
}

export type Owned<Live extends Observed = Observed> = Live & { readonly record: NonNullable<Live["record"]> };

/** A copy made by hand carries the record of its source, and is not ours. */
export function isOwnedBy<Live extends Observed>(live: Live, owner: string): live is Owned<Live> {
  return live.record?.owner === owner && live.record.id === live.id;
}

/** It exists but could not be read, which is never the same as gone. */
export interface Unreadable {
  readonly id: string;
  readonly node?: string;
  readonly reason: string;
  /** It is listed under this owner, or nothing rules that out. */
  readonly mayBeOurs: boolean;
}

export interface Inventory<Live extends Observed = Observed> {
  /** All of this owner's, and every other that has a declared name or id. More do no harm. */
  readonly found: readonly Live[];
  readonly unreadable: readonly Unreadable[];
  readonly diagnostics: readonly Diagnostic[];
}

/** A volume or file as one node sees it. Two nodes may each have their own under one name. */
export interface Located {
  readonly volume: string;
  readonly node: string;
}

export const labelOf = ({ volume, node }: Located): string => `${volume} on ${node}`;

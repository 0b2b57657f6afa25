import type { Referent } from "../../engine/gate/erasure";
import type { DiskSpec } from "../guest/spec";

/** What a VM needs to know of a `Volume` that it names. */
export interface Lending {
  readonly volume: string;
  readonly wantedBytes?: number;
  /** The one node that can reach it. */
  readonly onlyOn?: string;
  readonly lent: DiskSpec["lent"];
}

export function lendingOf(_referent: Referent | undefined): Lending | undefined {
  return undefined;
}

/** A volume that nothing is known to refer to. */
export interface Orphan {
  readonly volume: string;
  /** Unset on shared storage. */
  readonly node?: string;
  readonly sizeBytes?: number;
  /** Why it may be in use all the same. */
  readonly doubt?: string;
}

export interface OrphanSearch {
  readonly orphans: readonly Orphan[];
  /** What could not be looked at, each as a sentence. */
  readonly gaps: readonly string[];
}

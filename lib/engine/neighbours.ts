import type { ClusterIdentity } from "./approval";

/** One of the declared clusters of a run. Several may lead to the same real one, and then share its ids. */
export interface Neighbour {
  identify(): Promise<ClusterIdentity>;
  /** Those that it states, or has planned for something new. */
  heldIds(): readonly string[];
}

/** Two endpoints may be nodes of one cluster. A mark that is only a node's name, with no fingerprint, proves nothing. */
export const isSameCluster = (a: ClusterIdentity, b: ClusterIdentity): boolean =>
  a.endpoint === b.endpoint || a.marks.some((mark) => /\s\S/.test(mark) && b.marks.includes(mark));

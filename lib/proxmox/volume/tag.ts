import type { Guest } from "../cluster/catalog";
import { indexTag } from "../vm/codec/settings";

/* A holder's tag shows in the cluster's listing even while its node is down, which its name does not. */

const SUFFIX = "+volume";

/** No owner's own tag has a "+", so the VM kind never takes a holder for one of its own. */
const holderTag = (owner: string): string => indexTag(owner) + SUFFIX;

export const hasHolderTag = ({ tags }: Guest, owner: string): boolean => tags.includes(holderTag(owner));

/** With this owner's in place of any other's. */
export const withHolderTag = ({ tags }: Guest, owner: string): string =>
  [...tags.filter((tag) => !tag.endsWith(SUFFIX)), holderTag(owner)].join(";");

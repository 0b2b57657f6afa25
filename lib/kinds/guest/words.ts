import type { KindName } from "../../spec/codes";
import type { Finding } from "../../spec/diagnostic";

/* The planner serves VMs and containers alike. This is what each is called. */

/** A spec, an observed guest or a platform's rules. */
export interface Sort {
  readonly isContainer?: boolean;
}

export const kindOf = ({ isContainer }: Sort): KindName => (isContainer ? "container" : "vm");

export const nounOf = ({ isContainer }: Sort): string => (isContainer ? "container" : "VM");

export const isGuestKind = (kind: string): boolean => kind === "vm" || kind === "container";

const CONTAINER_PROPS: Readonly<Record<string, string>> = { bootDisk: "rootDisk", disks: "mounts" };

/** The planner names props as a VM has them. */
export function inOwnProps<Item extends Finding>(finding: Item, { isContainer }: Sort): Item {
  if (!isContainer || finding.prop === undefined) return finding;
  return { ...finding, prop: finding.prop.replace(/^\w+/, (first) => CONTAINER_PROPS[first] ?? first) };
}

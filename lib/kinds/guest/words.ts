import { deviceLabel, type DeviceName } from "../../slots/bus";
import type { KindName } from "../../spec/codes";
import type { Finding } from "../../spec/diagnostic";

/* The planner serves VMs and containers alike. This is what each is called. */

/** A spec, an observed guest or a platform's rules. */
export interface Sort {
  readonly isContainer?: boolean;
}

export const kindOf = ({ isContainer }: Sort): KindName => (isContainer ? "container" : "vm");

export const nounOf = ({ isContainer }: Sort): string => (isContainer ? "container" : "VM");

export const diskNounOf = ({ isContainer }: Sort): string => (isContainer ? "mount" : "disk");

export const bootNounOf = ({ isContainer }: Sort): string => (isContainer ? "root disk" : "boot disk");

/** Such as `NIC "lan"`, or on a container `mount "data"`. */
export const labelOn = (sort: Sort, device: DeviceName): string =>
  device.kind === "disk" ? `${diskNounOf(sort)} "${device.name}"` : deviceLabel(device);

export const isGuestKind = (kind: string): boolean => kind === "vm" || kind === "container";

const CONTAINER_PROPS: Readonly<Record<string, string>> = { bootDisk: "rootDisk", disks: "mounts" };

/** The planner names props as a VM has them. */
export function inOwnProps<Item extends Finding>(finding: Item, { isContainer }: Sort): Item {
  // An unknown prop is named as the user wrote it.
  if (!isContainer || finding.prop === undefined || finding.code === "prop-unknown") return finding;
  return { ...finding, prop: finding.prop.replace(/^\w+/, (first) => CONTAINER_PROPS[first] ?? first) };
}

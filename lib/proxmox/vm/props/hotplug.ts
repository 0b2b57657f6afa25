import type { ObservedVm } from "../../../kinds/guest/observed";
import { toList } from "../../codec/property-string";

export function hotplugFlags(hotplug: string | undefined): string[] {
  return hotplug === undefined || hotplug === "1" ? ["network", "disk", "usb"] : toList(hotplug);
}

export const isSameHotplug = (a: string, b: string): boolean =>
  hotplugFlags(a).toSorted().join() === hotplugFlags(b).toSorted().join();

/** By what the VM runs with, and not by what is staged. */
export const hotplugs = (vm: ObservedVm, flag: string | undefined): boolean =>
  flag !== undefined && hotplugFlags(vm.traits.hotplug).includes(flag);

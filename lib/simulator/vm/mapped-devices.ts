import { entriesOn } from "../hardware/mappings";
import type { Cluster } from "../model/cluster";
import type { Config } from "../model/state";
import { readProperties } from "../schema/property-string";
import { HOSTPCI, USB } from "../schema/vm-options";
import { entriesOf } from "./config";

/** A use of a PCI or USB mapping, under the config key `key`. */
export interface MappedDevice {
  readonly kind: "pci" | "usb";
  readonly id: string;
  readonly key: string;
}

const FAMILIES = [
  ["hostpci", "pci", HOSTPCI],
  ["usb", "usb", USB],
] as const;

export function mappedDevicesOf(config: Config): MappedDevice[] {
  return FAMILIES.flatMap(([family, kind, shape]) =>
    entriesOf(config, family).flatMap(([key, value]) => {
      const id = readProperties(shape, value).mapping;
      return id ? [{ key, kind, id }] : [];
    }),
  );
}

export function isMappedOn(cluster: Cluster, node: string, device: MappedDevice): boolean {
  return entriesOn(cluster.mappings.find(device.kind, device.id), node).length > 0;
}

/** The keys of devices that are the host's own, and not mapped. */
export function localDevicesOf(config: Config): string[] {
  const mapped = new Set(mappedDevicesOf(config).map(({ key }) => key));
  return Object.entries(config)
    .filter(([key]) => /^(hostpci|usb|serial|parallel)\d+$/.test(key) && !mapped.has(key))
    .filter(([, value]) => !/^(socket|(host=)?spice)/i.test(value))
    .map(([key]) => key);
}

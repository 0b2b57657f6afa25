import { fail } from "../errors";
import type { ClusterNode } from "../model/state";
import type { Properties } from "../schema/property-string";
import { hardwareOf } from "./devices";
import type { Hardware, Mapping } from "./state";

/** Each property that the device has must be in the entry, spelled alike, and the entry may have no other. */
function checkPci({ pci }: Hardware, mapping: Mapping, entry: Properties): void {
  for (const [index, given] of (entry.path ?? "").split(";").entries()) {
    const path = given.includes(".") ? given : `${given}.0`;
    const device = pci.find((candidate) => candidate.path === path) ?? fail(`pci device '${path}' not found`);
    const comparisons = [
      ["id", device.id, entry.id],
      ...(index === 0 ? [["iommugroup", device.iommuGroup?.toString(), entry.iommugroup]] : []),
      ["mdev", device.mdev ? "1" : "0", mapping.options.mdev ?? "0"],
      ["subsystem-id", device.subsystemId, entry["subsystem-id"]],
    ];
    for (const [name, real, stated] of comparisons) {
      if (real === stated) continue;
      if (stated === undefined) fail(`missing expected property '${name}' for device '${path}'`);
      if (real === undefined) fail(`unexpected property '${name}' configured for device '${path}'`);
      fail(`'${name}' does not match for '${mapping.id}' (${real} != ${stated})`);
    }
  }
}

function checkUsb({ usb }: Hardware, mapping: Mapping, { id, path }: Properties): void {
  const device =
    usb.find((candidate) => (path ? candidate.path === path : candidate.id === id)) ??
    fail(`usb device '${path ?? id}' not found`);
  if (device.id !== id) fail(`'id' does not match for '${mapping.id}' (${device.id} != ${id})`);
}

function checkDirectory({ directories }: Hardware, _: Mapping, { path = "" }: Properties): void {
  if (!directories.includes(path.replace(/\/+$/, ""))) fail(`Path ${path} does not exist`);
}

const CHECKS = { pci: checkPci, usb: checkUsb, dir: checkDirectory };

/** Fails unless the node has what one entry of a mapping describes. */
export function checkEntry(node: ClusterNode, mapping: Mapping, entry: Properties): void {
  CHECKS[mapping.kind](hardwareOf(node), mapping, entry);
}

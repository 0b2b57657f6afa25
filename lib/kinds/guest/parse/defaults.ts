import { isObject, valueAt } from "../../../spec/declaration";
import type { Defaults, ParsedVmProps } from "./vm-schema";

const MERGED = ["bootDisk", "cloudInit", "dns"];

/** They say how slotwise behaves, and change nothing on a VM, so an adopted VM takes them too. */
const BEHAVIOUR = ["restart", "waitFor", "foreignSlots", "preventDestroy", "hooks", "whenRemoved"] as const;

/** A VM's props, with those of the cluster's defaults that count as stated on it. */
export function withDefaults(own: ParsedVmProps, defaults: Defaults, platform: string): ParsedVmProps {
  if (own.adopt ?? defaults.adopt) {
    const stated = BEHAVIOUR.filter((key) => key in defaults).map((key) => [key, defaults[key]] as const);
    return { ...Object.fromEntries(stated), ...own, adopt: true };
  }

  const { storage: _storage, network: _network, node: _node, ...shared } = defaults;
  if ("template" in own) delete shared.image;
  if ("image" in own) delete shared.template;
  if (!("template" in own || "template" in shared)) delete shared.clone;

  const merged = { ...shared, ...own };
  for (const key of [...MERGED, platform]) {
    const [below, above] = [valueAt(shared, [key]), valueAt(own, [key])];
    if (isObject(below) && isObject(above)) Object.assign(merged, { [key]: { ...below, ...above } });
  }
  return merged;
}

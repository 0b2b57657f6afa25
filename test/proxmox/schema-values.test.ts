import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { valueProblems } from "../../lib/proxmox/vm/check/values";
import { flattenSetting } from "../../lib/proxmox/vm/codec/settings";
import { API_SCHEMA } from "../support/api-schema";
import { sharedPath, skipWithoutShared } from "../support/shared";

/** Parameters of the call, devices, and what is no option of a device. */
const NOT_VALUES =
  /^(?:cdrom|delete|digest|force|lock|node|revert|skiplock|vmid|(?:unused|efidisk|tpmstate|usb).*|file|volume|size|media|import-from)$/;

/** Each word of an enum, and a number's limits. */
function samplesOf({ type, enum: words, minimum, maximum }): string[] {
  if (words) return words;
  if (type === "boolean") return ["0", "1"];
  return type === "string" ? [] : [minimum ?? 1, maximum ?? minimum ?? 1].map(String);
}

const optionsOf = (format) =>
  Object.entries(format).flatMap(([key, option]) =>
    option.alias || NOT_VALUES.test(key) ? [] : samplesOf(option).map((value) => [key, value]),
  );

test("no value that Proxmox's schema allows is refused at plan", (context) => {
  skipWithoutShared(context, API_SCHEMA);
  const schema = JSON.parse(readFileSync(sharedPath(API_SCHEMA), "utf8"));
  const { properties } = (schema.paths ?? schema)["/nodes/{node}/qemu/{vmid}/config"].PUT.parameters;
  const steps = Object.entries(properties).flatMap(([name, property]) => {
    if (NOT_VALUES.test(name)) return [];
    const options = typeof property.format === "object" ? optionsOf(property.format) : undefined;
    const kind = /^(?:scsi|sata|ide|virtio)\[/.test(name) ? "disk" : name === "net[n]" && "nic";
    if (kind)
      return options.map(([key, after]) => ({ type: "update-device", kind, changes: [{ key, after }] }));
    return (options?.map((pair) => pair.join("=")) ?? samplesOf(property))
      .flatMap((text) => flattenSetting(name.replace("[n]", "0"), text))
      .map(([key, after]) => ({ type: "set", key, after }));
  });
  expect(steps.length).toBeGreaterThan(400);
  expect(valueProblems({ plan: { steps } }).filter(Boolean)).toEqual([]);
});

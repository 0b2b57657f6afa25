import * as z from "zod";
import type { Values } from "../../kinds/guest/record";
import { settingsKind } from "../../kinds/settings/kind";
import type { SettingsRules, WantedField } from "../../kinds/settings/model";
import { error, type Finding } from "../../spec/diagnostic";
import {
  deferrable,
  integer,
  matching,
  Mistake,
  optional,
  props,
  type Reader,
  refined,
  type Schema,
  textual,
} from "../../spec/props/schema";
import { flag } from "../../spec/props/values";
import { parseProperties, printProperties } from "../codec/property-string";
import {
  description,
  nameOfKey,
  newNameProblems,
  nodeName,
  sectionName,
  shownAsFlag,
  shownAsProp,
  statedFields,
} from "../sections/props";
import { type Bus, entriesOf, linesOf, meets } from "./entries";

export const NOUNS = { pci: "PCI mapping", usb: "USB mapping" } as const;

export const mappingName = (name: string | undefined, key: string): string =>
  name ?? nameOfKey(key, "mapping");

const lowered =
  (read: Reader<string>): Reader<string> =>
  (value) =>
    read(typeof value === "string" ? value.toLowerCase() : value);

const deviceId = textual(
  lowered(matching(/^[\da-f]{4}:[\da-f]{4}$/, 'a vendor and device id, such as "10de:2204"')),
);

const ADDRESS = String.raw`(?:[\da-f]{4,}:)?[\da-f]{2}:[\da-f]{2}(?:\.[\da-f])?`;

/** `lspci` leaves out the domain, which Proxmox insists on. */
const pciPath = textual((value) => {
  const pattern = new RegExp(`^${ADDRESS}(?:;${ADDRESS})*$`);
  const path = lowered(matching(pattern, 'a PCI address, such as "0000:01:00"'))(value);
  return path instanceof Mistake ? path : path.replace(/(^|;)(?=\w\w:\w\w(?:[.;]|$))/g, "$10000:");
});

function entry(values: Readonly<Record<string, string | number | undefined>>): Values {
  return Object.fromEntries(
    Object.entries(values).flatMap(([key, value]) => (value === undefined ? [] : [[key, String(value)]])),
  );
}

function pciDevice(): Schema<Values> {
  const known = optional({
    id: deviceId,
    subsystemId: deviceId,
    iommuGroup: deferrable(integer(0, 1_000_000)),
  });
  return props({ node: nodeName, path: pciPath, ...known }).transform(
    ({ node, path, id, subsystemId, iommuGroup }) =>
      entry({ node, path, id, "subsystem-id": subsystemId, iommugroup: iommuGroup }),
  );
}

function usbDevice(): Schema<Values> {
  const path = textual(matching(/^\d+-\d+(?:\.\d+)*$/, 'a USB port, such as "1-2"'));
  const summary = "A USB device is known by its `id`, or by the `path` of its port.";
  return refined(props({ node: nodeName, ...optional({ id: deviceId, path }) }), (device) =>
    "id" in device || "path" in device
      ? entry({ node: device.node, path: device.path, id: device.id })
      : new Mistake({ code: "device-invalid", summary, fix: "State one of them." }),
  );
}

export interface MappingProps {
  readonly name?: string;
  /** In Proxmox's words. */
  readonly devices: readonly Values[];
  readonly description?: string;
  readonly mdev?: boolean;
  readonly liveMigration?: boolean;
}

/** What tells one device from another. The rest of an entry is read from its node. */
function showDevices(text: string): string {
  const devices = text.split(/\n| and (?=\S+=)/).map((line) => parseProperties(line));
  return devices
    .map(({ node, path, id }) => `${[path, id].filter(Boolean).join(" ")} on ${node}`)
    .join(" and ");
}

const IN_PROPS = new Map([
  ["map", shownAsProp("devices", showDevices)],
  ["mdev", shownAsFlag("mdev")],
  ["live-migration-capable", shownAsFlag("liveMigration")],
]);

function rulesFor(bus: Bus): Omit<SettingsRules<z.ZodRawShape, MappingProps>, "shape"> {
  return {
    name: `${bus}-mapping`,
    noun: NOUNS[bus],
    usedBy: ["vm"],
    idOf: ({ name }, key) => mappingName(name, key),
    wanted: ({ spec: { props: stated } }) => {
      const lines = stated.devices.map((device) => printProperties(device));
      return new Map<string, WantedField>([
        ["map", { prop: "devices", value: lines.join("\n"), words: lines.join(" and ") }],
        ...statedFields([
          ["mdev", "mdev", stated.mdev],
          ["live-migration-capable", "liveMigration", stated.liveMigration],
          ["description", "description", stated.description],
        ]),
      ]);
    },
    isSame: (field, wanted, actual) => {
      if (field !== "map") return field !== "description" && wanted === "0" && actual === undefined;
      const [stated, lines] = [entriesOf(wanted), linesOf(actual)];
      return (
        stated.length === lines.length && stated.every((each) => lines.some((line) => meets(line, each)))
      );
    },
    validate: ({ path, props: { devices } }) =>
      deviceProblems(bus, devices).map((each) => error({ ...each, path, prop: "devices" })),
    inProps: (field) => IN_PROPS.get(field),
    review: newNameProblems,
  };
}

function deviceProblems(bus: Bus, devices: readonly Values[]): Finding[] {
  if (devices.length === 0)
    return [
      {
        code: "device-invalid",
        summary: "A mapping needs a device.",
        fix: "State one for each node that has it.",
      },
    ];
  const placeOf = ({ node, path }: Values): string => (bus === "usb" ? `${node}` : `${path} on ${node}`);
  const twice = devices.map(placeOf).find((place, index, all) => all.indexOf(place) < index);
  if (twice === undefined) return [];
  const summary =
    bus === "usb"
      ? `A USB mapping has one device on each node, and this has two on ${twice}.`
      : `${twice} is listed twice.`;
  return [{ code: "device-invalid", summary, fix: "Remove one of them." }];
}

export const pciMappingKind = settingsKind({
  ...rulesFor("pci"),
  shape: () => ({
    devices: z.array(pciDevice()),
    ...optional({ name: sectionName, description, mdev: flag, liveMigration: flag }),
  }),
});

export const usbMappingKind = settingsKind({
  ...rulesFor("usb"),
  shape: () => ({ devices: z.array(usbDevice()), ...optional({ name: sectionName, description }) }),
});

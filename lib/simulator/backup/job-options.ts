import { complaintOf, fail, reject } from "../errors";
import type { Config } from "../model/state";
import { each, mapValues } from "../records";
import {
  defaultKey,
  flag,
  formatted,
  integer,
  listOf,
  oneOf,
  text,
  textUpTo,
  words,
  type Field,
  type Shape,
} from "../schema/field";
import * as formats from "../schema/formats";
import { propertyString, readProperties, type Properties } from "../schema/property-string";
import { parseCalendarEvent } from "./calendar-event";

export const schedule: Field = {
  ...formatted((value) => {
    const complaint = complaintOf(() => parseCalendarEvent(value));
    if (complaint) fail(`invalid calendar event '${value}' - ${complaint}\n`);
  }),
  maxLength: 128,
};

const KEEP_COUNTS = words("last hourly daily weekly monthly yearly").map((period) => `keep-${period}`);
const RETENTION: Shape = { ...each(KEEP_COUNTS, integer(0)), "keep-all": flag };
const PERFORMANCE: Shape = { "max-workers": integer(1, 256), "pbs-entries-max": integer(1) };
export const FLEECING: Shape = { enabled: defaultKey(flag), storage: formats.storageId };

const prunes = (retention: Properties): boolean => KEEP_COUNTS.some((key) => Number(retention[key]) > 0);

/** What a job shares with a single backup. An update can delete any of them. */
export const BACKUP_OPTIONS: Shape = {
  ...each(words("all quiet remove stdexcludes stop"), flag),
  ...each(words("bwlimit lockwait stopwait"), integer(0)),
  ...each(words("pigz zstd"), integer()),
  ...each(words("dumpdir tmpdir script pool"), text),
  ...each(words("vmid exclude"), listOf(formats.vmid)),
  node: formats.nodeName,
  storage: formats.storageId,
  mode: oneOf("snapshot suspend stop"),
  compress: oneOf("0 1 gzip lzo zstd"),
  ionice: integer(0, 8),
  mailnotification: oneOf("always failure"),
  mailto: listOf(
    formats.pattern(
      /^[\w+~-]+(\.[\w+~-]+)*(@[a-z\d-]+(\.[a-z\d-]+)*)?$/i,
      () => "value does not look like a valid email address or user name",
    ),
  ),
  "notification-mode": oneOf("auto legacy-sendmail notification-system"),
  "pbs-change-detection-mode": oneOf("legacy data metadata"),
  "notes-template": { ...textUpTo(1024), requires: "storage" },
  protected: { ...flag, requires: "storage" },
  performance: propertyString(PERFORMANCE),
  fleecing: propertyString(FLEECING, ({ enabled, storage }) => {
    if (enabled === "1" && !storage) fail("'storage' parameter is required when 'enabled' is set");
  }),
  "prune-backups": propertyString(RETENTION, (retention) => {
    if (retention["keep-all"] === "1" && prunes(retention))
      fail("keep-all cannot be set together with other options.");
  }),
};

export const JOB_OPTIONS: Shape = {
  ...BACKUP_OPTIONS,
  schedule,
  enabled: flag,
  "repeat-missed": flag,
  comment: textUpTo(512),
};

function retentionOf(value: string): object {
  const retention = readProperties(RETENTION, value);
  return prunes(retention) ? { ...retention, "keep-all": undefined } : { "keep-all": 1 };
}

/** The options that are sent as strings and read as objects. In those only a flag is a number. */
export function objectOptionsOf({ performance, fleecing, "prune-backups": retention }: Config): object {
  return {
    performance: performance && readProperties(PERFORMANCE, performance),
    fleecing:
      fleecing &&
      mapValues(readProperties(FLEECING, fleecing), (value, key) =>
        key === "enabled" ? Number(value) : value,
      ),
    "prune-backups": retention && retentionOf(retention),
  };
}

function checkNotesTemplate(template: string): void {
  if (template.includes("\n")) reject("notes-template", "contains a line feed");
  const escapes = [...template.matchAll(/\\(.)/g)].filter(([, letter = ""]) => !"n\\".includes(letter));
  const variables = [...template.matchAll(/\{\{([^\s{}]+)\}\}/g)].filter(
    ([, name = ""]) => !["cluster", "guestname", "node", "vmid"].includes(name),
  );
  const unknown = [
    ...escapes.map(({ 0: escape, index }) => `escape sequence '${escape}' at char ${index}`),
    ...variables.map(({ 1: name, index }) => `variable '${name}' at char ${index + 4}`),
  ];
  if (unknown.length > 0) reject("notes-template", `found unknown: ${unknown.join(", ")}`);
}

/** Refuses options that contradict each other. A list of exceptions implies `all`, which this adds. */
export function reconciled(options: Config): Config {
  const rival = ["all", "exclude", "pool"].find((key) => options[key] && options[key] !== "0");
  if (rival && options.vmid) reject(rival, "option conflicts with option 'vmid'");
  checkNotesTemplate(options["notes-template"] ?? "");
  return options.exclude !== undefined && !options.pool ? { ...options, all: "1" } : options;
}

export function assertSelectsGuests({ all, stop, pool, vmid }: Config): void {
  if (all !== "1" && stop !== "1" && !pool && !vmid) reject("vmid", "property is missing");
}

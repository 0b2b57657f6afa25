import * as z from "zod";
import type { SettingsSpec } from "../../kinds/settings/model";
import type { ResourceSpec } from "../../spec/cluster";
import type { Reference } from "../../spec/declaration";
import {
  choose,
  deferrable,
  fixed,
  integer,
  matching,
  Mistake,
  notA,
  oneOf,
  oneOrMore,
  optional,
  props,
  refined,
  type Schema,
  textual,
  trueOrFalse,
} from "../../spec/props/schema";
import { flag, vmid } from "../../spec/props/values";
import { referenceTo } from "../../spec/references";
import { description, nodeName, sectionName } from "../sections/props";

export const PERIODS = ["last", "hourly", "daily", "weekly", "monthly", "yearly"] as const;
export const KEEP_ALL = "keep-all=1";

const NOTE_VARIABLES = ["cluster", "guestname", "node", "vmid"];
const LONGEST_NOTES = 1024;

const guest = fixed<Reference | number>((value) =>
  typeof value === "number"
    ? vmid(value)
    : referenceTo("a guest or fleet of this cluster, or a vmid", "vm", "container")(value),
);

const storageName = textual(matching(/^[a-z][\w.-]*[a-z\d]$/i, "the name of a storage"));

const KEEPS_NOTHING = new Mistake({
  code: "prop-invalid",
  summary: "No count is above 0, which Proxmox takes to mean that every backup is kept.",
  fix: 'State a count such as { daily: 7 }, or "all" if that is meant.',
});

function retentionOf(counts: Readonly<Record<string, number | undefined>>): string | Mistake {
  // A count that is a token has its key, and no value yet.
  if (Object.values(counts).every((count) => count === 0)) return KEEPS_NOTHING;
  const kept = PERIODS.flatMap((period) => (counts[period] ? `keep-${period}=${counts[period]}` : []));
  return kept.toSorted().join() || KEEP_ALL;
}

function retention(): Schema<string | undefined> {
  const count = deferrable(integer(0, 1_000_000));
  const counts = props(optional(Object.fromEntries(PERIODS.map((period) => [period, count]))));
  const all = deferrable((value) =>
    value === "all" ? KEEP_ALL : notA('"all", or counts such as { daily: 7 }', value),
  );
  return choose((value) => (typeof value === "string" ? all : refined(counts, retentionOf)));
}

/** Proxmox reads backslashes in it as escapes, and takes no line break as it is. */
export const escapeNotes = (text: string): string =>
  text.trim().replaceAll("\\", "\\\\").replaceAll("\n", "\\n");

const notes = textual((value) => {
  if (typeof value !== "string" || !/\S/.test(value) || /[^\P{Cc}\n]/u.test(value))
    return notA("text for the notes", value);
  if (escapeNotes(value).length > LONGEST_NOTES) return notA(`at most ${LONGEST_NOTES} characters`, value);
  const unknown = [...value.matchAll(/\{\{([^\s{}]+)\}\}/g)].find(
    ([, name = ""]) => !NOTE_VARIABLES.includes(name),
  );
  if (!unknown) return value;
  const fix = `Use ${NOTE_VARIABLES.map((name) => `{{${name}}}`).join(", ")}.`;
  return new Mistake({ code: "prop-invalid", summary: `Proxmox cannot fill in ${unknown[0]}.`, fix });
});

const recipient = matching(
  /^[\w+~-]+(?:\.[\w+~-]+)*(?:@[a-z\d-]+(?:\.[a-z\d-]+)*)?$/i,
  "an email address or a user name",
);

export const JOB_SHAPE = {
  schedule: textual(
    matching(/^\S(?:\P{Cc}{0,126}\S)?$/u, "a schedule", 'Write one such as "02:30" or "sun 01:00".'),
  ),
  storage: storageName,
  ...optional({
    name: sectionName,
    guests: z.array(guest),
    pool: textual(matching(/^[\w.-]+(?:\/[\w.-]+){0,2}$/, "the name of a pool")),
    all: fixed(trueOrFalse),
    exclude: z.array(guest),
    node: nodeName,
    keep: retention(),
    mode: deferrable(oneOf("snapshot", "suspend", "stop")),
    compression: deferrable(oneOf("zstd", "gzip", "lzo", "none")),
    enabled: flag,
    repeatMissed: flag,
    notes,
    protectBackups: flag,
    bandwidthKiBPerSecond: deferrable(integer(0, 2 ** 31 - 1)),
    fleecingStorage: storageName,
    mailTo: oneOrMore(textual(recipient)),
    mailWhen: deferrable(oneOf("always", "failure")),
    description,
  }),
};

export type JobProps = z.output<z.ZodObject<typeof JOB_SHAPE>>;

export const isJobSpec = (spec: ResourceSpec): spec is SettingsSpec<JobProps> => spec.kind === "backup-job";

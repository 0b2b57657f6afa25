import type { Referent } from "../../engine/gate/erasure";
import { settingsKind } from "../../kinds/settings/kind";
import type {
  DeclaredIntent,
  ObservedSettings,
  SettingsSpec,
  SettingsStep,
  WantedField,
} from "../../kinds/settings/model";
import { printStamped } from "../../kinds/settings/stamp";
import { type Diagnostic, error, type Finding } from "../../spec/diagnostic";
import { parseProperties, printProperties, toList } from "../codec/property-string";
import { guestList } from "../sections/guests";
import { nameOfKey, newNameProblems, shownAsFlag, shownAsProp, statedFields } from "../sections/props";
import { coverageWarnings } from "./coverage";
import { escapeNotes, JOB_SHAPE, type JobProps, KEEP_ALL } from "./props";

const LONGEST_COMMENT = 512;
/** A run through Terraform adds one of this length as it writes. */
const ANY_REVISION = "00000000";
const LISTS = ["vmid", "exclude", "mailto"];
/** What Proxmox assumes of a field that is unset. */
const IMPLIED: Readonly<Record<string, string>> = {
  enabled: "1",
  all: "0",
  "repeat-missed": "0",
  protected: "0",
};

const IN_PROPS = new Map(
  Object.entries({
    vmid: shownAsProp("guests"),
    all: shownAsFlag("all"),
    enabled: shownAsFlag("enabled"),
    "prune-backups": shownAsProp("keep", (text) =>
      text === KEEP_ALL ? "all" : text.replace(/keep-(\w+)=(\d+)(,?)/g, "$1 $2$3 ").trim(),
    ),
    compress: shownAsProp("compression", (text) => (text === "0" ? "none" : text)),
    "repeat-missed": shownAsFlag("repeatMissed"),
    "notes-template": shownAsProp("notes"),
    protected: shownAsFlag("protectBackups"),
    bwlimit: shownAsProp("bandwidthKiBPerSecond"),
    fleecing: shownAsProp("fleecingStorage", (text) => parseProperties(text, "enabled").storage ?? text),
    mailto: shownAsProp("mailTo"),
    mailnotification: shownAsProp("mailWhen"),
    comment: shownAsProp("description"),
  }),
);

export const backupJobKind = settingsKind({
  name: "backup-job",
  noun: "backup job",
  watches: ["vm", "container"],
  shape: () => JOB_SHAPE,
  idOf: ({ name }, key) => name ?? nameOfKey(key, "job"),
  wanted,
  isSame,
  inProps: (field) => IN_PROPS.get(field),
  validate: (spec) => selectionProblems(spec).map((each) => error({ ...each, path: spec.path })),
  review: (intent, live, steps) => [
    ...newNameProblems(intent, live),
    ...commentProblems(intent, live, steps),
    ...coverageWarnings(intent, live),
  ],
});

function wanted({ spec: { props }, referents }: DeclaredIntent<JobProps>): Map<string, WantedField> {
  const { compression, notes, fleecingStorage, mailTo } = props;
  const listOf = (prop: "guests" | "exclude"): WantedField => {
    const named = (props[prop] ?? []).flatMap((each): Referent | number | [] =>
      typeof each === "number" ? each : (referents?.get(each.key) ?? []),
    );
    return { prop, ...guestList(named, (id) => id) };
  };
  const fleecing = fleecingStorage && printProperties({ enabled: "1", storage: fleecingStorage });
  return new Map([
    // A job chooses its guests in one way only, so the other ways go, whoever has set them.
    ["vmid", listOf("guests")],
    ["pool", { prop: "pool", value: props.pool }],
    ["all", { prop: "all", value: props.all ? "1" : undefined }],
    ["exclude", listOf("exclude")],
    ...statedFields([
      ["schedule", "schedule", props.schedule],
      ["storage", "storage", props.storage],
      // Proxmox cannot unset this one.
      ["enabled", "enabled", props.enabled ?? true],
      ["prune-backups", "keep", props.keep],
      ["node", "node", props.node],
      ["mode", "mode", props.mode],
      ["compress", "compression", compression === "none" ? "0" : compression],
      ["repeat-missed", "repeatMissed", props.repeatMissed],
      ["notes-template", "notes", notes && escapeNotes(notes)],
      ["protected", "protectBackups", props.protectBackups],
      ["bwlimit", "bandwidthKiBPerSecond", props.bandwidthKiBPerSecond],
      ["fleecing", "fleecingStorage", fleecing],
      ["mailto", "mailTo", mailTo?.join() || undefined],
      ["mailnotification", "mailWhen", props.mailWhen],
      ["comment", "description", props.description],
    ]),
  ]);
}

function isSame(field: string, a: string | undefined, b: string | undefined): boolean {
  const canonical = (text = IMPLIED[field]): string | undefined => {
    if (LISTS.includes(field)) return [...new Set(toList(text))].toSorted().join();
    if (field !== "prune-backups" || text === undefined) return text;
    const counts = Object.entries(parseProperties(text)).filter(([, count]) => count !== "0");
    return counts
      .map(([period, count]) => `${period}=${count}`)
      .toSorted()
      .join();
  };
  return canonical(a) === canonical(b);
}

function selectionProblems({ props }: SettingsSpec<JobProps>): Finding[] {
  const ways = [props.guests && "guests", "pool" in props && "pool", props.all && "all"].filter(Boolean);
  if (ways.length !== 1) {
    const summary =
      ways.length === 0 ? "It does not say which guests to back up." : `It states ${ways.join(" and ")}.`;
    const fix = "State exactly one of `guests`, `pool` and `all: true`.";
    return [{ code: ways.length === 0 ? "prop-missing" : "prop-invalid", prop: "guests", summary, fix }];
  }
  if (props.guests?.length === 0) {
    const summary = "Proxmox takes no job without a guest.";
    return [
      {
        code: "prop-invalid",
        prop: "guests",
        summary,
        fix: "Name one, or declare the job only while there is one.",
      },
    ];
  }
  if (!props.exclude || props.all) return [];
  const summary = "Only a job for all guests can leave some out.";
  return [{ code: "prop-invalid", prop: "exclude", summary, fix: "Remove it, or state `all: true`." }];
}

function commentProblems(
  intent: DeclaredIntent<JobProps>,
  live: ObservedSettings | undefined,
  steps: readonly SettingsStep[],
): Diagnostic[] {
  const [first] = steps;
  const record = first && "record" in first ? first.record : live?.record;
  const isDropped = steps.some((step) => step.type === "set" && step.key === "comment");
  const text = intent.spec.props.description ?? (isDropped ? undefined : live?.fields.comment) ?? "";
  const excess =
    first && record
      ? printStamped(text, { ...record, revision: ANY_REVISION }, live?.record).length - LONGEST_COMMENT
      : 0;
  if (excess <= 0) return [];
  const summary = `With slotwise's record, its comment is ${excess} characters longer than the ${LONGEST_COMMENT} that Proxmox takes.`;
  const fix = "State a shorter `description`, or give the job a shorter key.";
  return [error({ code: "description-too-long", prop: "description", summary, fix })];
}

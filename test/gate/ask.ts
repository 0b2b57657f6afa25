import { expect, test } from "vitest";
import { objections, permitFor } from "./gate";
import { isSlotwiseError } from "../../lib/spec/diagnostic";
import { attached, BOOT, DATA, entry, LOGS, plan, record, SEED, spare, spec, step, vm } from "./build";

/* One request for each way to erase, in which all five conditions hold. A rule changes one thing of it. */

const VOLUMES = ["vol-boot", "vol-data", "vol-logs", "vol-old", "vol-other", "seed.iso"];

/** Every volume was looked for, and only these uses were found. */
export const usage = (uses = {}, more = {}) => ({
  uses: new Map([...VOLUMES.map((volume) => [volume, []]), ...Object.entries(uses)]),
  unreadable: [],
  ...more,
});

export const intent = (more = {}) => ({
  kind: "vm",
  owner: "prod",
  project: "p1",
  path: "prod/db",
  isUnfinished: false,
  allow: [],
  ...more,
});

/** Unless `given` says otherwise, the lock knows every entry, and these very steps were reviewed. */
function request(given) {
  const { steps, entries, disks, spares = [], reviewed = steps, hasConsent = true } = given;
  const applied = record({ disks: entries, ...given.record });
  const locked = { devices: entries.map(({ kind, name, slot }) => ({ kind, name, slot })) };
  return {
    steps,
    live: vm({ record: applied, disks, spareVolumes: spares, running: true, ...given.vm }),
    record: { ...applied, ...given.planned },
    intent: intent({ spec: spec(given.spec), locked, ...given.intent }),
    usage: given.usage ?? usage(),
    review: { plan: plan(reviewed), hasConsent },
    guestAnswers: given.guestAnswers ?? false,
  };
}

export const destroy = (volumes, files = []) =>
  step("destroy", {
    volumes: volumes.map((volume) => ({ volume })),
    survivors: [],
    files,
    hazard: "data-loss",
  });

export const erase = (name, volume, more = {}) =>
  step("erase-disk", { name, volume, hazard: "data-loss", ...more });

export const KEPT = { ...DATA, off: true };
export const OLD = entry("old", "scsi0");
export const REPLACED = { id: OLD.id, volume: OLD.volume, sizeBytes: OLD.sizeBytes };
export const UNMADE = { ...BOOT, isNew: true };
export const COPY = step("add-disk", {
  name: "boot",
  slot: "scsi0",
  source: { kind: "template", name: "debian" },
});
export const ERASE_OLD = erase("boot", "vol-old", { id: OLD.id });
export const MOVE = step("move-disk", { name: "data", slot: "scsi1", before: "local", after: "ceph" });
export const DELETE_SEED = step("erase-file", SEED);

export const destroying = (more = {}) =>
  request({
    steps: [destroy(["vol-boot", "vol-data"])],
    entries: [BOOT, DATA],
    disks: [attached(BOOT), attached(DATA)],
    ...more,
  });

/** `data` has left the stack, and its volume was kept. */
export const pruning = (more = {}) =>
  request({
    steps: [erase("data", "vol-data")],
    entries: [BOOT, KEPT],
    disks: [attached(BOOT)],
    spares: [spare(DATA)],
    ...more,
  });

/** A rebuild writes the new boot disk over the slot of the old one. */
export const swapping = (more = {}) =>
  request({
    steps: [COPY],
    reviewed: [COPY, ERASE_OLD],
    entries: [LOGS, UNMADE],
    disks: [attached(LOGS), attached(OLD)],
    ...more,
    record: { replaced: REPLACED, ...more.record },
  });

/** A rebuild erases the old boot disk. */
export const finishing = (more = {}) =>
  request({
    steps: [ERASE_OLD],
    entries: [LOGS, BOOT],
    disks: [attached(LOGS), attached(BOOT)],
    spares: [spare(OLD)],
    ...more,
    record: { replaced: REPLACED, ...more.record },
  });

export const moving = (more = {}) => destroying({ steps: [MOVE], ...more });

export const deletingSeed = (more = {}) =>
  destroying({ steps: [DELETE_SEED], ...more, vm: { files: [{ ...SEED, needed: false }], ...more.vm } });

/** The codes of what it throws. Any other exception fails the test. */
export function refusalsOf(ask) {
  try {
    ask();
    return [];
  } catch (cause) {
    if (!isSlotwiseError(cause)) throw cause;
    return cause.diagnostics.map(({ code }) => code);
  }
}

export const YES = [];

/**
 * Each row is a rule, a request, the codes of the refusals at plan, and those just before the call if they differ.
 * A refusal must also say why, and name a way out.
 */
export function rules(rows) {
  test.each(rows.map(([rule, asked, atPlan, atCall = atPlan]) => [rule, asked, atPlan, atCall]))(
    "%s",
    (_rule, asked, atPlan, atCall) => {
      const found = objections(asked);
      expect(found.map(({ code }) => code)).toEqual(atPlan);
      expect(found.filter(({ summary, fix }) => !summary || !fix)).toEqual([]);
      expect(refusalsOf(() => permitFor(asked))).toEqual(atCall);
    },
  );
}

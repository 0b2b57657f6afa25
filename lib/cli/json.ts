import * as z from "zod";
import { describeChanges } from "../engine/approval";
import type { ApplyResult } from "../engine/events";
import { type ClusterPlan, hasChanges } from "../engine/plan";
import { isVmPlan } from "../kinds/guest/vm-plan";
import { isGuestKind } from "../kinds/guest/words";
import { kindsOf } from "../platforms";
import type { Diagnostic } from "../spec/diagnostic";
import { groupBy } from "../spec/group";
import { revisionId } from "../terraform/bridge-revision";
import { isSettings } from "./render/settings";

/* The `--json` document. Only what is declared here gets out, whatever else a plan holds. */

const text = z.string().optional();
const revision = text.transform((stored) => stored && revisionId(stored));
const count = z.number().optional();
const flag = z.boolean().optional();
const texts = z.array(z.string()).readonly();
const values = z.record(z.string(), z.string()).optional();
const listOf = <Item extends z.ZodType>(item: Item): z.ZodOptional<z.ZodReadonly<z.ZodArray<Item>>> =>
  z.array(item).readonly().optional();

const diagnostic = z.object({
  severity: z.string(),
  code: z.string(),
  path: text,
  prop: text,
  summary: z.string(),
  fix: text,
});
const sized = { volume: text, sizeBytes: count };
const volume = z.object({ ...sized, storage: text, owned: flag, label: text, slot: text });
const change = { key: text, prop: text, before: text, after: text };
const place = { key: z.string(), id: text, node: text };

const device = z.object({
  kind: text,
  name: text,
  id: text,
  slot: text,
  ...sized,
  mac: text,
  managed: texts,
  held: values,
  off: flag,
  unstamped: flag,
  hostDisk: flag,
  isNew: flag,
  preventDestroy: flag,
});

const record = z
  .object({
    project: z.string(),
    owner: z.string(),
    key: z.string(),
    id: z.string(),
    disks: listOf(device),
    devices: listOf(device),
    inherited: listOf(z.object({ slot: text, volume: text })),
    managed: texts,
    marks: values,
    origin: text,
    adopted: flag,
    preventDestroy: flag,
    revision,
    creatingOn: text,
    clonedSlots: text,
    resume: flag,
    moving: texts.optional(),
    replaced: z.object(sized).optional(),
    others: z.object({ courier: text }).optional(),
  })
  .transform(({ others, ...rest }) => ({ ...rest, ...others }));

const image = z.object({
  key: text,
  path: text,
  url: text,
  file: text,
  sha256: text,
  storage: text,
  format: text,
});
const source = z.object({
  kind: text,
  id: text,
  name: text,
  node: text,
  linked: flag,
  volume: text,
  disk: volume.optional(),
  image: image.optional(),
});

/** Each type of step has some of these. */
const step = z.object({
  type: z.string(),
  ...change,
  ...sized,
  id: text,
  kind: text,
  name: text,
  node: text,
  slot: text,
  to: text,
  storage: text,
  mac: text,
  mark: text,
  hostDisk: flag,
  beforeBytes: count,
  afterBytes: count,
  options: values,
  defaultNic: values,
  changes: listOf(z.object(change)),
  template: source.optional(),
  archive: z.object(sized).optional(),
  source: source.optional(),
  entry: device.optional(),
  record: record.optional(),
  hook: text,
  command: texts.optional(),
  mayStop: flag,
  reason: text,
  reasons: texts.optional(),
  volumes: listOf(volume),
  survivors: listOf(volume),
  files: listOf(z.union([z.string(), z.object({ volume: text, node: text })])),
  effect: z.string(),
  hazard: text,
});

const resource = {
  ...place,
  action: z.string(),
  name: text,
  vanished: flag,
  outdated: flag,
  unfinished: flag,
  drift: listOf(z.number()).transform((places) => (places?.length ? places : undefined)),
  revision,
  waiting: texts,
  blocked: diagnostic.optional(),
};
const slot = z.object({
  kind: text,
  status: text,
  name: text,
  slot: text,
  ...sized,
  storage: text,
  path: text,
  network: text,
  address: text,
  mac: text,
});
/** A VM's entry has no kind. */
const guestKind = text.transform((kind) => (kind === "vm" ? undefined : kind));
const vm = z.object({
  kind: guestKind,
  ...resource,
  uuid: text,
  running: flag,
  parked: flag,
  steps: listOf(step),
  slots: listOf(slot).default([]),
});
const plainStep = z.object({
  type: z.string(),
  id: text,
  ...change,
  reasons: texts.optional(),
  hazard: text,
});
const other = z.object({ kind: z.string(), ...resource, changes: texts, steps: listOf(plainStep) });

const cluster = z.object({
  stack: z.string(),
  path: z.string(),
  platform: z.string(),
  owner: z.string(),
  project: z.string(),
  options: z.object({
    mode: z.string(),
    allow: texts,
    only: texts,
    rebuild: texts,
    rebuildOutdated: flag,
    rollback: flag,
  }),
  vms: listOf(vm),
  resources: listOf(other),
  strays: listOf(z.object({ kind: text, ...place, name: text })),
  diagnostics: listOf(diagnostic),
});

const outcome = z.object({
  kind: guestKind,
  ...place,
  status: z.string(),
  problems: listOf(diagnostic),
  warnings: texts,
  waiting: texts,
});
const result = z.object({
  path: z.string(),
  ok: z.boolean(),
  vms: listOf(outcome),
  resources: listOf(outcome),
});

const pick = <Shape extends z.ZodType>(shape: Shape, given: z.input<Shape>): z.output<Shape> =>
  shape.parse(given);

/** VMs and containers have a list of their own. The other kinds share one, which is left out while it is empty. */
function byKind<Item extends { readonly kind: string }>(
  all: readonly Item[],
): { vms: Item[]; resources?: Item[] } {
  const groups = groupBy(all, ({ kind }) => isGuestKind(kind));
  return { vms: groups.get(true) ?? [], resources: groups.get(false) };
}

export function plansJson(plans: readonly ClusterPlan[]): object {
  const clusters = plans.map((plan) => {
    const { vms, resources } = byKind(plan.resources);
    return pick(cluster, {
      ...plan,
      vms: vms.map((each) => (isVmPlan(each) ? (each satisfies z.input<typeof vm>) : each)),
      resources: resources?.map((each) => ({
        ...each,
        steps: isSettings(plan, each) ? each.steps : undefined,
        changes: describeChanges(kindsOf(plan.platform)(each.kind), each.steps),
      })),
    });
  });
  return { changes: plans.some(hasChanges), clusters };
}

export function resultsJson(results: readonly (ApplyResult & { readonly path: string })[]): object {
  return { results: results.map((each) => pick(result, { ...each, ...byKind(each.resources) })) };
}

export const diagnosticsJson = (all: readonly Diagnostic[]): object[] =>
  all.map((each) => pick(diagnostic, each));

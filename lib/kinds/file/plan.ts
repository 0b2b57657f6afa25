import type { Erasure, Intent } from "../../engine/gate/erasure";
import type { Work } from "../../engine/kind";
import type { Located } from "../../engine/observed";
import { declaredEntry } from "../../slots/incarnation";
import type { Finding } from "../../spec/diagnostic";
import { shownUrl } from "../../spec/url";
import type { DeclaredFileTask, FilePlan, FileSpec, FileStep, FileTask, ObservedFile } from "./model";

/** Puts the declared version where it is needed. Every other copy stays. */
export function planFile(
  task: DeclaredFileTask,
  spec: FileSpec,
  live: ObservedFile | undefined,
): Work<FilePlan> {
  const { prefix: id, site, intent } = task;
  const { kind, key, locked, minted } = intent;
  const volume = site.volumeOf(id);
  const has = live?.copies.filter((copy) => copy.volume === volume).map(({ node }) => node) ?? [];
  const { url, file = "" } = spec.source;
  const source = typeof url === "string" ? shownUrl(url) : url ? "its secret URL" : file;
  const steps = lackingNodes(task, spec, has).map((node): FileStep => ({
    type: "put-file",
    effect: "live",
    volume,
    node,
    source,
  }));
  const action = steps.length === 0 ? "none" : live ? "update" : "create";
  return {
    plan: { kind, key, action, id, name: id, steps, waiting: [], volume, isShared: site.isShared },
    diagnostics: [],
    locked: {
      ...declaredEntry(kind, locked, minted, locked?.incarnations?.at(-1)),
      id,
      unmade: !live || undefined,
      protected: (spec.preventDestroy ?? locked?.protected) || undefined,
    },
  };
}

/** A node that is down gets its copy from a later run. */
function lackingNodes({ site, nodes, neededOn }: DeclaredFileTask, spec: FileSpec, has: string[]): string[] {
  if (neededOn && !site.isShared)
    return nodes.filter((node) => neededOn.includes(node) && !has.includes(node));
  const preferred = (neededOn ?? spec.homeNodes)?.find((node) => site.nodes.includes(node));
  return has.length > 0 ? [] : [preferred ?? site.nodes[0] ?? []].flat();
}

/** `destroy` deletes every version, and `prune` all but the declared one. What a guest names is left. */
export function planFileRemoval(
  { goal, intent: { kind, key, spec } }: FileTask,
  live: ObservedFile | undefined,
  mayErase: (file: Located) => boolean,
): Work<FilePlan> {
  const isWhole = goal === "destroy" || !spec;
  const isOld = ({ volume }: Located): boolean => live?.current !== undefined && volume !== live.current;
  const steps = (live?.copies ?? [])
    .filter((copy) => goal !== "conclude" && (isWhole || isOld(copy)) && mayErase(copy))
    .map((copy): FileStep => ({ type: "erase-file", effect: "live", ...copy }));
  const action = steps.length === 0 ? "none" : isWhole ? "destroy" : "update";
  return { plan: { kind, key, action, id: live?.id, name: live?.name, steps, waiting: [] }, diagnostics: [] };
}

export function fileErasures(steps: readonly FileStep[], live: ObservedFile, task: FileTask): Erasure[] {
  const { id, record, copies } = live;
  const [first, ...more] = steps.filter((step) => step.type === "erase-file");
  if (!first || !record) return [];
  const isListed = (copy: Located): boolean =>
    [first, ...more].some(({ volume, node }) => volume === copy.volume && node === copy.node);
  return [
    {
      steps: [first, ...more],
      record,
      eraser: { id, isDestroyed: false },
      targets: [],
      things: [],
      files: copies.filter(isListed),
      isRemoval: true,
      isOptional: false,
      // It holds nothing of a guest's.
      needsConsent: false,
      protections: task.goal === "destroy" || !task.intent.spec ? protections(task.intent) : [],
      doubts: [],
      prematurity: [],
    },
  ];
}

/** With no record, it is the lock that remembers. */
function protections({ spec, locked }: Intent<FileSpec>): Finding[] {
  const fix = "Declare it with `preventDestroy: false` and apply, then remove it.";
  const finding: Finding = { code: "prevent-destroy", summary: "The file is marked preventDestroy.", fix };
  return spec?.preventDestroy || locked?.protected ? [finding] : [];
}

import type { Referent } from "../../engine/gate/erasure";
import type { Task } from "../../engine/kind";
import type { Inventory, Located, Observed } from "../../engine/observed";
import type { PlanStep, ResourcePlan } from "../../engine/plan";
import type { ImageSpec, ResourceSpec } from "../../spec/cluster";
import type { KindName } from "../../spec/codes";
import type { Finding } from "../../spec/diagnostic";
import { digestOf } from "../../spec/digest";

/*
 * A file that guests name. It has only its name for a stamp: a prefix that says whose it is, and then a hash of its
 * source. The prefix is the resource's id, and stands for all of its versions on all nodes.
 */

export interface FileSpec extends ResourceSpec {
  readonly preventDestroy?: boolean;
  readonly source: ImageSpec;
  /** The cluster's default nodes, for a file that no guest names. */
  readonly homeNodes?: readonly string[];
}

/** Where a declared file belongs, and what it is called there. */
export interface FileSite {
  readonly isShared: boolean;
  /** Those that are up and have its storage. */
  readonly nodes: readonly string[];
  volumeOf(prefix: string): string;
}

export interface ObservedFile extends Observed {
  /** Of every version. */
  readonly copies: readonly Located[];
  /** The version that the stack declares, whether or not there is a copy of it. */
  readonly current?: string;
}

export interface FileInventory extends Inventory<ObservedFile> {
  /** By key, for each that is declared. */
  readonly sites: ReadonlyMap<string, FileSite | Finding>;
  /** Those that are up. */
  readonly nodes: readonly string[];
  /** The prefixes that the lock gives to some key. */
  readonly heldIds: ReadonlySet<string>;
}

export type FileStep = PlanStep &
  (
    | ({ readonly type: "put-file"; readonly source: string } & Located)
    | ({ readonly type: "erase-file" } & Located)
  );

export interface FilePlan extends ResourcePlan<FileStep> {
  /** The version that guests are to name. */
  readonly volume?: string;
  readonly isShared?: boolean;
}

export interface DeclaredFileTask extends Task<FileSpec> {
  readonly goal: "declared";
  readonly prefix: string;
  readonly site: FileSite;
  /** Those that are up. */
  readonly nodes: readonly string[];
  /** The nodes of the guests that name it. Unset: no guest of this run does. */
  readonly neededOn?: readonly string[];
}

export type FileTask =
  | DeclaredFileTask
  | (Task<FileSpec> & { readonly goal: "destroy" | "prune" | "conclude" });

export interface FileTypes {
  readonly spec: FileSpec;
  readonly live: ObservedFile;
  readonly inventory: FileInventory;
  readonly plan: FilePlan;
  readonly task: FileTask;
}

const FILE_KINDS: readonly KindName[] = ["container-template", "iso-image"];

export const isFilePlan = (plan: ResourcePlan): plan is FilePlan => FILE_KINDS.includes(plan.kind);

export const isFileSpec = (spec: ResourceSpec): spec is FileSpec => FILE_KINDS.includes(spec.kind);

/** The last part is only for people. A renamed file keeps its prefix, hence `held`. */
export function prefixOf(project: string, owner: string, key: string, held?: ReadonlySet<string>): string {
  const words = key.toLowerCase().match(/[a-z\d]+/g) ?? [];
  const stem = words.join("-").slice(0, 40).replace(/-$/, "");
  for (let attempt = 0; ; attempt++) {
    const prefix = ["slotwise", digestOf([project, owner, key, attempt], 12), stem].filter(Boolean).join("-");
    if (!held?.has(prefix)) return prefix;
  }
}

/** A lock can be edited, and must not lead to anyone else's files. */
export const isPrefix = (text: string): boolean => /^slotwise-[\da-f]{12}(?:-[a-z\d-]+)?$/.test(text);

/** The volume by which a guest names the file. */
export function fileOf(referent: Referent | undefined): string {
  const { plan, live } = referent ?? {};
  // Only a file's kind is ever asked for one.
  return (plan && isFilePlan(plan) ? plan.volume : (live as ObservedFile | undefined)?.current) ?? "";
}

/** Whether these plans put a file where this node sees it. Files are put in place before the guests that name them. */
export function isPutBy(all: readonly ResourcePlan[], { volume, node }: Located): boolean {
  return all
    .filter(isFilePlan)
    .some(({ steps, isShared }) =>
      steps.some(
        (step) => step.type === "put-file" && step.volume === volume && (isShared || step.node === node),
      ),
    );
}

import { brotliCompressSync, brotliDecompressSync, constants } from "node:zlib";
import { type ClusterIdentity, termsText } from "../../engine/approval";
import { type ClusterPlan, isChanged, type ResourcePlan } from "../../engine/plan";
import { kindsOf } from "../../platforms";
import { SlotwiseError } from "../../spec/diagnostic";
import { digestOf } from "../../spec/digest";
import { approximateSize, KiB } from "../../spec/size";
import type { InputValues } from "../../terraform/bridge-file";
import { revisionId } from "../../terraform/bridge-revision";

/** What a plan hands to its apply, by way of Terraform's saved plan and an environment variable. */
export interface PlanHandoff {
  readonly inputs: InputValues;
  /** The names of those that Terraform does not show. */
  readonly sensitive?: readonly string[];
  /** The id of this run's changes. */
  readonly revision: string;
  /** With its key: what the record of each resource that changes is to keep. */
  readonly revisions?: readonly (readonly [string, string])[];
  /** Of the reviewed plan. Unset if none of it could be made. */
  readonly fingerprint?: string;
  /** The keys that a targeted run is for. */
  readonly only?: readonly string[];
  /** The keys that are left to the late plan. */
  readonly deferred?: readonly string[];
  /** Those of them that it has found to need a review, with their hazards. */
  readonly held?: readonly (readonly [string, string])[];
  /** That it was made against. Unset if it had no changes. */
  readonly cluster?: ClusterIdentity;
}

/** Linux allows 128 KiB for one variable. */
const LONGEST_HANDOFF = 120 * KiB;

export function pack(value: unknown): string {
  const params = { [constants.BROTLI_PARAM_QUALITY]: 6, [constants.BROTLI_PARAM_LGWIN]: 24 };
  return brotliCompressSync(JSON.stringify(value), { params }).toString("base64");
}

export const unpack = (packed = ""): unknown =>
  JSON.parse(brotliDecompressSync(Buffer.from(packed, "base64")).toString());

export const fits = (handoff: PlanHandoff): boolean => pack(handoff).length <= LONGEST_HANDOFF;

export function writeHandoff(handoff: PlanHandoff): string {
  const packed = pack(handoff);
  if (packed.length <= LONGEST_HANDOFF) return packed;
  const summary = `The values of this cluster's tokens take ${approximateSize(packed.length)} when packed, and the limit is ${approximateSize(LONGEST_HANDOFF)}.`;
  const fix = "Build large texts in TypeScript, with tokens only for the parts that Terraform knows.";
  throw new SlotwiseError({ code: "inputs-too-large", summary, fix });
}

export function readHandoff(packed: string | undefined): PlanHandoff {
  try {
    return unpack(packed) as PlanHandoff;
  } catch (cause) {
    const summary = "Terraform handed over no plan to apply.";
    throw new SlotwiseError({ code: "ticket-invalid", summary, fix: "Run `cdktf deploy` again." }, { cause });
  }
}

const hash = (value: unknown): string => digestOf(value, 16);

/** Nothing of it is left to count afterwards. */
const isGoing = ({ action }: ResourcePlan): boolean => action === "destroy" || action === "release";

/**
 * The trigger of the apply: a hash of the revision that each resource will have afterwards. So it changes when
 * there is work, and the plan after that work gives the same value again.
 */
export function triggerOf({ resources }: ClusterPlan, fresh: string): string {
  const revisions = resources
    .filter((resource) => !isGoing(resource))
    .map((resource) => {
      const { key, blocked, revision } = resource;
      return [key, isChanged(resource) || blocked ? fresh : revision && revisionId(revision)];
    });
  return hash(revisions);
}

export const fingerprintOf = (plan: ClusterPlan): string => hash(termsText(kindsOf(plan.platform), plan));

/** Of what can be reviewed while others are not planned yet. Those may move a new guest, and any implied rule. */
export function fingerprintBeside(deferred: ReadonlySet<string>, plan: ClusterPlan): string {
  const kinds = kindsOf(plan.platform);
  const known = plan.resources.filter(({ key, kind }) => !deferred.has(key) && !kinds(kind).isImplied);
  const created = known.filter(({ action }) => action === "create").map(({ key }) => key);
  return hash([
    created,
    fingerprintOf({ ...plan, resources: known.filter(({ action }) => action !== "create") }),
  ]);
}

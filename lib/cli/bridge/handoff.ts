import { createHash, randomBytes } from "node:crypto";
import { brotliCompressSync, brotliDecompressSync, constants } from "node:zlib";
import { type ClusterIdentity, termsText } from "../../engine/approval";
import { type ClusterPlan, isChanged } from "../../engine/plan";
import { kindsOf } from "../../platforms";
import { SlotwiseError } from "../../spec/diagnostic";
import { approximateSize, KiB } from "../../spec/size";
import type { InputValues } from "../../terraform/bridge-file";

/** What a plan hands to its apply, by way of Terraform's saved plan and an environment variable. */
export interface PlanHandoff {
  readonly inputs: InputValues;
  /** For the record of each resource that changes. */
  readonly revision: string;
  /** Of the reviewed plan. */
  readonly fingerprint: string;
  /** That it was made against. Unset if it had no changes. */
  readonly cluster?: ClusterIdentity;
}

/** Linux allows 128 KiB for one variable. */
const LONGEST_HANDOFF = 120 * KiB;

export function writeHandoff(handoff: PlanHandoff): string {
  const params = { [constants.BROTLI_PARAM_QUALITY]: 6, [constants.BROTLI_PARAM_LGWIN]: 24 };
  const packed = brotliCompressSync(JSON.stringify(handoff), { params }).toString("base64");
  if (packed.length <= LONGEST_HANDOFF) return packed;
  const summary = `The values of this cluster's tokens take ${approximateSize(packed.length)} when packed, and the limit is ${approximateSize(LONGEST_HANDOFF)}.`;
  const fix = "Build large texts in TypeScript, with tokens only for the parts that Terraform knows.";
  throw new SlotwiseError({ code: "inputs-too-large", summary, fix });
}

export function readHandoff(packed: string | undefined): PlanHandoff {
  try {
    return JSON.parse(brotliDecompressSync(Buffer.from(packed ?? "", "base64")).toString()) as PlanHandoff;
  } catch (cause) {
    const summary = "Terraform handed over no plan to apply.";
    throw new SlotwiseError({ code: "ticket-invalid", summary, fix: "Run `cdktf deploy` again." }, { cause });
  }
}

const hash = (value: unknown): string =>
  createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 16);

export const newRevision = (): string => randomBytes(4).toString("hex");

/**
 * The trigger of the apply: a hash of the revision that each resource will have afterwards. So it changes when
 * there is work, and the plan after that work gives the same value again.
 */
export function triggerOf({ resources }: ClusterPlan, fresh: string): string {
  const revisions = resources.flatMap((resource) => {
    // Terraform may never have counted one that has no revision, and would then not notice it go.
    if (resource.action === "destroy" && resource.revision !== undefined) return [];
    return [[resource.key, isChanged(resource) || resource.blocked ? fresh : resource.revision]];
  });
  return hash(revisions);
}

export const fingerprintOf = (plan: ClusterPlan): string => hash(termsText(kindsOf(plan.platform), plan));

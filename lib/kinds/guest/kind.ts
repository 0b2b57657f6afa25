import type { Kind } from "../../engine/kind";
import { kindIn, type Platform } from "../../engine/platform";
import { describeStep } from "./describe";
import { IN_DOUBT } from "./doubt";
import { erasuresOf } from "./gate/erasures";
import { isProtected } from "./gate/unprotected";
import type { ObservedVm } from "./observed";
import { checkVms } from "./parse/clashes";
import { withSpread } from "./parse/spread";
import { VmParser } from "./parse/vm";
import { VmPlanner } from "./plan/planner";
import { planVmTask, type VmTypes } from "./plan/task";
import type { VmPlatform } from "./platform";
import { templateNode } from "./spec";
import { isDeparture } from "./step";
import { termsOf, tolerates } from "./terms";

export type VmKind = Kind<VmTypes> & { readonly platform: VmPlatform; readonly parser: VmParser };

/** The VM, on one platform. */
export function vmKind(platform: VmPlatform): VmKind {
  const parser = new VmParser(platform);
  return {
    name: "vm",
    noun: "VM",
    doubtCode: IN_DOUBT,
    platform,
    parser,
    ownProps: parser.ownProps,
    parse: (declaration, fleets) => withSpread(parser.parseAll(declaration, fleets), fleets),
    validate: (spec) => platform.validate(spec),
    checkTogether: (specs, cluster) => checkVms(specs, cluster),
    usedBy: ["backup-job", "ha-rule"],
    idOf: ({ vmid }) => vmid?.toString(),
    isApart: (spec, { isTemplate, node }) => isTemplate && (templateNode(spec) ?? node) !== node,
    isProtected: (spec) => isProtected(spec, platform),
    planner: (input) => new VmPlanner(platform, input),
    plan: (task, live, mayErase) => planVmTask(platform, task, live, mayErase),
    erasures: (steps, live, { intent }, now) => {
      // A record that a plan begins with is the one that its other steps rest on.
      const record = !now && steps[0]?.type === "record" ? steps[0].record : live.record;
      return record ? erasuresOf(steps, { live, record, intent, now }) : [];
    },
    // What is taken off a VM is kept, but its guest would still miss it.
    isRemoval: (step) => isDeparture(step) && step.to === undefined,
    describe: describeStep,
    termsOf,
    tolerates: (reviewed, step, live: ObservedVm | undefined) => tolerates(platform, reviewed, step, live),
  };
}

/** Every platform has VMs. */
export const vmKindOf = ({ kinds }: Platform): VmKind => kindIn(kinds, "vm").kind as VmKind;

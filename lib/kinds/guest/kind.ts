import type { Kind } from "../../engine/kind";
import { kindIn, type Platform } from "../../engine/platform";
import type { Finding } from "../../spec/diagnostic";
import { describeStep } from "./describe";
import { IN_DOUBT } from "./doubt";
import { erasuresOf } from "./gate/erasures";
import { isProtected } from "./gate/unprotected";
import { showStep } from "./in-props";
import type { ObservedVm } from "./observed";
import { checkVms } from "./parse/clashes";
import { ContainerParser } from "./parse/container";
import { withSpread } from "./parse/spread";
import { type GuestParser, VmParser } from "./parse/vm";
import { VmPlanner } from "./plan/planner";
import { planVmTask, type VmTypes } from "./plan/task";
import type { VmPlatform } from "./platform";
import { templateNode } from "./spec";
import { isDeparture } from "./step";
import { termsOf, tolerates } from "./terms";
import { inOwnProps, isGuestKind, kindOf, nounOf } from "./words";

export type GuestKind<Parser extends GuestParser = GuestParser> = Kind<VmTypes> & {
  readonly platform: VmPlatform;
  readonly parser: Parser;
};
export type VmKind = GuestKind<VmParser>;

/** The VM, on one platform. */
export const vmKind = (platform: VmPlatform): VmKind => guestKind(platform, new VmParser(platform));

/** A container takes some of the cluster's defaults, which the VM's parser reads. */
export const containerKind = (platform: VmPlatform, vms: VmKind): GuestKind =>
  guestKind(platform, new ContainerParser(platform, vms.parser));

function guestKind<Parser extends GuestParser>(platform: VmPlatform, parser: Parser): GuestKind<Parser> {
  const worded = <Item extends Finding>(all: readonly Item[]): Item[] =>
    all.map((each) => inOwnProps(each, platform));
  return {
    name: kindOf(platform),
    noun: nounOf(platform),
    doubtCode: IN_DOUBT,
    canRelease: true,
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
    plan: (task, live, mayErase) => {
      const work = planVmTask(platform, task, live, mayErase);
      return { ...work, diagnostics: worded(work.diagnostics) };
    },
    erasures: (steps, live, { intent }, now) => {
      // A record that a plan begins with is the one that its other steps rest on.
      const record = !now && steps[0]?.type === "record" ? steps[0].record : live.record;
      const erasures = record ? erasuresOf(steps, { live, record, intent, now }) : [];
      return erasures.map((each) => ({ ...each, doubts: worded(each.doubts) }));
    },
    // What is taken off a VM is kept, but its guest would still miss it.
    isRemoval: (step) =>
      (isDeparture(step) && step.to === undefined) ||
      step.type === "release" ||
      (step.type === "record" && step.record.parked !== undefined),
    describe: (step) => describeStep(step, platform),
    show: (step, isNew) => showStep(step, platform, isNew),
    termsOf,
    tolerates: (reviewed, step, live: ObservedVm | undefined) => tolerates(platform, reviewed, step, live),
  };
}

/** Every platform has VMs. */
export const vmKindOf = ({ kinds }: Platform): VmKind => kindIn(kinds, "vm").kind as VmKind;

export const guestKindOf = ({ kinds }: Platform, name: string): GuestKind | undefined =>
  kinds.find(({ kind }) => kind.name === name && isGuestKind(name))?.kind as GuestKind | undefined;

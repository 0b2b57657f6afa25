import { Approval } from "../../lib/engine/approval";
import * as gate from "../../lib/engine/gate/gate";
import { describeStep } from "../../lib/kinds/guest/describe";
import { erasuresOf, scrapErasure } from "../../lib/kinds/guest/gate/erasures";
import { termsOf, tolerates } from "../../lib/kinds/guest/terms";

/* The gate and the VM's evidence together, as the engine puts them. */

const platform = {
  phaseOf: ({ key }) => (key === "boot" || key === undefined ? "after-devices" : "before-devices"),
};

export const kind = {
  noun: "VM",
  describe: describeStep,
  termsOf,
  tolerates: (reviewed, step, live) => tolerates(platform, reviewed, step, live),
};

export const isApproved = (plan, step, live) => new Approval(kind, plan, true).covers(step, live);

export function objections({ steps, live, record, intent, usage }) {
  return gate.objections({
    kind,
    live,
    intent,
    usage,
    erasures: erasuresOf(steps, { live, record, intent }),
  });
}

export function permitFor({ steps, live, intent, usage, review, guestAnswers }) {
  const { record } = live;
  const erasures = record ? erasuresOf(steps, { live, record, intent, now: { isUp: guestAnswers } }) : [];
  const approval = new Approval(kind, review.plan, review.hasConsent);
  return gate.permitFor({ kind, erasures, live, intent, usage, approval });
}

export const targetsOf = ({ steps, ...facts }) => gate.targetsOf(erasuresOf(steps, facts));

export const permitForScrap = (scrap, intent, usage) =>
  gate.permitForScrap(scrapErasure(scrap, intent.owner), intent, usage);

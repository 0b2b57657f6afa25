import { type ClusterPlan, isChanged, type PlanStep, type ResourcePlan } from "../../engine/plan";
import { isDeparture, type Step } from "../../kinds/guest/step";
import { isVmPlan, restarts } from "../../kinds/guest/vm-plan";
import { isObject, valueAt } from "../../spec/declaration";
import { withShownUrls } from "../../spec/url";
import { type BridgeFile, inputsIn } from "../../terraform/bridge-file";
import { declaredIn } from "../../terraform/bridge-inputs";
import { type LastChange, readRevision, writeRevision } from "../../terraform/bridge-revision";
import { wordsFor } from "../render/plan";
import { stepLine } from "../render/step";
import { printable } from "../render/text";
import { losses } from "../render/vm";
import { fits, type PlanHandoff } from "./handoff";
import { FIRST_BOOT_DATA, NOT_SHOWN, SENSITIVE } from "./props";

/* One resource's plan, as the attributes that Terraform shows. */

/** Those that may never happen unseen. */
export function hazardsOf(resource: ResourcePlan): string[] {
  const steps: readonly PlanStep[] = resource.steps;
  // A new guest has nothing to lose, whatever is taken off its template's devices.
  const ofGuest = isVmPlan(resource) && resource.action !== "create" ? resource.steps : [];
  const found = {
    "data-loss": steps.some(({ hazard }) => hazard === "data-loss"),
    downtime: steps.some(({ hazard }) => hazard === "downtime"),
    restart: restarts(resource),
    detach: ofGuest.some((step) => isDeparture(step) || replugs(step)),
    move: ofGuest.some(({ type }) => type === "move-disk" || type === "migrate"),
  };
  return Object.entries(found).flatMap(([name, isFound]) => (isFound ? name : []));
}

/** The guest sees the NIC go, and another come. */
const replugs = (step: Step): boolean =>
  step.type === "update-device" && step.changes.some(({ prop = "" }) => /(?:^|\.)(?:model|mac)$/.test(prop));

/** Such a prop may have been sensitive in the last deploy, which nothing tells now. */
const FREE_TEXT = /^(?:description|comment|cloudInit)\b|\bextra\./;

/** Without the values that `props` would not show either. */
function discreet(step: PlanStep): PlanStep {
  const [key, prop, before, after] = ["key", "prop", "before", "after"].map((name) => valueAt(step, [name]));
  if (step.type !== "set" || typeof key !== "string") return step;
  const isHidden = FIRST_BOOT_DATA.test(key);
  if (!isHidden && !FREE_TEXT.test(typeof prop === "string" ? prop : key)) return step;
  const hidden = { before: before && "(earlier value)", after: isHidden ? after && NOT_SHOWN : after };
  return { ...step, ...hidden };
}

export const isRemoval = ({ action }: ResourcePlan): boolean =>
  ["destroy", "release", "stop"].includes(action);

/** Puts the changes of one run into words, with none of its sensitive values in them. */
export class Changes {
  private readonly secrets: readonly string[];
  /** By key: the props that hold one. */
  private readonly sensitiveProps = new Map<string, readonly string[]>();

  constructor(
    { declaration }: BridgeFile,
    private readonly plan: ClusterPlan,
    private readonly handoff: PlanHandoff,
  ) {
    const { inputs, sensitive = [] } = handoff;
    // Anything shorter would blot out parts of other words.
    this.secrets = sensitive.flatMap((name) => inputs[name] ?? []).filter((value) => value.length > 3);
    const defaults = valueAt(declaration.props, ["defaults"]);
    const holdsOne = ([, value]: [string, unknown]): boolean =>
      inputsIn(value).some((name) => sensitive.includes(name));
    for (const { key, props, added } of sensitive.length > 0 ? declaredIn(declaration) : []) {
      const all = [defaults, props, added].flatMap((each) => (isObject(each) ? Object.entries(each) : []));
      this.sensitiveProps.set(
        key,
        all.filter(holdsOne).map(([name]) => name),
      );
    }
  }

  of(resource: ResourcePlan): LastChange {
    const { action, waiting, vanished } = resource;
    const isStaged = !restarts(resource) && resource.steps.some(({ effect }) => effect === "staged");
    const hazards = [...hazardsOf(resource), ...(isStaged || waiting.length > 0 ? ["waiting"] : [])];
    // A new one's props say it all, and its id and slots may yet turn out to be others.
    const lines = action === "create" ? [] : this.linesOf(resource);
    const changes = [...(vanished ? ["it has vanished, and is made again"] : []), ...lines]
      .map(printable)
      .join("\n");
    return { revision: this.handoff.revision, action, hazards: hazards.join(), changes };
  }

  /** The handoff, with what the record of each resource that changes is to keep. What it has already stays. */
  withRevisions(): PlanHandoff {
    const { plan, handoff } = this;
    const changed = plan.resources
      .filter(isChanged)
      .map((resource) => [resource, this.of(resource)] as const);
    const written = (hasLines: boolean): PlanHandoff => {
      const own = changed.map(
        ([{ key, room }, change]) => [key, writeRevision(change, hasLines ? room : 0)] as const,
      );
      return { ...handoff, revisions: [...new Map([...own, ...(handoff.revisions ?? [])])] };
    };
    const whole = written(true);
    return fits(whole) ? whole : written(false);
  }

  private linesOf(resource: ResourcePlan): string[] {
    const words = wordsFor(resource, this.plan);
    const lines = resource.steps.flatMap((step) => {
      const text = this.hiddenWords(resource, step) ?? words(this.cleaned(discreet(step)));
      return text ? stepLine(step, text, resource).text : [];
    });
    const lost = isVmPlan(resource) ? resource.steps.flatMap(losses).map(({ text }) => text) : [];
    const { waiting, waitingInProps = waiting, key } = resource;
    const waits = this.sensitiveProps.get(key)?.length ? waiting.map(() => SENSITIVE) : waitingInProps;
    const all = [...lines, ...lost, ...waits.map((each) => `waits for a restart: ${withShownUrls(each)}`)];
    return all.length > 0 ? all : ["restore slotwise's own marks"];
  }

  /** The old value of such a prop is as sensitive as the new one, and the platform may spell both otherwise. */
  private hiddenWords({ key }: ResourcePlan, step: PlanStep): string | undefined {
    const hidden = this.sensitiveProps.get(key) ?? [];
    if (hidden.length === 0 || (step.type !== "set" && step.type !== "update-device")) return undefined;
    const props = [valueAt(step, ["changes"]) ?? step].flat().map((change) => valueAt(change, ["prop"]));
    const names = props.map((prop) => (typeof prop === "string" ? prop.replace(/[.[].*/s, "") : "a setting"));
    const isHidden = names.some((name) => name === "a setting" || hidden.includes(name));
    return isHidden ? `${[...new Set(names)].join(", ")}: ${SENSITIVE}` : undefined;
  }

  /** Before it is put into words, which may cut a long value in the middle. */
  private cleaned(step: PlanStep): PlanStep {
    const clean = (text: string): string =>
      withShownUrls(this.secrets.reduce((rest, secret) => rest.replaceAll(secret, SENSITIVE), text));
    const isOurs = (name: string): boolean => ["type", "kind", "effect", "hazard"].includes(name);
    const json = JSON.stringify(step, (name, value: unknown) =>
      typeof value === "string" && !isOurs(name) ? clean(value) : value,
    );
    return JSON.parse(json) as PlanStep;
  }
}

/** As its record will have it after the run. One that is blocked has none that can be read, or will not get one. */
export function lastChanges(
  { resources }: ClusterPlan,
  { revision, revisions }: PlanHandoff,
): Map<string, LastChange> {
  const fresh = new Map(revisions);
  const changeOf = ({ key, blocked, revision: stored, isPostponed }: ResourcePlan): LastChange => {
    if (blocked) return { revision, action: "blocked", hazards: "", changes: withShownUrls(blocked.summary) };
    const change = readRevision(fresh.get(key) ?? stored);
    // That may be all there is to say of an edit, and only a later run can end it.
    const hazards = new Set([...change.hazards.split(","), isPostponed ? "waiting" : ""]);
    return { ...change, hazards: [...hazards].filter(Boolean).join() };
  };
  return new Map(resources.map((resource) => [resource.key, changeOf(resource)]));
}

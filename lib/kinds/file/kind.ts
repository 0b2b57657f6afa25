import type { Kind, Planner, PlannerInput } from "../../engine/kind";
import { labelOf } from "../../engine/observed";
import type { ResourceSpec } from "../../spec/cluster";
import type { KindName } from "../../spec/codes";
import { type Diagnostic, error } from "../../spec/diagnostic";
import { checkSource } from "../../spec/parse-cluster";
import { sourceShape } from "../../spec/props/cluster";
import { optional } from "../../spec/props/schema";
import type { VmKind } from "../guest/kind";
import { finalNode, isVmPlan } from "../guest/vm-plan";
import { parseKind } from "../settings/parse";
import { type FileSpec, type FileTypes, isPrefix, prefixOf } from "./model";
import { fileErasures, planFile, planFileRemoval } from "./plan";

export interface FileRules {
  readonly name: KindName;
  readonly noun: string;
  /** Whether the platform may start this guest on any node. */
  readonly roams: (guest: ResourceSpec) => boolean;
}

/** `vms` reads the cluster's defaults. */
export function fileKind({ name, noun, roams }: FileRules, vms: VmKind): Kind<FileTypes> {
  return {
    name,
    noun,
    holds: "no-data",
    usedBy: ["vm", "container"],
    parse: (declaration) =>
      parseKind(
        declaration,
        name,
        () => optional(sourceShape),
        ({ props, ...head }): FileSpec => {
          const source = Object.fromEntries(Object.entries(props).filter(([key]) => key in sourceShape));
          return {
            ...head,
            defaultName: head.key,
            source: { ...source, key: head.key, path: head.path },
            homeNodes: vms.parser.parseDefaults(declaration).spec.node,
          };
        },
      ),
    validate: (spec) => [...checkSource(spec.source), ...adoption(spec)],
    isProtected: ({ preventDestroy }) => preventDestroy === true,
    planner: filePlanner,
    forUsers: (task, users) => {
      if (task.goal !== "declared" || users.length === 0) return task;
      const neededOn = users.flatMap(({ spec, plan }) =>
        roams(spec) ? task.site.nodes : isVmPlan(plan) ? finalNode(plan) : [],
      );
      return { ...task, neededOn };
    },
    plan: (task, live, mayErase) =>
      task.goal === "declared" && task.intent.spec
        ? planFile(task, task.intent.spec, live)
        : planFileRemoval(task, live, mayErase),
    erasures: fileErasures,
    describe: (step) =>
      step.type === "put-file" ? `fetch ${step.source} as ${labelOf(step)}` : `delete ${labelOf(step)}`,
    termsOf: (step) =>
      step.type === "put-file"
        ? {
            does: [`put ${labelOf(step)}`],
            values: { type: step.type, volume: step.volume, node: step.node },
          }
        : { does: [`erase ${labelOf(step)}`], files: [step], values: step },
  };
}

function adoption({ adopt, path }: FileSpec): Diagnostic[] {
  const summary = "A file that exists cannot be adopted, since only its name could say that it is ours.";
  const fix = "Remove `adopt`. To use such a file as it is, give the guest its volume id.";
  return adopt ? [error({ code: "file-unimportable", path, prop: "adopt", summary, fix })] : [];
}

function filePlanner({ inventory, report }: PlannerInput<FileTypes>): Planner<FileTypes> {
  const { sites, nodes, heldIds } = inventory;
  return {
    taskFor: (intent, live) => {
      const { project, owner, key, path, locked } = intent;
      const site = sites.get(key);
      if (site && "code" in site) report(error({ ...site, path }));
      if (!site || "code" in site) return undefined;
      const known = live?.id ?? locked?.id;
      const prefix = known !== undefined && isPrefix(known) ? known : prefixOf(project, owner, key, heldIds);
      return { goal: "declared", intent, prefix, site, nodes };
    },
    planned: () => undefined,
    orderOf: (_plan, spec) => ({ after: spec?.after ?? [] }),
  };
}

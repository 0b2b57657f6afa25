import { guestKindOf, vmKindOf } from "../../lib/kinds/guest/kind";
import { layOut, type Layout } from "../../lib/kinds/guest/layout";
import { findTokenProps } from "../../lib/kinds/guest/parse/token-props";
import { isGuestSpec } from "../../lib/kinds/guest/spec";
import { inOwnProps } from "../../lib/kinds/guest/words";
import { platformOf } from "../../lib/platforms";
import { reportContest } from "../../lib/slots/contests";
import { declaredEntry, newIncarnation } from "../../lib/slots/incarnation";
import { FIRST_KIND, type LockedCluster, lockedEntry, type LockStore } from "../../lib/slots/lock";
import { newProjectId } from "../../lib/slots/lock-file";
import type { ClusterSpec, ResourceSpec } from "../../lib/spec/cluster";
import type { ClusterDeclaration } from "../../lib/spec/declaration";
import { type Diagnostic, error } from "../../lib/spec/diagnostic";
import { parseCluster, parseClusterHead } from "../../lib/spec/parse-cluster";
import type { Analysis, Audience } from "./parts";
import { findTokenMistakes, unknownPropsLookup, validatedDespite } from "./token-checks";

export function analyse(declaration: ClusterDeclaration, lock: LockStore, audience: Audience): Analysis {
  const platform = platformOf(declaration.platform);
  const { owner, route } = parseClusterHead(declaration, platform).spec;
  const vmKind = vmKindOf(platform);
  const locked = lock.read(owner);
  const isNative = audience === "terraform" && route !== "bridge";
  const tokens = findTokenProps(declaration, vmKind.parser.schemas);
  const unknownPropsOf = unknownPropsLookup(tokens, declaration.path);

  const nounOf = (name: string): string =>
    platform.kinds.find(({ kind }) => kind.name === name)?.kind.noun ?? name;

  const layouts = new Map<string, Layout>();
  // The native providers keep no record, so they have no use for incarnations.
  const minted = route === "bridge" ? newIncarnation() : undefined;
  // Whatever is declared gets its entry anew below. One that comes back later is another incarnation.
  const resources = new Map(
    [...(locked?.resources ?? [])].map(([key, entry]) => [key, minted ? { ...entry, removed: true } : entry]),
  );
  const { spec, diagnostics } = parseCluster(declaration, platform, (parsed, kind) => {
    const { spec: resource } = parsed;
    const entry = lockedEntry(locked?.resources, resource);
    const lockedKind = entry && (entry.kind ?? FIRST_KIND);
    if (lockedKind !== undefined && lockedKind !== resource.kind)
      return [kindChange(resource, nounOf(lockedKind), nounOf(resource.kind))];
    const rules = guestKindOf(platform, resource.kind)?.platform;
    const layout =
      rules && isGuestSpec(resource)
        ? layOut({ owner, platform: rules, spec: resource, locked: entry, minted })
        : undefined;
    if (layout) layouts.set(resource.key, layout);
    if (resource.formerly !== undefined) resources.delete(resource.formerly);
    resources.set(resource.key, layout?.locked ?? declaredEntry(resource.kind, entry, minted));
    return [
      ...validatedDespite(unknownPropsOf(resource.path), parsed, kind, isNative),
      ...(layout
        ? slotMistakes(layout, resource.path, isNative).map((each) => inOwnProps(each, rules ?? {}))
        : []),
    ];
  });
  return {
    declaration,
    spec,
    tokens,
    layouts,
    locked: { ...locked, project: locked?.project ?? newProjectId(), route, resources },
    diagnostics: [
      ...findRouteSwitch(spec, locked, lock.location),
      ...diagnostics,
      ...findTokenMistakes(tokens, audience === "direct" ? audience : route),
    ],
  };
}

function kindChange({ key, formerly = key, path }: ResourceSpec, before: string, after: string): Diagnostic {
  const summary = `The lock knows the ${before} "${formerly}", and that cannot turn into this ${after}.`;
  const fix = "Give this one an id of its own, or first remove the old one and apply.";
  return error({ code: "kind-changed", path, summary, fix });
}

function slotMistakes({ diagnostics, contests }: Layout, path: string, isNative: boolean): Diagnostic[] {
  const firstOverflow = diagnostics.find(({ code }) => code === "bus-full");
  return [
    ...diagnostics.filter((each) => each.code !== "bus-full" || each === firstOverflow),
    ...contests.map((contest) => reportContest(contest, path, isNative)),
  ];
}

function findRouteSwitch(
  { route, path, owner }: ClusterSpec,
  locked: LockedCluster | undefined,
  lock: string,
): Diagnostic[] {
  if (!locked || locked.route === route || locked.resources.size === 0) return [];
  const takeOver =
    route === "bridge"
      ? "give each VM `adopt: true`, its vmid or name, and a `slot` for each device"
      : "import each VM with `terraform import`, and check that the plan replaces nothing";
  const summary =
    `The lock says that these VMs are on the "${locked.route}" route, and the stack asks for "${route}". ` +
    "Terraform would destroy or duplicate them.";
  const fix =
    "To hand them over safely, take this cluster's resources out of the state with `terraform state rm`; " +
    `set the route of "${owner}" to "${route}" in ${lock}; then ${takeOver}. ` +
    "If nothing was ever deployed, changing the lock is enough.";
  return [error({ code: "route-switch", path, prop: "terraform", summary, fix })];
}

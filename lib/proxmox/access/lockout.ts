import { type Diagnostic, error, warning } from "../../spec/diagnostic";
import { groupBy } from "../../spec/group";
import { entryAt, secondsOf, userOf } from "./fields";
import { type AccessPlan, type AccessState, type Edit, stateAfter } from "./forecast";
import { lostRights, subjectsOf } from "./rights";

/* A plan must leave the login that applies it able to go on, and to undo it. */

export interface Lockout {
  readonly plan: AccessPlan;
  readonly diagnostic: Diagnostic;
}

const OTHER_LOGIN = "Apply it with another login.";
/** An expiry that is sooner could come in the middle of the run. */
const SOON_SECONDS = 24 * 3600;

/** `now` is in seconds since 1970. */
export function findLockouts(
  login: string,
  state: AccessState,
  edits: readonly Edit[],
  now: number,
): Lockout[] {
  const ofLogin = edits
    .filter(
      ({ plan: { kind }, id }) =>
        (kind === "user" || kind === "api-token") && [login, userOf(login)].includes(id),
    )
    .flatMap(({ plan }) => cutsOff(login, plan, now).map((diagnostic) => ({ plan, diagnostic })));
  const isFatal = ofLogin.some(({ diagnostic }) => diagnostic.severity === "error");
  return isFatal ? ofLogin : [...ofLogin, ...narrowings(login, state, edits)];
}

function cutsOff(login: string, { kind, id, steps }: AccessPlan, now: number): Diagnostic[] {
  const what =
    id === login ? `"${id}", which this run logs in as` : `"${id}", whose token this run logs in with`;
  const refuse = (verb: string, prop?: string): Diagnostic =>
    error({ code: "own-login", prop, summary: `This would ${verb} ${what}.`, fix: OTHER_LOGIN });
  return steps.flatMap((step) => {
    if (step.type === "destroy") return refuse("remove");
    if (step.type !== "set") return [];
    const { key, prop, after } = step;
    if (key === "enabled" && after === "false") return refuse("disable", prop);
    if (key === (kind === "user" ? "password" : "secret") && id === login)
      return refuse(`replace the ${key} of`, prop);
    if (key !== "expires" || after === undefined) return [];
    if (secondsOf(after) < now + SOON_SECONDS) return refuse("expire", prop);
    return warning({ code: "own-login", prop, summary: `On ${after} this expires ${what}.` });
  });
}

/**
 * Plans are applied side by side, and a run may stop after any write. So it is not enough that the end is safe: each
 * plan must be safe by itself, and so must all that adds without what removes, and the other way round.
 */
function narrowings(login: string, state: AccessState, all: readonly Edit[]): Lockout[] {
  // A new role changes nothing until a grant names it, and that grant waits for it.
  const isNewRole = ({ plan }: Edit): boolean => plan.kind === "role" && plan.action === "create";
  const start = stateAfter(state, all.filter(isNewRole));
  const end = stateAfter(state, all);
  const subjects = new Set([...subjectsOf(state, login), ...subjectsOf(end, login)]);
  const held = [...state.grant.keys(), ...end.grant.keys()].map(entryAt).filter(({ to }) => subjects.has(to));
  const concerns = ({ plan: { kind }, id }: Edit): boolean =>
    kind === "role"
      ? held.some(({ role }) => role === id)
      : subjects.has(kind === "grant" ? entryAt(id).to : id);
  const byPlan = [
    ...groupBy(
      all.filter((edit) => !isNewRole(edit) && concerns(edit)),
      ({ plan }) => plan,
    ).values(),
  ];

  const judge = (edits: readonly Edit[]): Lockout[] => {
    const [first] = edits;
    const lost = first && lostRights(login, state, stateAfter(start, edits));
    if (!first || !lost) return [];
    const others = [...new Set(edits.map(({ plan }) => plan))].slice(1).map(({ key }) => `"${key}"`);
    const cause = others.length > 0 ? `Together with ${others.join(", ")}, this` : "This";
    const isAdded = edits.some(({ plan, fields }) => plan.kind === "grant" && fields);
    const why = isAdded ? " A grant hides all that its subject inherits from the paths above." : "";
    const summary = `${cause} would take ${lost} away from "${login}", which this run logs in as.${why}`;
    const fix = "Apply it with another login. To swap one grant for another, apply the new one first.";
    return [{ plan: first.plan, diagnostic: error({ code: "own-rights", summary, fix }) }];
  };
  const alone = byPlan.flatMap((edits) => [...judge(edits), ...judge(edits.slice(0, 1))].slice(0, 1));
  if (alone.length > 0) return alone;
  const having = (isWanted: (plan: AccessPlan) => boolean): Edit[] =>
    byPlan.flat().filter(({ plan }) => isWanted(plan));
  const mixes = [
    having(() => true),
    having(({ action }) => action === "create"),
    having(({ action }) => action !== "create"),
    having(({ action }) => action === "destroy"),
  ];
  return mixes.flatMap(judge).slice(0, 1);
}

import type * as z from "zod";
import type { Terms } from "../../../engine/approval";
import type { Referent } from "../../../engine/gate/erasure";
import { settingsKind } from "../../../kinds/settings/kind";
import type { SettingsSpec, SettingsStep, WantedField } from "../../../kinds/settings/model";
import { withoutStamp } from "../../../kinds/settings/unstamped";
import type { Reference } from "../../../spec/declaration";
import { type Diagnostic, error } from "../../../spec/diagnostic";
import { fixed, matching, notA, type Reader, type Schema } from "../../../spec/props/schema";
import { referenceOr, referenceTo } from "../../../spec/references";
import { type Entry, entryId, idList, idsIn, ROOT } from "../fields";
import { nameIn, withNames } from "./named";
import { roleKind } from "./role";
import { tokenKind } from "./token";
import { userKind } from "./user";
import { plainName, tokenId, userId, yesOrNo } from "./values";

type Optional<Value> = z.ZodOptional<Schema<Value>>;
type GrantShape = Record<"group" | "path" | "pool" | "storage", Optional<string>> &
  Record<"user" | "token", Optional<string | Reference>> & {
    role: Schema<string | Reference>;
    guest: Optional<Reference>;
    propagate: Optional<boolean>;
  };

export type GrantProps = z.output<z.ZodObject<GrantShape>>;

const PART = String.raw`(?:/\w[\w.-]*)`;
const BELOW_ROOT = [
  `access(?:/(?:groups|realm)${PART}?)?`,
  `mapping${PART}{0,2}`,
  `nodes${PART}?`,
  `pool${PART}{0,3}`,
  `sdn(?:/(?:controllers|dns|fabrics|ipams|prefix-lists|route-maps)${PART}?|/zones${PART}{0,3})?`,
  `storage${PART}?`,
  String.raw`vms(?:/[1-9]\d{2,8})?`,
];
const PATH = new RegExp(`^/(?:${BELOW_ROOT.join("|")})?$`);

const aclPath: Reader<string> = (value) => {
  const path = typeof value === "string" ? value.replace(/(?<=[^/])\/$/, "") : "";
  const fix =
    'Use "/", or a path at or below /access, /mapping, /nodes, /pool, /sdn, /storage or /vms, such as "/vms/100".';
  return PATH.test(path) ? path : notA("a path of Proxmox's access list", value, fix);
};

const grantee: Reader<string> = (value) =>
  value === ROOT
    ? notA("a user that a grant can change", value, "It may do everything already.")
    : userId(value);

const shape = (): GrantShape => ({
  role: referenceOr(plainName("a role"), "a Role of this cluster", "role"),
  user: referenceOr(grantee, "a User of this cluster", "user").optional(),
  token: referenceOr(tokenId, "an ApiToken of this cluster", "api-token").optional(),
  group: fixed(plainName("a group")).optional(),
  path: fixed(aclPath).optional(),
  pool: fixed(matching(/^\w[\w.-]*(?:\/\w[\w.-]*){0,2}$/, "the name of a pool")).optional(),
  storage: fixed(plainName("a storage")).optional(),
  guest: fixed(referenceTo("a guest of this cluster", "vm", "container")).optional(),
  propagate: yesOrNo.optional(),
});

const SUBJECTS = ["user", "token", "group"] as const;
const PLACES = ["path", "pool", "storage", "guest"] as const;

/** Without `referents`, a guest goes by its key. */
function entryOf(props: GrantProps, referents?: ReadonlyMap<string, Referent>): Entry {
  const { role, user, token, group, path, pool, storage, guest } = props;
  const ofGuest = guest && `/vms/${referents?.get(guest.key)?.id ?? `<${guest.key}>`}`;
  return {
    role: nameIn(role),
    path: path ?? ofGuest ?? (pool === undefined ? `/storage/${storage}` : `/pool/${pool}`),
    to: nameIn(user ?? token ?? `@${group}`),
  };
}

function validate({ props, path }: SettingsSpec<GrantProps>): Diagnostic[] {
  return [SUBJECTS, PLACES].flatMap((choices) => {
    const stated = choices.filter((prop) => prop in props);
    if (stated.length === 1) return [];
    const summary = `A grant takes one of ${choices.join(", ")}, and this states ${stated.join(" and ") || "none"}.`;
    const code = stated.length === 0 ? "prop-missing" : "prop-invalid";
    return error({ code, path, prop: stated[1] ?? choices[0], summary, fix: "State exactly one." });
  });
}

const idOf = (props: GrantProps): string => entryId(entryOf(props));

const plain = settingsKind({
  name: "grant",
  noun: "grant",
  shape,
  idOf,
  validate,
  wanted: ({ spec: { props }, referents }) => {
    const { role, path, to } = entryOf(props, referents);
    // A new guest's id is only a forecast.
    const words = props.guest && `the guest "${props.guest.key}"`;
    return new Map<string, WantedField>([
      ["role", { prop: "role", value: role }],
      ["path", { prop: "path", value: path, words }],
      ["to", { prop: "user", value: to }],
      ["propagate", { prop: "propagate", value: String(props.propagate ?? true) }],
    ]);
  },
});

const claimed = withoutStamp(plain, entryId);

/** The field that lists the entries that a changed grant had, until those are removed. */
export const REPLACES = "replaces";

/** Its role, path and subject are its id. So a change adds the new entry, and then removes the old one. */
const plan: typeof claimed.plan = (task, live, mayErase) => {
  const { goal, intent } = task;
  const spec = goal === "declared" ? intent.spec : undefined;
  const wanted = spec ? entryId(entryOf(spec.props, intent.referents)) : (live?.id ?? "");
  const named = spec ? { ...intent, spec: { ...spec, defaultName: live?.id ?? wanted } } : intent;
  const work = claimed.plan({ goal, intent: named }, live, mayErase);
  if (!live || goal === "prune") return work;
  const old = [live.id, ...idsIn(live.fields[REPLACES])].filter((id) => id !== wanted);
  const removals = old.map((before): SettingsStep => ({
    type: "set",
    effect: "live",
    key: REPLACES,
    before,
  }));
  const { action, steps } = work.plan;
  return {
    ...work,
    plan: {
      ...work.plan,
      action: action === "none" && old.length > 0 ? "update" : action,
      steps: spec ? [...steps, ...removals] : [...removals, ...steps],
    },
    // The lock knows each entry for as long as it may exist.
    locked: work.locked && { ...work.locked, claim: idList([wanted, ...old]) },
  };
};

const describe = (step: SettingsStep): string =>
  step.type === "set" && step.key === REPLACES
    ? `remove the old grant "${step.before}"`
    : plain.describe(step);

/** The steps that follow a `create` say all that its id does, and allow for a guest's id to move. */
const termsOf = (step: SettingsStep): Terms =>
  step.type === "create" ? { does: ["create"], values: { type: "create" } } : plain.termsOf(step);

export const grantKind = withNames(
  {
    ...claimed,
    plan,
    describe,
    termsOf,
    nameAmong: ({ props }, referents) => entryId(entryOf(props, referents)),
  },
  { role: roleKind, user: userKind, token: tokenKind },
  idOf,
);

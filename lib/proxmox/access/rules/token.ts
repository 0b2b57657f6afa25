import { normalize } from "node:path";
import type * as z from "zod";
import { settingsKind } from "../../../kinds/settings/kind";
import type { SettingsStep } from "../../../kinds/settings/model";
import { LOCK_FILE_NAME } from "../../../slots/lock-file";
import type { Reference } from "../../../spec/declaration";
import { error } from "../../../spec/diagnostic";
import { fixed, matching, Mistake, notA, type Reader, type Schema } from "../../../spec/props/schema";
import { referenceOr } from "../../../spec/references";
import { UNFINISHED } from "../fields";
import { checkDefaultName, nameIn, withNames } from "./named";
import { userKind } from "./user";
import { expiry, isOnByDefault, lastPartOf, statedFields, text, tokenName, userId, yesOrNo } from "./values";

type TokenShape = Record<
  "name" | "comment" | "expires" | "secretFile" | "secretVersion",
  z.ZodOptional<Schema<string>>
> & { user: Schema<string | Reference>; privilegeSeparation: z.ZodOptional<Schema<boolean>> };

export type TokenProps = z.output<z.ZodObject<TokenShape>>;

const secretFile: Reader<string> = (value) => {
  const fix =
    'Write it like "secrets/csi.token". It starts at the project\'s folder, and "~" is not expanded.';
  const path = matching(/^(?!~|.*(?:^|[/\\])\.{0,2}$)\P{Cc}{1,200}$/u, "the path of a file", fix)(value);
  if (path instanceof Mistake) return path;
  const isRewritten = normalize(path)
    .split(/[/\\]/)
    .some((part) => [LOCK_FILE_NAME, "cdktf.out", ".slotwise"].includes(part));
  return isRewritten ? notA("a place for a secret, since slotwise or cdktf rewrites it", value, fix) : path;
};

const version = matching(/^[\w.:-]{1,40}$/, "a version", 'Use a number, or a word such as "2030-01".');

const shape = (): TokenShape => ({
  user: referenceOr(userId, "a User of this cluster", "user"),
  name: fixed(tokenName).optional(),
  secretFile: fixed(secretFile).optional(),
  secretVersion: fixed((value) => version(Number.isFinite(value) ? String(value) : value)).optional(),
  privilegeSeparation: yesOrNo.optional(),
  expires: expiry.optional(),
  comment: text.optional(),
});

const idOf = ({ user, name }: TokenProps, key: string): string =>
  `${nameIn(user)}!${name ?? lastPartOf(key)}`;

const FIRST_VERSION = "version 1";

const plain = settingsKind({
  name: "api-token",
  noun: "API token",
  usedBy: ["grant"],
  shape,
  idOf,
  validate: ({ props, key, path }) => checkDefaultName(tokenName, props.name ?? lastPartOf(key), path),
  wanted: ({ spec: { props } }, live) => {
    const { comment, expires, privilegeSeparation, secretVersion, secretFile: file } = props;
    const unstated = !live || live.fields.secret === UNFINISHED ? FIRST_VERSION : live.fields.secret;
    const value = secretVersion === undefined ? unstated : `version ${secretVersion}`;
    return new Map([
      ...statedFields({ comment, expires, privilegeSeparation }),
      ["secret", { prop: "secretVersion", value, words: `${value}, into ${file}` }],
    ]);
  },
  isSame: isOnByDefault("privilegeSeparation"),
  review: ({ spec }, _live, steps) => {
    if (spec.props.secretFile !== undefined || !steps.some(issuesSecret)) return [];
    const summary = "Proxmox shows a token's secret only once, and the stack does not say where it goes.";
    const fix = 'State a file, such as "secrets/csi.token".';
    return [error({ code: "prop-missing", prop: "secretFile", summary, fix })];
  },
});

export const issuesSecret = (step: SettingsStep): boolean => step.type === "set" && step.key === "secret";

function describe(step: SettingsStep): string {
  if (step.type !== "set" || !issuesSecret(step)) return plain.describe(step);
  if (step.before === undefined) return `issue a new secret (${step.words})`;
  const why = step.before === UNFINISHED ? "an earlier run did not finish" : "the old one stops working";
  return `replace its secret (${step.words}): ${why}`;
}

export const tokenKind = withNames({ ...plain, describe }, { user: userKind }, idOf);

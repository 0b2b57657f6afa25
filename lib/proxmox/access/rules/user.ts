import * as z from "zod";
import { settingsKind } from "../../../kinds/settings/kind";
import type { SettingsStep, WantedField } from "../../../kinds/settings/model";
import { error } from "../../../spec/diagnostic";
import { fixed, matching, notA, type Schema } from "../../../spec/props/schema";
import { secret } from "../../../spec/props/values";
import type { SecretRef } from "../../../spec/secret";
import { groupField, MEMBER, realmOf, ROOT } from "../fields";
import { expiry, isOnByDefault, plainName, statedFields, text, userId, yesOrNo } from "./values";

type Optional<Value> = z.ZodOptional<Schema<Value>>;
type UserShape = Record<"comment" | "email" | "firstName" | "lastName" | "expires", Optional<string>> & {
  name: Schema<string>;
  enabled: Optional<boolean>;
  groups: Optional<string[]>;
  password: Optional<SecretRef>;
};

export type UserProps = z.output<z.ZodObject<UserShape>>;

const EMAIL = /^(?=.{0,254}$)(?:[\w+~-]+(?:\.[\w+~-]+)*@[a-z\d-]+(?:\.[a-z\d-]+)*)?$/i;
const NOT_ROOT = "Proxmox keeps it for itself. An ApiToken can still name it as its user.";

const shape = (): UserShape => ({
  name: fixed((value) =>
    value === ROOT ? notA("a user that a stack can own", value, NOT_ROOT) : userId(value),
  ),
  comment: text.optional(),
  email: fixed(matching(EMAIL, "an email address")).optional(),
  firstName: text.optional(),
  lastName: text.optional(),
  enabled: yesOrNo.optional(),
  expires: expiry.optional(),
  groups: z.array(fixed(plainName("a group"))).optional(),
  password: secret.optional(),
});

const plain = settingsKind({
  name: "user",
  noun: "user",
  usedBy: ["api-token", "grant"],
  shape,
  idOf: ({ name }) => name,
  validate: ({ props: { name, password }, path }) => {
    if (!password || realmOf(name) === "pve") return [];
    const summary = `The password of "${name}" is kept by the realm "${realmOf(name)}", and not by Proxmox.`;
    const fix = 'Remove it, or use the realm "pve".';
    return [error({ code: "prop-invalid", path, prop: "password", summary, fix })];
  },
  wanted: ({ spec: { props } }, live) => {
    const { comment, email, firstName, lastName, enabled, expires, groups = [], password } = props;
    // It cannot be read back, so the record says which version was written. Dropping the prop changes nothing.
    const written = password ? `version ${password.version ?? 1}` : live?.fields.password;
    return new Map<string, WantedField>([
      ...statedFields({ comment, email, firstName, lastName, enabled, expires }),
      ...groups.map((group) => [groupField(group), { prop: "groups", value: MEMBER }] as const),
      ["password", { prop: "password", value: written }],
    ]);
  },
  isSame: isOnByDefault("enabled"),
});

function describe(step: SettingsStep): string {
  if (step.type !== "set") return plain.describe(step);
  if (step.key === "password") return `set the password (${step.after})`;
  return step.key.startsWith(groupField(""))
    ? `${step.after ? "join" : "leave"} the ${step.key}`
    : plain.describe(step);
}

export const userKind: typeof plain = { ...plain, describe };

import * as z from "zod";
import { settingsKind } from "../../../kinds/settings/kind";
import type { SettingsStep } from "../../../kinds/settings/model";
import { withoutStamp } from "../../../kinds/settings/unstamped";
import { fixed, matching, Mistake, notA, type Reader, refined } from "../../../spec/props/schema";
import { privilegeList, privilegesIn, roleClaim } from "../fields";
import { checkDefaultName } from "./named";
import { lastPartOf, plainName } from "./values";

const roleName: Reader<string> = (value) => {
  const name = plainName("a role")(value);
  // A number would pass for a guest's id.
  if (name instanceof Mistake || !/^(?:pve|(?:Administrator|NoAccess|\d+)$)/i.test(name)) return name;
  const fix =
    'Proxmox keeps "Administrator", "NoAccess" and all that starts with "PVE", and a number alone will not do. A Grant takes a built-in role by its name.';
  return notA("a name for a role of your own", value, fix);
};

const privilege = matching(/^[A-Za-z]+(?:\.[A-Za-z]+)+$/, "one privilege", 'Write it like "VM.Audit".');

const shape = (): { name: z.ZodOptional<z.ZodType<string>>; privileges: z.ZodType<string> } => ({
  name: fixed(roleName).optional(),
  privileges: refined(z.array(fixed(privilege)), privilegeList),
});

export type RoleProps = z.output<z.ZodObject<ReturnType<typeof shape>>>;

const plain = settingsKind({
  name: "role",
  noun: "role",
  usedBy: ["grant"],
  shape,
  idOf: ({ name }, key) => name ?? lastPartOf(key),
  validate: ({ defaultName, path }) => checkDefaultName(roleName, defaultName, path),
  wanted: ({ spec }) =>
    new Map([["privileges", { prop: "privileges", value: spec.props.privileges || undefined }]]),
});

/** The whole list is too long to compare by eye. */
function describe(step: SettingsStep): string {
  if (step.type !== "set") return plain.describe(step);
  const only = (verb: string, from?: string, other?: string): string[] => {
    const names = privilegesIn(from).filter((name) => !privilegesIn(other).includes(name));
    return names.length > 0 ? [`${verb} ${names.join(", ")}`] : [];
  };
  return [...only("add", step.after, step.before), ...only("remove", step.before, step.after)].join("; ");
}

export const roleKind = withoutStamp({ ...plain, describe }, roleClaim);

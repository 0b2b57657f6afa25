import { fail } from "../errors";
import { PRIVILEGES } from "../model/privileges";
import { formatted, listOf, matching, type Field } from "./field";
import { pattern } from "./formats";

const REALM = String.raw`[A-Za-z][\w.-]+`;
const USER = String.raw`[^\s:/]+@${REALM}`;

const whole = (source: string): RegExp => new RegExp(`^${source}$`);

export const userId: Field = {
  ...formatted((id) => {
    if (id.length < 3) fail(`user name '${id}' is too short`);
    if (id.length > 64) fail(`user name '${id}' is too long (${id.length} > 64)`);
    if (!whole(USER).test(id)) fail(`value '${id}' does not look like a valid user name`);
  }),
  maxLength: 64,
};
export const tokenName = matching(whole(REALM));
export const tokenId = pattern(
  whole(`${USER}!${REALM}`),
  (id) => `value '${id}' does not look like a valid token ID`,
);
export const userOrTokenId = matching(whole(`${USER}(!${REALM})?`));
export const groupId = pattern(/^[\w.-]+$/, (id) => `group name '${id}' contains invalid characters`);
export const roleId = pattern(/^[\w.-]+$/, (id) => `role name '${id}' contains invalid characters`);
export const password: Field = { type: "string", minLength: 8, maxLength: 64 };
export const emailOrNothing: Field = {
  ...pattern(
    /^([\w+~-]+(\.[\w+~-]+)*@[a-z\d-]+(\.[a-z\d-]+)*)?$/i,
    () => "value does not look like a valid email address",
  ),
  maxLength: 254,
};
export const privilegeList = listOf(
  formatted((name, { release }) => {
    if (!PRIVILEGES[release].includes(name)) fail(`invalid privilege '${name}'`);
  }),
);

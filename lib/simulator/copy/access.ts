import { randomUUID } from "node:crypto";
import { z } from "zod";
import { newUser, ROOT } from "../access/accounts";
import { type AccessState, accessSchema, type Token, type User } from "../access/state";
import { builtInRoles } from "../model/privileges";
import type { Config, Credentials } from "../model/state";
import { omit } from "../records";
import { type Release, splitList } from "../schema/field";
import { only, type Reader, row, rows } from "./reader";

const usersReply = z.array(z.looseObject({ userid: z.string(), tokens: rows.nullish() }));
const grantType = accessSchema.shape.acl.element.shape.type;

/** Without `keys`, which are those of a second factor. */
function userOf(fields: Config): User {
  const details = only(fields, "firstname", "lastname", "email", "comment");
  return {
    id: fields.userid ?? "",
    enable: fields.enable !== "0",
    expire: Number(fields.expire) || 0,
    groups: splitList(fields.groups ?? ""),
    details: omit(details, (key) => details[key] === ""),
  };
}

const tokenOf = (user: string, { tokenid, expire, privsep, comment }: Config): Token => ({
  id: `${user}!${tokenid}`,
  secret: randomUUID(),
  expire: Number(expire) || 0,
  privsep: privsep !== "0",
  comment,
});

/** Root gets the simulator's own password and token. Nobody else has a password, and each token has a new secret. */
export async function copyAccess(
  reader: Reader,
  release: Release,
  { password, tokens: [own] }: Credentials,
): Promise<AccessState> {
  const [accounts = [], groups, roles, acl] = await Promise.all([
    reader.read("the users", "/access/users", usersReply, { full: "1" }),
    reader.list("the groups", "/access/groups"),
    reader.list("the roles", "/access/roles"),
    reader.list("the access list", "/access/acl"),
  ]);
  const users = accounts.map(({ tokens: _tokens, ...fields }) => userOf(row.parse(fields)));
  const root = users.find(({ id }) => id === ROOT) ?? newUser(ROOT);
  const tokens = accounts.flatMap((user) => (user.tokens ?? []).map((token) => tokenOf(user.userid, token)));
  const builtIn = builtInRoles(release);
  return {
    users: [{ ...root, enable: true, expire: 0, password }, ...users.filter((user) => user !== root)],
    tokens: [
      ...tokens.filter(({ id }) => id !== own.id),
      { id: own.id, secret: own.secret, expire: 0, privsep: false },
    ],
    groups: groups.map(({ groupid: id = "", comment }) => ({ id, comment })),
    roles: roles.flatMap(({ roleid: id = "", privs = "" }) =>
      builtIn.has(id) ? [] : { id, privileges: splitList(privs) },
    ),
    acl: acl.flatMap(({ path = "", type: stated, ugid = "", roleid = "", propagate }) => {
      const type = grantType.safeParse(stated).data;
      return type ? { path, type, ugid, roleid, propagate: propagate !== "0" } : [];
    }),
  };
}

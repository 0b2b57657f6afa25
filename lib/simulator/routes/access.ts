import { ApiError, fail } from "../errors";
import type { Call } from "../model/call";
import { userOf } from "../model/logins";
import { privilegesMatching, privilegesOfRole } from "../model/privileges";
import { each, mapValues } from "../records";
import { flag, integer, required, text, words, type Shape } from "../schema/field";
import { route, type Route } from "./route";

const STANDARD_PATHS = words("/ /access /access/groups /nodes /pool /sdn /storage /vms");

/** How a login's answer groups privileges for the web interface. */
const CAPABILITIES = {
  access: /^(User|Group|Permissions)\./,
  dc: /^(SDN\.|Sys\.(Audit|Modify))/,
  mapping: /^(Mapping|Permissions)\./,
  nodes: /^(Sys|Permissions)\./,
  sdn: /^(SDN|Permissions)\./,
  storage: /^(Datastore|Permissions)\./,
  vms: /^(VM|Permissions)\./,
};

const LOGIN: Shape = {
  username: required(text),
  password: required(text),
  realm: text,
  "new-format": flag,
  otp: text,
  "tfa-challenge": text,
};
const TOKEN: Shape = { privsep: flag, expire: integer(0), comment: text };
const ACL: Shape = { path: required(text), roles: required(text), tokens: required(text) };

const asFlags = (privileges: readonly string[]): object => each(privileges, 1);

function logIn({ cluster, params }: Call): object {
  const name = params.text("username");
  const username = name.includes("@") ? name : `${name}@${params.text("realm")}`;
  const challenge = params.get("tfa-challenge");
  const password = params.text("password");
  // `otp` does not spare the second call, and is refused in it.
  const login =
    challenge === undefined
      ? cluster.logins.logIn(username, password)
      : cluster.logins.finishLogin(username, challenge, params.get("otp") === undefined ? password : "");
  if (!login) throw new ApiError(401, "authentication failure");
  const answer = { username, ticket: login.ticket, CSRFPreventionToken: login.csrfToken };
  if (login.needsSecondFactor) return { ...answer, NeedTFA: 1 };
  const cap = mapValues(CAPABILITIES, (pattern) => asFlags(privilegesMatching(pattern, cluster.release)));
  return { ...answer, cap };
}

/** A token is not its user, so without a privilege it sees nobody. */
function listUsers({ cluster, caller, params }: Call): object[] {
  const { users, credentials } = cluster.logins;
  const tokensOf = (user: string): object[] =>
    credentials.tokens
      .filter(({ id }) => userOf(id) === user)
      .map(({ id, acl, expire = 0 }) => ({ tokenid: id.replace(/.*!/, ""), expire, privsep: acl ? 1 : 0 }));
  if (params.get("enabled") === "0") return [];
  return [...new Set(users)]
    .toSorted()
    .filter((user) => user === caller.id || caller.may("/access/groups", "User.Modify", "Sys.Audit"))
    .map((userid) => ({
      userid,
      enable: 1,
      expire: 0,
      "realm-type": userid.replace(/.*@/, ""),
      ...(params.flag("full") && { groups: "", tokens: tokensOf(userid) }),
    }));
}

function permissions({ cluster, caller, params }: Call): object {
  const asked = params.get("path");
  if (asked !== undefined) return { [asked]: asFlags(caller.privilegesOn(asked)) };
  const pooled = cluster
    .allGuests()
    .filter(({ pool }) => pool)
    .map(({ vmid }) => `/vms/${vmid}`);
  const paths = [...STANDARD_PATHS, ...Object.keys(caller.acl ?? {}), ...pooled];
  return Object.fromEntries(
    paths
      .filter((path) => caller.privilegesOn(path).length > 0)
      .map((path) => [path, asFlags(caller.privilegesOn(path))]),
  );
}

function createToken({ cluster, caller, params }: Call): object {
  caller.needs("/access/groups", "User.Modify");
  const user = params.text("userid");
  const id = `${user}!${params.text("tokenid")}`;
  if (!cluster.logins.users.includes(user)) fail(`no such user ('${user}')`);
  if (cluster.logins.token(id)) fail("Token already exists.");
  const acl = params.get("privsep") === "0" ? undefined : {};
  const { secret } = cluster.logins.addToken({ id, acl, expire: params.number("expire") });
  return { "full-tokenid": id, value: secret, info: params.pick(TOKEN) };
}

function grantRoles({ cluster, caller, params }: Call): void {
  const path = params.text("path");
  caller.needs(path, "Permissions.Modify");
  if (!path.startsWith("/")) fail(`invalid ACL path '${path}'`);
  const granted = params
    .list("roles")
    .flatMap((role) => privilegesOfRole(role, cluster.release) ?? fail(`role '${role}' does not exist`));
  for (const id of params.list("tokens")) {
    const { acl } = cluster.logins.token(id) ?? fail(`no such token '${id}'`);
    if (acl) acl[path] = [...new Set([...(acl[path] ?? []), ...granted])];
  }
}

export const accessRoutes: readonly Route[] = [
  route("POST /access/ticket", LOGIN, logIn),
  route("GET /access/permissions", { path: text }, permissions),
  route("GET /access/users", { enabled: flag, full: flag }, listUsers),
  route("POST /access/users/{userid}/token/{tokenid}", TOKEN, createToken),
  route("PUT /access/acl", ACL, grantRoles),
];

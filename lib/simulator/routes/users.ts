import { randomUUID } from "node:crypto";
import { newUser, ROOT, storedText } from "../access/accounts";
import type { Token, User } from "../access/state";
import { fail, forbid, reject, withContext } from "../errors";
import type { Call } from "../model/call";
import { emailOrNothing, groupId, password, tokenName, userId } from "../schema/account-formats";
import {
  flag,
  integer,
  listOf,
  matching,
  onlyIn,
  required,
  text,
  textUpTo,
  type Shape,
} from "../schema/field";
import { configId } from "../schema/formats";
import { route, type Route } from "./route";

const userid = required(userId);
const DETAILS: Shape = {
  firstname: textUpTo(1024),
  lastname: textUpTo(1024),
  email: emailOrNothing,
  comment: textUpTo(2048),
  keys: matching(/^[\da-zA-Z!=]{0,4096}$/),
};
const USER: Shape = { ...DETAILS, userid, enable: flag, expire: integer(0), groups: listOf(groupId) };
const TOKEN: Shape = { privsep: flag, expire: integer(0), comment: text };

const REALMS = ["pam", "pve"];
const MAY_LOOK = ["User.Modify", "Sys.Audit"];

const realmOf = (id: string): string => id.replace(/.*@/, "");

/** Over all users, or over one of this user's groups. */
function mayManage({ caller }: Call, { groups }: User, privileges: readonly string[]): boolean {
  const paths = ["/access/groups", ...groups.map((group) => `/access/groups/${group}`)];
  return paths.some((path) => caller.may(path, ...privileges));
}

function managedUser(call: Call, ...privileges: string[]): User {
  const user = call.cluster.accounts.user(call.params.text("userid"));
  return mayManage(call, user, privileges) ? user : forbid();
}

/** One who manages only some groups must name them, even to change something else. */
function checkGroupsParameter({ cluster, caller, params }: Call): void {
  if (caller.may("/access/groups", "User.Modify")) return;
  if (params.list("groups").length === 0) caller.needs("/access/groups", "User.Modify");
  for (const group of params.list("groups")) {
    const path = `/access/groups/${group}`;
    if (!cluster.accounts.groups.has(group) || !caller.may(path, "User.Modify"))
      forbid(`${path}, User.Modify`);
  }
}

function checkRealm({ caller, params }: Call): void {
  caller.needs(`/access/realm/${realmOf(params.text("userid"))}`, "Realm.AllocateUser");
}

function describeUser({ enable, expire, details }: User): object {
  // An empty field of the user's line is read back only if a later one is filled.
  const email = (details.comment ?? details.keys) ? "" : undefined;
  return { enable: Number(enable), expire, email, ...details };
}

const nameOf = ({ id }: Token): string => id.replace(/.*!/, "");

const describeToken = ({ expire, privsep, comment }: Token): object => ({
  expire,
  privsep: Number(privsep),
  comment,
});

const tokenRows = (tokens: readonly Token[]): object[] =>
  tokens.map((token) => ({ tokenid: nameOf(token), ...describeToken(token) }));

/** A token is not its user, so without a privilege it sees nobody. */
function listUsers(call: Call): object[] {
  const { cluster, caller, params } = call;
  return [...cluster.accounts.users.values()]
    .filter((user) => user.id === caller.id || mayManage(call, user, MAY_LOOK))
    .filter(({ enable }) => params.selects("enabled", enable ? "1" : "0"))
    .toSorted((a, b) => (a.id < b.id ? -1 : 1))
    .map((user) => {
      const tokens = tokenRows(cluster.accounts.tokensOf(user.id));
      return {
        userid: user.id,
        ...describeUser(user),
        "realm-type": REALMS.find((realm) => realm === realmOf(user.id)),
        ...(params.flag("full") && {
          groups: user.groups.join(","),
          tokens: tokens.length > 0 ? tokens : null,
        }),
      };
    });
}

function readUser(call: Call): object {
  const user = managedUser(call, ...MAY_LOOK);
  const tokens = call.cluster.accounts
    .tokensOf(user.id)
    .map((token) => [nameOf(token), describeToken(token)] as const);
  return {
    ...describeUser(user),
    groups: user.groups,
    tokens: tokens.length > 0 ? Object.fromEntries(tokens) : null,
  };
}

function save({ cluster, params }: Call, user: User): void {
  const missing = params.list("groups").find((group) => !cluster.accounts.groups.has(group));
  if (missing) fail(`no such group '${missing}'`);
  const kept = params.get("groups") === undefined || params.flag("append") ? user.groups : [];
  user.groups = [...new Set([...kept, ...params.list("groups")])].toSorted();
  if (params.get("enable")) user.enable = params.flag("enable");
  user.expire = params.number("expire") ?? user.expire;
  for (const [key, sent] of Object.entries(params.pick(DETAILS))) {
    const value = storedText(sent);
    if (value) user.details[key] = value;
    else delete user.details[key];
  }
  cluster.accounts.users.set(user.id, user);
}

/** The only Linux account that the nodes have is root's. */
function setPassword(user: User, value: string): void {
  const realm = realmOf(user.id);
  if (!REALMS.includes(realm)) fail(`auth domain '${realm}' does not exist`);
  if (realm === "pam" && user.id !== ROOT)
    fail(`change password failed: user '${user.id.replace(/@pam$/, "")}' does not exist`);
  user.password = value;
}

function createUser(call: Call): void {
  const { cluster, params } = call;
  const user = newUser(params.text("userid"));
  checkRealm(call);
  checkGroupsParameter(call);
  withContext("create user failed: ", () => {
    if (cluster.accounts.users.has(user.id)) fail(`user '${user.id}' already exists`);
    if (params.get("password")) setPassword(user, params.text("password"));
    save(call, user);
  });
}

function updateUser(call: Call): void {
  call.cluster.accounts.user(call.params.text("userid"));
  checkGroupsParameter(call);
  const user = managedUser(call, "User.Modify");
  withContext("update user failed: ", () => save(call, user));
}

function deleteUser(call: Call): void {
  checkRealm(call);
  const { id } = managedUser(call, "User.Modify");
  call.cluster.accounts.removeUser(id);
  delete call.cluster.logins.credentials.totp?.[id];
}

function changePassword(call: Call): void {
  const { cluster, caller, params } = call;
  if (cluster.accounts.tokens.has(caller.id))
    forbid("URI '/access/password' not available with API token, need proper ticket.\n");
  const isOwn = caller.id === params.text("userid");
  if (!isOwn) checkRealm(call);
  const user = isOwn ? cluster.accounts.user(caller.id) : managedUser(call, "User.Modify");
  if (!caller.isRoot) {
    if (!isOwn && realmOf(user.id) === "pam") forbid();
    const confirmation =
      params.get("confirmation-password") ??
      reject("confirmation-password", "password is required to modify user");
    if (confirmation !== cluster.accounts.user(caller.id).password) fail("invalid credentials");
  }
  setPassword(user, params.text("password"));
}

/** Users manage their own tokens, but not through a token. A missing user is refused like a forbidden one. */
function tokenOwner(call: Call): string {
  const user = call.cluster.accounts.users.get(call.params.text("userid"));
  return user && (user.id === call.caller.id || mayManage(call, user, ["User.Modify"])) ? user.id : forbid();
}

function tokenRoute(method: string, params: Shape, handle: (call: Call, id: string) => unknown): Route {
  return route(
    `${method} /access/users/{userid}/token/{tokenid}`,
    { ...params, userid, tokenid: tokenName },
    (call) => handle(call, `${tokenOwner(call)}!${call.params.text("tokenid")}`),
  );
}

function createToken({ cluster, params }: Call, id: string): object {
  if (cluster.accounts.tokens.has(id)) reject("tokenid", "Token already exists.");
  const token: Token = {
    id,
    secret: randomUUID(),
    privsep: params.get("privsep") !== "0",
    expire: params.number("expire") ?? 0,
    comment: storedText(params.get("comment")),
  };
  cluster.accounts.tokens.set(id, token);
  // What was sent comes back as it was sent, as text.
  const info = { privsep: 1, ...params.pick(TOKEN), comment: params.get("comment") || undefined };
  return { "full-tokenid": id, value: token.secret, info };
}

function updateToken({ cluster, params }: Call, id: string): object {
  const token = cluster.accounts.token(id);
  const unknown = params.list("delete").find((key) => key !== "comment");
  if (unknown)
    fail(
      `updating token info failed: 400 Parameter verification failed.\ndelete: unknown option '${unknown}'`,
    );
  if (params.get("privsep")) token.privsep = params.flag("privsep");
  token.expire = params.number("expire") ?? token.expire;
  token.comment =
    params.list("delete").length > 0 ? undefined : storedText(params.get("comment") ?? token.comment);
  if (params.flag("regenerate")) token.secret = randomUUID();
  return {
    ...describeToken(token),
    ...params.pick({ privsep: flag, expire: text }),
    ...(params.flag("regenerate") && { "full-tokenid": id, value: token.secret }),
  };
}

export const userRoutes: readonly Route[] = [
  route("GET /access/users", { enabled: flag, full: flag }, listUsers),
  route("POST /access/users", { ...USER, password }, createUser),
  route("GET /access/users/{userid}", { userid }, readUser),
  route("PUT /access/users/{userid}", { ...USER, append: { ...flag, requires: "groups" } }, updateUser),
  route("DELETE /access/users/{userid}", { userid }, deleteUser),
  route(
    "PUT /access/password",
    { userid, password: required(password), "confirmation-password": { ...password, minLength: 5 } },
    changePassword,
  ),
  route("GET /access/users/{userid}/token", { userid }, (call) =>
    tokenRows(call.cluster.accounts.tokensOf(tokenOwner(call))),
  ),
  tokenRoute("POST", TOKEN, createToken),
  tokenRoute("GET", {}, ({ cluster }, id) => describeToken(cluster.accounts.token(id))),
  tokenRoute("PUT", { ...TOKEN, delete: listOf(configId), regenerate: onlyIn(9, flag) }, updateToken),
  tokenRoute("DELETE", {}, ({ cluster: { accounts } }, id) => accounts.removeToken(accounts.token(id).id)),
];

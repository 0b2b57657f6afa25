import { userOf } from "../access/accounts";
import { ApiError } from "../errors";
import type { Call } from "../model/call";
import { Caller } from "../model/caller";
import type { Cluster } from "../model/cluster";
import { each, mapValues } from "../records";
import { userOrTokenId } from "../schema/account-formats";
import { flag, required, text, words, type Shape } from "../schema/field";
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

/** Each group counts what is held in its own part of the tree. What is held on a pool counts for its members. */
function capabilitiesOf(cluster: Cluster, user: Caller): object {
  const paths = [...STANDARD_PATHS, "/mapping", ...cluster.accounts.acl.paths()];
  return mapValues(CAPABILITIES, (pattern, group) => {
    const parts = [group === "dc" ? "" : group, ...(group === "vms" || group === "storage" ? ["pool"] : [])];
    const held = paths
      .filter((path) => parts.includes(path.split("/")[1] ?? ""))
      .flatMap((path) => [...user.privilegesOn(path).keys()]);
    return each(
      held.filter((name) => pattern.test(name)),
      1,
    );
  });
}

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
  return { ...answer, cap: capabilitiesOf(cluster, new Caller(cluster, username)) };
}

function pooledPaths({ vms, containers, pools }: Cluster): string[] {
  return [
    ...[...vms.values(), ...containers.values()].filter(({ pool }) => pool).map(({ vmid }) => `/vms/${vmid}`),
    ...[...pools.values()].flatMap(({ storages }) => storages.map((id) => `/storage/${id}`)),
  ];
}

/** A privilege's value says whether it propagates, so one with 0 is held too. */
function permissions({ cluster, caller, params }: Call): object {
  const subject = new Caller(cluster, params.get("userid") ?? caller.id);
  if (subject.id !== caller.id && userOf(subject.id) !== caller.id) caller.needs("/access", "Sys.Audit");
  const heldOn = (path: string): object => mapValues(Object.fromEntries(subject.privilegesOn(path)), Number);
  const asked = params.get("path");
  if (asked) return { [asked]: heldOn(asked) };
  return Object.fromEntries(
    [...STANDARD_PATHS, ...cluster.accounts.acl.paths(), ...pooledPaths(cluster)]
      .map((path) => [path, heldOn(path)] as const)
      .filter(([, held]) => Object.keys(held).length > 0),
  );
}

export const accessRoutes: readonly Route[] = [
  route("POST /access/ticket", LOGIN, logIn),
  route("GET /access/domains", {}, ({ cluster }) => cluster.realms.map((realm) => ({ realm, type: realm }))),
  route("GET /access/permissions", { path: text, userid: userOrTokenId }, permissions),
];

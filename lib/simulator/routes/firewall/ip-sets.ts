import { fail, reject } from "../../errors";
import { asSetEntry, checkCidr } from "../../firewall/addresses";
import { aliasReference, resolveEntry } from "../../firewall/references";
import type { IpSet } from "../../firewall/state";
import { flag, formatted, required, text, type Shape } from "../../schema/field";
import type { Route } from "../route";
import {
  assertUnchanged,
  digest,
  firewallRoute,
  nameUpTo,
  withDigest,
  type FirewallCall,
  type Owner,
} from "./owner";

const name = required(nameUpTo(64));
const cidr = required(
  formatted((value) => {
    if (!aliasReference(value)) checkCidr(value);
  }),
);
const ENTRY: Shape = { name, cidr, nomatch: flag, comment: text };

const find = ({ file }: FirewallCall, wanted: string): IpSet | undefined =>
  file.ipSets.find((set) => set.name === wanted);

const setOf = (call: FirewallCall): IpSet =>
  find(call, call.params.text("name")) ?? fail(`no such IPSet '${call.params.text("name")}'`);

const setRows = ({ file }: FirewallCall): object[] =>
  file.ipSets.map((set) => ({ name: set.name, comment: set.comment }));

function complaintAbout({ scope }: FirewallCall, entry: string): string | undefined {
  return resolveEntry(scope, entry) ? undefined : `no such alias '${aliasReference(entry)?.name}'`;
}

function entryRows(call: FirewallCall): { cidr: string }[] {
  return setOf(call).entries.map((entry) => {
    const complaint = complaintAbout(call, entry.cidr);
    return { ...entry, nomatch: entry.nomatch ? 1 : undefined, errors: complaint && { cidr: complaint } };
  });
}

/** With `rename` it changes a set's name or comment. Rules do not follow a new name. */
function postSet(call: FirewallCall): void {
  const { file, params } = call;
  const wanted = params.text("name");
  const from = params.get("rename");
  if (from === undefined) {
    if (find(call, wanted)) reject("name", `IPSet '${wanted}' already exists`);
    file.ipSets.push({ name: wanted, comment: params.get("comment"), entries: [] });
    return;
  }
  assertUnchanged(call, setRows(call));
  const set = find(call, from) ?? reject("name", `IPSet '${from}' does not exist`);
  if (wanted !== from && find(call, wanted)) reject("name", `IPSet '${wanted}' does already exist`);
  set.name = wanted;
  set.comment = params.get("comment") ?? set.comment;
}

function deleteSet(call: FirewallCall): void {
  const doomed = setOf(call);
  if (doomed.entries.length > 0 && !call.params.flag("force")) fail(`IPSet '${doomed.name}' is not empty`);
  call.file.ipSets = call.file.ipSets.filter((set) => set !== doomed);
}

function addEntry(call: FirewallCall): void {
  const { params } = call;
  const { entries } = setOf(call);
  const given = params.text("cidr");
  const complaint = complaintAbout(call, given);
  if (complaint) fail(complaint);
  const added = aliasReference(given) ? given : asSetEntry(given);
  if (entries.some((entry) => entry.cidr === added)) reject("cidr", `address '${added}' already exists`);
  if (/\/0+$/.test(added)) reject("cidr", "a zero prefix is not allowed in ipset entries");
  entries.push({ cidr: added, nomatch: params.flag("nomatch"), comment: params.get("comment") });
}

/** An entry is found only as the list spells it. */
function entryIn<Entry extends { cidr: string }>({ params }: FirewallCall, entries: readonly Entry[]): Entry {
  return entries.find((entry) => entry.cidr === params.text("cidr")) ?? reject("cidr", "no such IP/Network");
}

/** What is not restated is cleared. */
function updateEntry(call: FirewallCall): void {
  assertUnchanged(call, entryRows(call));
  const entry = entryIn(call, setOf(call).entries);
  entry.nomatch = call.params.flag("nomatch");
  entry.comment = call.params.get("comment");
}

function deleteEntry(call: FirewallCall): void {
  assertUnchanged(call, entryRows(call));
  const set = setOf(call);
  set.entries = set.entries.filter((entry) => entry.cidr !== call.params.text("cidr"));
}

export const ipSetRoutes = (owner: Owner): Route[] => [
  firewallRoute(owner, "GET /ipset", {}, (call) => withDigest(setRows(call))),
  firewallRoute(owner, "POST /ipset", { name, rename: nameUpTo(64), comment: text, digest }, postSet),
  firewallRoute(owner, "GET /ipset/{name}", { name }, (call) => withDigest(entryRows(call))),
  firewallRoute(owner, "POST /ipset/{name}", ENTRY, addEntry),
  firewallRoute(owner, "DELETE /ipset/{name}", { name, force: flag }, deleteSet),
  firewallRoute(owner, "GET /ipset/{name}/{cidr*}", { name, cidr }, (call) =>
    entryIn(call, withDigest(entryRows(call))),
  ),
  firewallRoute(owner, "PUT /ipset/{name}/{cidr*}", { ...ENTRY, digest }, updateEntry),
  firewallRoute(owner, "DELETE /ipset/{name}/{cidr*}", { name, cidr, digest }, deleteEntry),
];

import type { FirewallFile, FirewallState, Rule } from "../firewall/state";
import type { Config, Vm } from "../model/state";
import { guestPath, labelOf } from "./guests";
import { pathOf, type Reader, row, without } from "./reader";

const ruleOf = (listed: Config): Rule => ({ enable: "0", ...without(listed, "pos", "ipversion", "errors") });

async function copyFile(reader: Reader, owner: string, root: string): Promise<FirewallFile> {
  const what = `the firewall of ${owner}`;
  const list = (...parts: string[]): Promise<Config[]> => reader.list(what, root + pathOf(...parts));
  const [options = {}, rules, aliases, sets, groups] = await Promise.all([
    reader.read(what, `${root}/options`, row),
    list("rules"),
    list("aliases"),
    list("ipset"),
    root.startsWith("/cluster/") ? list("groups") : [],
  ]);
  const [ipSets, filledGroups] = await Promise.all([
    Promise.all(
      sets.map(async ({ name = "", comment }) => {
        const entries = (await list("ipset", name)).map((entry) => ({
          cidr: entry.cidr ?? "",
          nomatch: entry.nomatch === "1",
          comment: entry.comment,
        }));
        return { name, comment, entries };
      }),
    ),
    Promise.all(
      groups.map(async ({ group: name = "", comment }) => ({
        name,
        comment,
        rules: (await list("groups", name)).map(ruleOf),
      })),
    ),
  ]);
  return {
    options: without(options),
    rules: rules.map(ruleOf),
    aliases: aliases.map(({ name = "", cidr = "", comment }) => ({ name, cidr, comment })),
    ipSets,
    groups: filledGroups,
  };
}

/** The datacenter's, and that of each of `guests`, which costs four requests. */
export async function copyFirewall(reader: Reader, guests: readonly Vm[]): Promise<FirewallState> {
  const ofGuest = async (guest: Vm): Promise<[number, FirewallFile]> => [
    guest.vmid,
    await copyFile(reader, labelOf(guest), `${guestPath(guest)}/firewall`),
  ];
  const [cluster, files] = await Promise.all([
    copyFile(reader, "the datacenter", "/cluster/firewall"),
    Promise.all(guests.map(ofGuest)),
  ]);
  return { cluster, guests: Object.fromEntries(files) };
}

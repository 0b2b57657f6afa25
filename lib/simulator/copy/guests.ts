import { freshVm, wordFor } from "../model/cluster";
import type { Config, Vm } from "../model/state";
import { mapValues } from "../records";
import { PASSWORD_MASK } from "../vm/config";
import { only, pathOf, type Reader, row, rows, without } from "./reader";

export const guestPath = ({ node, type, vmid }: Vm): string => pathOf("nodes", node, type ?? "qemu", vmid);

export const labelOf = (guest: Vm): string => `${wordFor(guest)} ${guest.vmid}`;

/** Proxmox masks the password in most replies, but not in all. A container's environment often holds secrets. */
function withoutSecrets(section: Config): Config {
  return mapValues(without(section, "lxc"), (value, key) => {
    if (key === "env") return value.replace(/=[^\0]*/g, `=${PASSWORD_MASK}`);
    return key === "cipassword" ? PASSWORD_MASK : value;
  });
}

function sectionOf(listed: readonly Config[], column: string): Config {
  const entries = listed.flatMap(({ key = "", [column]: value }): [string, string][] =>
    value === undefined ? [] : [[key, value]],
  );
  return Object.fromEntries(entries);
}

async function snapshotsOf(reader: Reader, guest: Vm): Promise<Vm["snapshots"]> {
  const what = `the snapshots of ${labelOf(guest)}`;
  const path = `${guestPath(guest)}/snapshot`;
  const listed = (await reader.list(what, path)).filter(({ name }) => name !== "current");
  return Promise.all(
    listed.map(async ({ name = "", ...fields }) => {
      const config = await reader.read(what, path + pathOf(name, "config"), row);
      return { name, config: withoutSecrets(config ?? only(fields, "parent", "snaptime")) };
    }),
  );
}

/** As far as the cluster's listing tells, which is all that is known of one that cannot be read. */
function outlineOf(listed: Config): Vm {
  const { type, vmid, node = "", pool, name, template } = listed;
  const isContainer = type === "lxc";
  const config = {
    ...only(listed, "tags", "lock"),
    ...(name && { [isContainer ? "hostname" : "name"]: name }),
    ...(template === "1" && { template }),
  };
  return {
    ...freshVm(config),
    type: isContainer ? type : undefined,
    vmid: Number(vmid),
    node,
    pool,
    startCount: 0,
  };
}

/** One request, and more only if it has snapshots. */
async function complete(reader: Reader, guest: Vm): Promise<Vm> {
  const listed = await reader.read(`the config of ${labelOf(guest)}`, `${guestPath(guest)}/pending`, rows);
  if (!listed) return guest;
  const config = withoutSecrets(sectionOf(listed, "value"));
  const removals = listed.filter((each) => Number(each.delete) > 0);
  return {
    ...guest,
    config,
    pending: withoutSecrets(sectionOf(listed, "pending")),
    deletions: mapValues(sectionOf(removals, "delete"), (mode) => mode === "2"),
    snapshots: config.parent === undefined ? [] : await snapshotsOf(reader, guest),
  };
}

export async function copyGuests(
  reader: Reader,
  resources: readonly Config[],
  onlineNodes: readonly string[],
): Promise<Vm[]> {
  // The states in the cluster's listing lag, and those in a node's do not.
  const lists = onlineNodes.flatMap((node) =>
    ["qemu", "lxc"].map((type) => reader.list(`the power states on ${node}`, pathOf("nodes", node, type))),
  );
  const states = new Map((await Promise.all(lists)).flat().map(({ vmid, status }) => [vmid, status]));
  const guests = resources.filter(({ type }) => type === "qemu" || type === "lxc");
  return Promise.all(
    guests.map(async (listed) => {
      const guest = outlineOf(listed);
      if (!onlineNodes.includes(guest.node)) {
        reader.lacks(`the config of ${labelOf(guest)}`, `node ${guest.node} is down`);
        return guest;
      }
      const isUp = ["running", "paused"].includes(states.get(listed.vmid) ?? listed.status ?? "");
      if (isUp) guest.power = listed.status === "paused" ? "paused" : "running";
      return complete(reader, guest);
    }),
  );
}

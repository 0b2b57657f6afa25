import { isOwnedBy } from "../../engine/observed";
import { GUEST_PREFIX, isFirewallKey } from "../../kinds/firewall/spec";
import type { ObservedVm } from "../../kinds/guest/observed";
import { guestsOf, type VmSpec } from "../../kinds/guest/spec";
import type { ClusterSpec } from "../../spec/cluster";
import { type Diagnostic, note, warning } from "../../spec/diagnostic";
import { apiPath, type ProxmoxClient } from "../client";
import { unlessRefused } from "../cluster/failures";
import { apiTypeOf } from "../cluster/guest-type";
import { OPTION_KEYS } from "./guest";
import { DATACENTER, readRules, readValues } from "./replies";
import { fieldsOf } from "./rule-fields";

interface Place {
  readonly node: string;
  readonly id: string;
  readonly isContainer?: boolean;
}

export const firewallPath = ({ node, id, isContainer }: Place): string =>
  apiPath`/nodes/${node}/${apiTypeOf({ isContainer })}/${id}/firewall`;

/** The guest with its firewall among its settings, in two requests. */
export async function withFirewall(client: ProxmoxClient, guest: ObservedVm): Promise<ObservedVm> {
  const path = firewallPath(guest);
  const [options, { rows }] = await Promise.all([
    readValues(client, `${path}/options`),
    readRules(client, `${path}/rules`),
  ]);
  const known = Object.entries(options).filter(([key]) => OPTION_KEYS.includes(key));
  const all = [...known, ...Object.entries(fieldsOf(rows))];
  const settings = Object.fromEntries(all.map(([key, value]) => [GUEST_PREFIX + key, value]));
  return { ...guest, settings: { ...guest.settings, ...settings } };
}

/** Reads the firewall of those guests only whose stack states one, or once did. */
export class FirewallReader {
  private readonly keys: ReadonlySet<string>;
  private readonly adopters: readonly VmSpec[];

  constructor(
    private readonly client: ProxmoxClient,
    private readonly cluster: ClusterSpec,
  ) {
    const specs = guestsOf(cluster).filter(({ firewall }) => firewall);
    this.keys = new Set(specs.flatMap(({ key, formerly = key }) => [key, formerly]));
    this.adopters = specs.filter(({ adopt }) => adopt);
  }

  async complete(guest: ObservedVm): Promise<ObservedVm> {
    return this.isWanted(guest) ? withFirewall(this.client, guest) : guest;
  }

  private isWanted(guest: ObservedVm): boolean {
    const { id, name: actual, indexed } = guest;
    if (isOwnedBy(guest, this.cluster.owner))
      return this.keys.has(guest.record.key) || guest.record.managed.some(isFirewallKey);
    return this.adopters.some(({ vmid, defaultName, name = defaultName }) =>
      vmid === undefined ? indexed || name.toLowerCase() === actual.toLowerCase() : String(vmid) === id,
    );
  }
}

/** One request, and none unless a guest states a firewall. */
export async function datacenterNotes(client: ProxmoxClient, cluster: ClusterSpec): Promise<Diagnostic[]> {
  if (!guestsOf(cluster).some(({ firewall }) => firewall)) return [];
  const options = await readValues(client, `${DATACENTER}/options`).catch(unlessRefused);
  if (!options) {
    const summary =
      "This login cannot see whether the datacenter's firewall is on. While that is off, nothing is filtered.";
    return [note({ code: "firewall-off", summary, fix: "To have that checked, grant Sys.Audit on /." })];
  }
  if (Number(options.enable) > 0) return [];
  const summary =
    "The datacenter's firewall is off, so nothing is filtered, whatever a guest's `firewall` says.";
  const fix =
    "Turn it on in Proxmox once its rules let you reach the nodes. slotwise never does, since that could lock you out.";
  return [warning({ code: "firewall-off", summary, fix })];
}

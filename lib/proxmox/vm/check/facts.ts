import * as z from "zod";
import type { ResourcePlan } from "../../../engine/plan";
import type { ObservedVm } from "../../../kinds/guest/observed";
import { apiPath, type Params } from "../../client/params";
import { Catalog } from "../../cluster/catalog";
import { says, unlessRefused } from "../../cluster/failures";
import { idOfSid } from "../../cluster/guest-type";
import { Memo } from "../../../spec/memo";
import {
  contentReply,
  haReply,
  mappingsReply,
  type Network,
  networksReply,
  poolsReply,
  statusReply,
} from "../../cluster/replies";
import { parseBoolean, parseProperties, toList } from "../../codec/property-string";
import { changingRules } from "../../ha/pause";
import { mappingsAfter } from "../../mapping/planned";
import { typeOf } from "../../storage-types";
import type { DriverContext } from "../context";
import { vmPath } from "../read/reader";

const text = z.union([z.string(), z.number()]).transform(String);
const flag = text.transform((value) => parseBoolean(value) === true).default(false);
const list = z.union([z.array(z.string()), text.transform(toList)]).default([]);

const optionsReply = z.object({
  "allowed-tags": list,
  "registered-tags": list,
  "user-tag-access": z
    .union([
      z.object({ "user-allow": z.string().optional() }),
      text.transform((each) => parseProperties(each)),
    ])
    .optional(),
});
const rulesReply = z.array(
  z.object({
    rule: text,
    type: z.string(),
    resources: list,
    nodes: list,
    affinity: z.string().optional(),
    strict: flag,
    disable: flag,
  }),
);
const groupsReply = z.array(z.object({ group: text, nodes: list, restricted: flag, nofailback: flag }));
const replicationReply = z.array(z.object({ guest: text, target: z.string() }));

export type HaRule = z.output<typeof rulesReply>[number];

/** What the checks ask the cluster, each thing at most once and only where a plan touches it. */
export class Facts {
  readonly catalog: Catalog;
  /** Those of every kind in this run. */
  readonly plans: readonly ResourcePlan[];
  private readonly answers = new Memo<unknown>();

  constructor(readonly context: DriverContext) {
    this.catalog = context.catalog;
    this.plans = context.run.plans;
  }

  private get<T>(path: string, schema: z.ZodType<T>, params?: Params): Promise<T> {
    const load = (): Promise<T> => this.context.client.get(path, schema, params);
    // One path is always read with one schema.
    return this.answers.get(JSON.stringify([path, params]), load) as Promise<T>;
  }

  /** Undefined where this version lacks it, or the login may not ask. Then Proxmox has the last word. */
  private tryGet<T>(path: string, schema: z.ZodType<T>): Promise<T | undefined> {
    const load = (): Promise<T | undefined> => this.context.client.get(path, schema).catch(unlessRefused);
    return this.answers.get(path, load) as Promise<T | undefined>;
  }

  networks(node: string): Promise<Network[]> {
    return this.get(apiPath`/nodes/${node}/network`, networksReply, { type: "any_bridge" });
  }

  async takesVlans(vnet: string): Promise<boolean | undefined> {
    const all = await this.tryGet("/cluster/sdn/vnets", z.array(z.object({ vnet: text, vlanaware: flag })));
    return all?.find((each) => each.vnet === vnet)?.vlanaware;
  }

  /** As the run leaves them. `after`: a guest's own, since it cannot count on a change that it does not wait for. */
  async mappings(kind: string, after?: readonly string[]): Promise<z.output<typeof mappingsReply>> {
    const plans = this.plans.filter(
      ({ key, action }) => action === "destroy" || (after?.includes(key) ?? true),
    );
    return mappingsAfter(await this.get(`/cluster/mapping/${kind}`, mappingsReply), kind, plans);
  }

  async volumes(
    node: string,
    storage: string,
    filter: { content: string; vmid?: string },
  ): Promise<string[]> {
    const rows = await this.get(apiPath`/nodes/${node}/storage/${storage}/content`, contentReply, filter);
    return rows.map(({ volid }) => volid);
  }

  async cpuTypes(node: string): Promise<string[] | undefined> {
    const schema = z.array(z.object({ name: text }));
    return (await this.tryGet(apiPath`/nodes/${node}/capabilities/qemu/cpu`, schema))?.map(
      ({ name }) => name,
    );
  }

  async machines(node: string): Promise<string[] | undefined> {
    const schema = z.array(z.object({ id: text }));
    return (await this.tryGet(apiPath`/nodes/${node}/capabilities/qemu/machines`, schema))?.map(
      ({ id }) => id,
    );
  }

  async runningMachine(vm: ObservedVm): Promise<string | undefined> {
    return (await this.tryGet(`${vmPath(vm)}/status/current`, statusReply))?.["running-machine"];
  }

  async pools(): Promise<string[]> {
    return (await this.get("/pools", poolsReply)).map(({ poolid }) => poolid);
  }

  options(): Promise<z.output<typeof optionsReply> | undefined> {
    return this.tryGet("/cluster/options", optionsReply);
  }

  async haResource(id: string | undefined): Promise<z.output<typeof haReply>[number] | undefined> {
    return (await this.tryGet("/cluster/ha/resources", haReply))?.find(({ sid }) => idOfSid(sid) === id);
  }

  /** Less those of ours that this run changes, which make way. */
  async haRules(id: string | undefined): Promise<HaRule[]> {
    const all = await this.tryGet("/cluster/ha/rules", rulesReply);
    const naming = all?.filter(({ resources }) => resources.some((sid) => idOfSid(sid) === id)) ?? [];
    const changing = naming.length > 0 ? changingRules(this.context) : [];
    return naming.filter(({ rule }) => !changing.includes(rule));
  }

  /** "rules" where version 9 has replaced them. */
  haGroups(): Promise<z.output<typeof groupsReply> | "rules" | undefined> {
    return this.answers.get("groups", () =>
      this.context.client
        .get("/cluster/ha/groups", groupsReply)
        .catch((cause: unknown) => (says(cause, /migrated to rules/) ? "rules" : unlessRefused(cause))),
    ) as ReturnType<Facts["haGroups"]>;
  }

  /** The nodes that it is replicated to. Only ZFS can be. */
  async replicas({ id, node, disks }: ObservedVm): Promise<string[]> {
    const storages = await Promise.all(disks.map(({ storage }) => this.catalog.storage(node, storage)));
    if (!storages.some((storage) => storage && typeOf(storage).stream === "zfs")) return [];
    const jobs = (await this.tryGet("/cluster/replication", replicationReply)) ?? [];
    return jobs.filter(({ guest }) => guest === id).map(({ target }) => target);
  }
}

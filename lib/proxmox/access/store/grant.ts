import type { Assignment, Circumstances, Round, Search } from "../../../engine/driver";
import type { Inventory } from "../../../engine/observed";
import { applyChanges } from "../../../kinds/guest/diff";
import type { Draft } from "../../../kinds/guest/draft";
import type { SettingsWrite } from "../../../kinds/settings/driver";
import type { ObservedSettings, SettingsSpec, SettingsTypes } from "../../../kinds/settings/model";
import { Claims } from "../../../kinds/settings/unstamped";
import { valueAt } from "../../../spec/declaration";
import { warning } from "../../../spec/diagnostic";
import type { Params, ProxmoxClient } from "../../client";
import { poolsReply } from "../../cluster/replies";
import type { ProxmoxConnection } from "../../connection";
import { useOneOf } from "../../vm/check/checked-vm";
import { grant as need } from "../../vm/check/privileges";
import { type Entry, entryAt, entryId, idList, idsIn, privilegesIn, subjectOf } from "../fields";
import { type AccessPlan, editsOf } from "../forecast";
import { type GrantProps, REPLACES } from "../rules/grant";
import { type Review, TO_SEE } from "./review";
import { AccessDriver, AccessStore, type Permitting, type Problem, unknownName } from "./store";

export function driveGrants(link: ProxmoxConnection): AccessDriver<GrantProps> {
  return new GrantDriver("grant", new GrantStore(link, "grant", TO_SEE.grants));
}

export async function writeEntry(client: ProxmoxClient, id: string, params: Params): Promise<void> {
  const { role, path, to } = entryAt(id);
  const { type, name } = subjectOf(to);
  await client.write("PUT", "/access/acl", { path, roles: role, [`${type}s`]: name, ...params });
}

/** Who may make such a thing may also hand on the rights that they have on it. */
const ALLOCATORS: Readonly<Record<string, string | undefined>> = {
  vms: "VM.Allocate",
  storage: "Datastore.Allocate",
  pool: "Pool.Allocate",
};

class GrantDriver extends AccessDriver<GrantProps> {
  private listed: readonly ObservedSettings[] = [];
  /** The ids of the entries that a grant is to leave. */
  private readonly left = new Set<string>();

  override async observe(search: Search<SettingsSpec<GrantProps>>): Promise<Inventory<ObservedSettings>> {
    const inventory = await super.observe(search);
    this.listed = inventory.found;
    this.left.clear();
    return inventory;
  }

  override supervise(
    assignment: Assignment<SettingsTypes<GrantProps>>,
    run: Circumstances<SettingsTypes<GrantProps>>,
  ): Promise<boolean> {
    const { id, steps } = assignment.reviewed;
    const leaves = steps.some((step) => step.type === "set" && step.key === REPLACES && step.before === id);
    if (leaves && id !== undefined) this.left.add(id);
    return super.supervise(assignment, run);
  }

  /** Proxmox drops an entry with its guest, which the same run may destroy first. The new entry is still due. */
  override async read(id: string): Promise<ObservedSettings | undefined> {
    const live = await super.read(id);
    return live ?? (this.left.has(id) ? this.listed.find((each) => each.id === id) : undefined);
  }

  /** A grant that has changed goes on under the id of its new entry. */
  override async perform(
    round: Round<SettingsTypes<GrantProps>>,
    live: ObservedSettings | undefined,
  ): Promise<string> {
    const id = await super.perform(round, live);
    const changes = round.plan.steps.filter((step) => step.type === "set");
    return live ? entryId(applyChanges(live.fields, changes)) : id;
  }
}

class GrantStore extends AccessStore<GrantProps> {
  private readonly claims = new Claims();
  /** By the id of a changed grant's newest entry: the others that it may still have. */
  private readonly replaced = new Map<string, readonly string[]>();

  async list(search?: Search<SettingsSpec<GrantProps>>): Promise<ObservedSettings[]> {
    const grants = await this.directory.grants();
    const ids = new Set(grants.map(({ id }) => id));
    if (search) this.learn(search, ids);
    return grants.map((grant) => {
      const old = this.replaced.get(grant.id)?.filter((id) => ids.has(id)) ?? [];
      const fields = old.length > 0 ? { ...grant.fields, [REPLACES]: idList(old) } : grant.fields;
      return { ...grant, fields, record: this.claims.get(grant.id) };
    });
  }

  async create(write: SettingsWrite<GrantProps>): Promise<void> {
    if (await this.isMade(write)) return;
    const { record, fields } = write;
    this.claims.set(record.id, record);
    await writeEntry(this.client, record.id, { propagate: fields.propagate === "true" });
  }

  async update(
    live: ObservedSettings,
    { record, changes, fields }: SettingsWrite<GrantProps>,
  ): Promise<void> {
    const id = entryId(fields);
    const old = [live.id, ...idsIn(live.fields[REPLACES])].filter((each) => each !== id);
    this.claims.set(id, { ...record, id });
    this.replaced.set(id, old);
    if (changes.some(({ key }) => key !== REPLACES))
      await writeEntry(this.client, id, { propagate: fields.propagate === "true" });
    else for (const each of old) await writeEntry(this.client, each, { delete: true });
  }

  async remove({ id }: ObservedSettings, permitting: Permitting): Promise<void> {
    const { permit, things } = await permitting();
    permit.demand(things);
    await writeEntry(this.client, id, { delete: true });
  }

  draft({ id, fields }: ObservedSettings): Draft {
    const { role, path, to } = entryAt(id);
    const { type, name } = subjectOf(to);
    const propagate = fields.propagate === "false" ? false : undefined;
    return { props: { role, [type]: name, path, propagate }, remarks: [], warnings: [] };
  }

  protected async problemsOf(plan: AccessPlan, review: Review, props?: GrantProps): Promise<Problem[]> {
    if (plan.steps.every(({ type }) => type === "record")) return [];
    const problems = editsOf(plan, review.before).map(async ({ id, fields }): Promise<Problem[]> => {
      const entry = entryAt(id);
      const lack = await this.lackOfRights(entry, review);
      if (!fields) return [lack];
      const isTaken = review.before.grant.has(id) && !this.mayTake(plan, id);
      const summary = `The grant "${id}" already exists, and is not this one.`;
      const fix = "If the stack does not declare it, add `adopt: true` to take it over.";
      return [
        lack,
        isTaken ? { code: "grant-conflict", summary, fix } : undefined,
        ...(await missingNames(entry, review)),
        await this.missingPlace(entry.path, review, props),
      ];
    });
    return (await Promise.all(problems)).flat();
  }

  /** A line of the lock stands for the first that exists of the entries that it claims. */
  private learn({ lock, locked }: Search<SettingsSpec<GrantProps>>, ids: ReadonlySet<string>): void {
    this.replaced.clear();
    this.claims.learn(this.link.spec.owner, lock, locked, ({ claim }) => {
      const [first, ...others] = idsIn(claim).filter((id) => ids.has(id));
      if (first !== undefined) this.replaced.set(first, others);
      return first;
    });
  }

  private mayTake({ key, id: current }: AccessPlan, id: string): boolean {
    if (id === current || this.replaced.get(current)?.includes(id)) return true;
    return !this.claims.has(id) && this.specs.some((spec) => spec.key === key && spec.adopt);
  }

  private async lackOfRights({ role, path }: Entry, { before, after, lacks }: Review): Promise<Problem> {
    const lack = await lacks(need(path, "Permissions.Modify"));
    const [, tree = "", member] = path.split("/");
    const allocator = member && ALLOCATORS[tree];
    if (!lack || !allocator || role === "NoAccess") return lack;
    const handedOn = privilegesIn((after.role.get(role) ?? before.role.get(role))?.privileges);
    const others = await Promise.all([allocator, ...handedOn].map((each) => lacks(need(path, each))));
    return others.some(Boolean) ? lack : undefined;
  }

  /** Proxmox takes a grant on what does not exist. Only what the login could have seen is called missing. */
  private async missingPlace(path: string, { all, lacks }: Review, props?: GrantProps): Promise<Problem> {
    const { pool, storage } = props ?? {};
    if (storage !== undefined) {
      const names = [...new Set(this.link.catalog.listing.storages.map(({ name }) => name))];
      if (names.includes(storage) || (await lacks(need(path, "Datastore.Audit")))) return undefined;
      const summary = `The cluster has no storage "${storage}".`;
      return { code: "storage-missing", prop: "storage", summary, fix: useOneOf(names) };
    }
    const isPlanned = all.some(({ steps }) =>
      steps.some((step) => valueAt(step, ["key"]) === "pool" && valueAt(step, ["after"]) === pool),
    );
    if (pool === undefined || isPlanned || (await lacks(need(path, "Pool.Audit")))) return undefined;
    if ((await this.client.get("/pools", poolsReply)).some(({ poolid }) => poolid === pool)) return undefined;
    const summary = `The cluster has no pool "${pool}", and no guest of this plan makes it.`;
    return { code: "pool-invalid", prop: "pool", summary, fix: "Check its name." };
  }
}

async function missingNames({ role, to }: Entry, { after, groups }: Review): Promise<Problem[]> {
  const { type, name } = subjectOf(to);
  const known = type === "group" ? await groups() : after[type === "user" ? type : "api-token"].keys();
  const summary = `"${name}" has no privilege separation, so it has its user's rights, and this grant changes nothing.`;
  return [
    unknownName("role", "role", role, after.role.keys()),
    unknownName(type, type, name, known),
    after["api-token"].get(name)?.privilegeSeparation === "false"
      ? warning({ code: "grant-without-effect", prop: "token", summary, fix: "Grant it to the user." })
      : undefined,
  ];
}

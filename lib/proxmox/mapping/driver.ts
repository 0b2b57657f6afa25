import type { Search } from "../../engine/driver";
import type { ResourcePlan } from "../../engine/plan";
import { compact, type Draft } from "../../kinds/guest/draft";
import type { Values } from "../../kinds/guest/record";
import { SettingsDriver, type SettingsStore, type SettingsWrite } from "../../kinds/settings/driver";
import type { ObservedSettings, SettingsSpec, SettingsStep } from "../../kinds/settings/model";
import { type Diagnostic, SlotwiseError } from "../../spec/diagnostic";
import { groupBy } from "../../spec/group";
import { freshest } from "../../spec/memo";
import { parseBoolean, printProperties } from "../codec/property-string";
import type { ProxmoxConnection } from "../connection";
import { checkEach } from "../sections/checks";
import { fieldChange, SectionFile } from "../sections/file";
import type { Problem } from "../vm/check/checked-vm";
import { grant, Permissions } from "../vm/check/privileges";
import { type Bus, entriesOf, linesOf, meets } from "./entries";
import { Hardware, needsHardware } from "./hardware";
import { type MappingProps, NOUNS } from "./kind";
import { findUsers, isEnded, stepsFor } from "./users";

export const driveMappings = (link: ProxmoxConnection, bus: Bus): SettingsDriver<MappingProps> =>
  new SettingsDriver(NOUNS[bus], new MappingStore(link, bus));

class MappingStore implements SettingsStore<MappingProps> {
  readonly remove: SectionFile["remove"];
  private readonly file: SectionFile;
  private readonly hardware: Hardware;
  private readonly users = freshest(() => findUsers(this.link, this.bus));
  private observed: readonly ObservedSettings[] = [];

  constructor(
    private readonly link: ProxmoxConnection,
    private readonly bus: Bus,
  ) {
    const path = `/cluster/mapping/${bus}`;
    this.file = new SectionFile(link.client, {
      path,
      idField: "id",
      commentField: "description",
      derived: ["type"],
    });
    this.hardware = new Hardware(link, bus);
    this.remove = this.file.remove;
  }

  /** The listing silently omits what the login may not see, so one that the lock knows is not gone for that alone. */
  async list({ locked }: Search<SettingsSpec<MappingProps>>): Promise<readonly ObservedSettings[]> {
    const { link, bus } = this;
    const found = await this.file.list();
    const permissions = new Permissions(link);
    for (const { id } of link.client.isRootLogin ? [] : locked.values()) {
      if (id === undefined || found.some((each) => each.id === id)) continue;
      const toSee = grant(`/mapping/${bus}/${id}`, "Mapping.Modify", "Mapping.Use", "Mapping.Audit");
      const lacking = await permissions.lacks(toSee);
      if (lacking) throw new SlotwiseError(lacking);
    }
    return (this.observed = found);
  }

  read(id: string): Promise<ObservedSettings | undefined> {
    return this.file.read(id);
  }

  async create(write: SettingsWrite<MappingProps>): Promise<void> {
    await this.file.create(write, { map: await this.mapFor(write) });
  }

  /** Proxmox wants the whole map with every update. */
  async update(live: ObservedSettings, write: SettingsWrite<MappingProps>): Promise<void> {
    const isChanged = write.changes.some(({ key }) => key === "map");
    await this.file.update(live, write, {
      map: isChanged ? await this.mapFor(write, live) : linesOf(live.fields.map),
    });
  }

  /** An entry that is there stays as it is: it is what keeps another card in that slot from being passed through. */
  private mapFor({ fields }: SettingsWrite<MappingProps>, live?: ObservedSettings): Promise<string[]> {
    const lines = entriesOf(fields.map).map(async (stated) => {
      const kept = linesOf(live?.fields.map).find((line) => meets(line, stated));
      if (kept !== undefined) return kept;
      const completion = await this.hardware.complete(stated);
      if ("problem" in completion) throw new SlotwiseError(completion.problem);
      return printProperties(completion.entry);
    });
    return Promise.all(lines);
  }

  readonly usesOf: SettingsStore<MappingProps>["usesOf"] = async (_ids, all = []) => {
    const { uses, unreadable } = await this.users();
    const lasting = uses.filter((use) => !isEnded(use, all));
    return { uses: groupBy(lasting, ({ mapping }) => mapping), unreadable };
  };

  check(plans: readonly ResourcePlan<SettingsStep>[], all: readonly ResourcePlan[]): Promise<Diagnostic[]> {
    const { link, bus } = this;
    return checkEach<MappingProps>(link, plans, (plan, spec) => {
      const isWhole = plan.action === "create" || plan.action === "destroy";
      const modify = grant(`/mapping/${bus}${isWhole ? "" : `/${plan.id}`}`, "Mapping.Modify");
      if (!spec) return { grants: [modify] };
      const live = this.observed.find(({ id }) => id === plan.id);
      const { devices } = spec.props;
      const added = devices.filter(
        (stated) => !linesOf(live?.fields.map).some((line) => meets(line, stated)),
      );
      const mdev = fieldChange(plan, "mdev");
      const canSplit = parseBoolean(mdev ? mdev.after : live?.fields.mdev) === true;
      const looked = mdev ? devices : added;
      const toLook = grant("/", ...(bus === "pci" ? ["Sys.Audit"] : []), "Sys.Modify");
      return {
        grants: [modify, ...(looked.some((stated) => needsHardware(bus, stated)) ? [toLook] : [])],
        problems: async () => [
          ...(await Promise.all(looked.map((stated) => this.deviceProblem(stated, canSplit)))),
          ...(live ? await this.strandedUsers(live, devices, all) : []),
        ],
      };
    });
  }

  private async deviceProblem(stated: Values, isSplit: boolean): Promise<Problem> {
    const completion = await this.hardware.complete(stated);
    if ("problem" in completion) return completion.problem;
    const { canSplit = false } = completion;
    const summary = `${stated.path} on ${stated.node} ${canSplit ? "offers" : "offers no"} mediated devices, and no VM starts with a mapping that says otherwise.`;
    return canSplit === isSplit
      ? undefined
      : { code: "cannot-start", prop: "mdev", summary, fix: `State mdev: ${canSplit}.` };
  }

  /** The VMs that stay on a node which the mapping leaves, and would not start again. */
  private async strandedUsers(
    live: ObservedSettings,
    devices: readonly Values[],
    all: readonly ResourcePlan[],
  ): Promise<Problem[]> {
    const left = entriesOf(live.fields.map)
      .map(({ node }) => node)
      .filter((node) => !devices.some((each) => each.node === node));
    if (left.length === 0) return [];
    return (await this.users()).uses
      .filter((use) => use.mapping === live.id && left.includes(use.node) && use.snapshot === undefined)
      .filter((use) => !isEnded(use, all) && !stepsFor(use, all).some(({ type }) => type === "migrate"))
      .map(({ guest, node }) => ({
        code: "in-use",
        prop: "devices",
        summary: `Its device on ${node} is in use by ${guest}.`,
        fix: "Move that VM, or take the device off it first.",
      }));
  }

  draft({ id, fields }: ObservedSettings): Draft {
    const props = {
      name: id,
      devices: entriesOf(fields.map).map((entry) => ({ node: entry.node, path: entry.path, id: entry.id })),
      mdev: parseBoolean(fields.mdev) || undefined,
      liveMigration: parseBoolean(fields["live-migration-capable"]) || undefined,
      description: fields.description,
    };
    return { props: compact(props), remarks: [], warnings: [] };
  }
}

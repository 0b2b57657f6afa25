import { isOwnedBy, type Unreadable } from "../../../engine/observed";
import { awaitsBootDisk } from "../../../kinds/guest/declared";
import type { VmSearch } from "../../../kinds/guest/driver";
import type { ObservedVm, VmInventory } from "../../../kinds/guest/observed";
import type { Values } from "../../../kinds/guest/record";
import { kindOf, nounOf } from "../../../kinds/guest/words";
import { type Diagnostic, type Finding, warning } from "../../../spec/diagnostic";
import { apiPath } from "../../client";
import { NOT_FORWARDED, ProxmoxError } from "../../client/errors";
import { type Guest, isStub, type Sizes } from "../../cluster/catalog";
import { isNotHere, isRefusal, whyUnreadable } from "../../cluster/failures";
import { apiTypeOf, contentOf, toolOf } from "../../cluster/guest-type";
import { Memo } from "../../../spec/memo";
import { nodeVmsReply } from "../../cluster/replies";
import { waitForStubs } from "../../cluster/tasks";
import { preferredNodes } from "../../ha/nodes";
import { listsAll } from "../../storage-types";
import { indexTag } from "../codec/settings";
import type { DriverContext } from "../context";
import { datacenterNotes } from "../../firewall/guest-reader";
import type { Lookups } from "./reader";

/**
 * One request for each VM with our tag, and a handful for the cluster. Only when a key is not among those
 * is every other VM read too: a tag can be missing, and a duplicate must never be made.
 */
export async function observe(context: DriverContext, search: VmSearch): Promise<VmInventory> {
  const { catalog, spec, reader } = context;
  catalog.forget();
  context.seeds.forget();
  await catalog.refresh();
  const survey = new Survey(context);
  const tag = indexTag(spec.owner);
  const expectedIds = new Set([...search.locked.values(), ...search.vms.map(({ vmid }) => vmid?.toString())]);
  await survey.read((guest) => guest.tags.includes(tag) || expectedIds.has(guest.id));

  const missingKeys = (): string[] => {
    const found = new Set(survey.vms.filter((vm) => isOwnedBy(vm, spec.owner)).map((vm) => vm.record.key));
    const renamed = search.vms.filter(({ key, formerly = key }) => found.has(key) || found.has(formerly));
    for (const { key, formerly = key } of renamed) found.add(key).add(formerly);
    return [...new Set([...search.vms.map(({ key }) => key), ...search.locked.keys()])].filter(
      (key) => !found.has(key),
    );
  };
  const needsTemplates =
    search.rebuild.size > 0 || survey.vms.some(({ record }) => record && awaitsBootDisk(record));
  if (missingKeys().length > 0 || needsTemplates) {
    await waitForStubs(context.client, catalog, catalog.listing.stubs);
    await survey.read(() => true);
  }

  const missing = new Set(missingKeys());
  const absent = search.vms.filter(({ key }) => missing.has(key));
  if (absent.length > 0 || isAnyAstray(search, survey.vms)) await survey.probeNodes();
  const hinted = [...missing].flatMap((key) => search.locked.get(key) ?? []);
  const stated = absent.flatMap(({ vmid }) => vmid?.toString() ?? []);
  const hidden = await hiddenVms(context, [...hinted, ...stated]);
  const names = search.vms.flatMap(({ source }) => (source.kind === "template" ? [source.template] : []));
  return {
    found: survey.vms,
    unreadable: [...survey.unreadable, ...hidden],
    nodes: catalog.listing.onlineNodes,
    downNodes: catalog.listing.nodes.filter((node) => catalog.isDown(node)),
    preferredNodes: preferredNodes(search.vms, catalog.listing.onlineNodes),
    templates: new Map([...new Set(names)].map((name) => [name, findTemplates(name, survey, context)])),
    freeIds: await context.vmids.reserve(
      absent.filter(({ vmid }) => vmid === undefined).length,
      [...hidden.map(({ id }) => id), ...search.heldIds],
      survey.vms,
    ),
    diagnostics: [
      ...(missing.size > 0
        ? catalog.listing.stubs.filter((stub) => reader.isOfItsSort(stub)).map(stubWarning)
        : []),
      // VMs are always observed, so they speak for all guests.
      ...(context.dialect.isContainer ? [] : await datacenterNotes(context.client, spec)),
    ],
  };
}

/** Whether a VM is on a node that its stack does not allow. */
function isAnyAstray({ vms }: VmSearch, found: readonly ObservedVm[]): boolean {
  const nodes = new Map(found.map(({ record, node }) => [record?.key, node]));
  return vms.some(({ key, nodes: allowed }) => allowed && !allowed.includes(nodes.get(key) ?? ""));
}

const MOST_NARROW_LISTINGS = 6;

/** The VMs that one observation has read so far. */
class Survey {
  readonly vms: ObservedVm[] = [];
  readonly unreadable: Unreadable[] = [];
  private readonly visited = new Set<string>();
  private readonly running = new Memo<ReadonlySet<string>>();
  private readonly wholeListings = new Memo<Sizes>();
  private narrowListings = 0;
  private readonly lookups: Lookups;

  constructor(private readonly context: DriverContext) {
    const { catalog } = context;
    const ha = new Memo<ReadonlyMap<string, Values>>();
    this.lookups = {
      highAvailability: () => ha.get("", () => catalog.highAvailability()),
      volumes: (vm, storage) => this.volumesOf(vm, storage),
    };
  }

  async read(isWanted: (guest: Guest) => boolean): Promise<void> {
    const guests = [...this.context.catalog.listing.guests.values()].filter(
      (guest) =>
        this.context.reader.isOfItsSort(guest) &&
        !isStub(guest) &&
        !this.visited.has(guest.id) &&
        isWanted(guest),
    );
    for (const { id } of guests) this.visited.add(id);
    const vms = await Promise.all(guests.map((guest) => this.readOne(guest)));
    for (const vm of vms) if (vm) this.vms.push(vm);
  }

  /** Before a VM is sent to a node that none of those read so far is on. */
  async probeNodes(): Promise<void> {
    const { catalog } = this.context;
    const probes = catalog.listing.onlineNodes.map((node) =>
      this.runningOn(node).catch((cause: unknown) => {
        if (!(cause instanceof ProxmoxError)) throw cause;
        if (cause.status === NOT_FORWARDED) catalog.markDown(node);
      }),
    );
    await Promise.all(probes);
  }

  private async readOne(guest: Guest): Promise<ObservedVm | undefined> {
    const { reader, catalog } = this.context;
    if (!catalog.listing.onlineNodes.includes(guest.node))
      return this.giveUp(guest, `node ${guest.node} is down`);
    try {
      const [running, rows] = await Promise.all([this.runningOn(guest.node), reader.pendingRows(guest)]);
      const vm = await reader.assemble(guest, rows, running.has(guest.id), this.lookups);
      return isStub(vm.traits) ? undefined : vm;
    } catch (cause) {
      const giveUp = (reason: unknown): undefined => this.giveUp(guest, whyUnreadable(reason));
      return isNotHere(cause) ? reader.read(guest.id).catch(giveUp) : giveUp(cause);
    }
  }

  /** A whole listing is slow, and fails while anyone deletes a volume. But one for each VM would not scale. */
  private async volumesOf({ id, node }: ObservedVm, storage: string): Promise<Sizes> {
    const { catalog } = this.context;
    const list = (vmid?: string): Promise<Sizes> =>
      catalog.content(node, storage, { content: contentOf(this.context.dialect), vmid });
    const type = catalog.listing.storages.find(({ name }) => name === storage)?.type ?? "";
    if (!listsAll(type) && this.narrowListings++ < MOST_NARROW_LISTINGS) return list(id);
    return this.wholeListings.get(catalog.placeOf(node, storage), list).catch((cause: unknown) => {
      if (listsAll(type) || isRefusal(cause)) throw cause;
      return list(id);
    });
  }

  private giveUp({ id, node, tags }: Guest, reason: string): undefined {
    this.unreadable.push({ id, node, reason, mayBeOurs: tags.includes(indexTag(this.context.spec.owner)) });
    return undefined;
  }

  private runningOn(node: string): Promise<ReadonlySet<string>> {
    return this.running.get(node, async () => {
      const vms = await this.context.client.get(
        apiPath`/nodes/${node}/${apiTypeOf(this.context.dialect)}`,
        nodeVmsReply,
      );
      return new Set(vms.filter(({ status }) => status !== "stopped").map(({ vmid }) => vmid));
    });
  }
}

/** The listing silently omits what the login may not see, so being absent from it proves nothing. */
async function hiddenVms({ catalog }: DriverContext, ids: readonly string[]): Promise<Unreadable[]> {
  const unlisted = [...new Set(ids)].filter((id) => !catalog.listing.guests.has(id));
  const taken = await Promise.all(unlisted.map((id) => catalog.isTaken(id)));
  return unlisted
    .filter((_, index) => taken[index])
    .map((id) => ({ id, reason: `no VM.Audit on /vms/${id}`, mayBeOurs: false }));
}

function findTemplates(
  name: string,
  { vms, unreadable }: Survey,
  { catalog, dialect }: DriverContext,
): ObservedVm[] | Finding {
  const noun = nounOf(dialect);
  const named = vms.filter((vm) => vm.id === name || vm.name === name);
  if (named.some((vm) => vm.isTemplate)) return named.filter((vm) => vm.isTemplate);
  const suspect = unreadable.find(({ id }) =>
    /^\d+$/.test(name) ? id === name : (catalog.listing.guests.get(id)?.lastName ?? name) === name,
  );
  if (suspect) {
    const summary = `The template "${name}" may be ${noun} ${suspect.id}, which cannot be read (${suspect.reason}), so the ${noun} waits.`;
    return { code: "node-down", summary };
  }
  if (named[0]) {
    const summary = `${noun} ${named[0].id} ("${named[0].name}") is not a template.`;
    return { code: "template-missing", summary, fix: "Convert it to one, or name another." };
  }
  const other = [...catalog.listing.guests.values()].find(
    (guest) => kindOf(guest) !== kindOf(dialect) && [guest.id, guest.lastName].includes(name),
  );
  const known = vms
    .filter((vm) => vm.isTemplate)
    .slice(0, 10)
    .map((vm) => `"${vm.name}" (${vm.id})`);
  const fix =
    known.length > 0
      ? `Use one of ${known.join(", ")}.`
      : `This login sees no template${dialect.isContainer ? " container" : " at all"}: make one, or ${dialect.isContainer ? 'name a file, as "local:vztmpl/…"' : "use `image`"}.`;
  const summary = other
    ? `"${name}" is ${nounOf(other)} ${other.id}, and a ${noun} cannot be cloned from a ${nounOf(other)}.`
    : `There is no template "${name}".`;
  return { code: "template-missing", summary, fix };
}

function stubWarning(stub: Guest): Diagnostic {
  const { id, node, lock } = stub;
  const summary = `${nounOf(stub)} ${id} on ${node} is the remains of a ${lock} task that no longer runs. slotwise skips this vmid.`;
  const fix = `Root can clear it on that node with "${toolOf(stub)} unlock ${id}" and "${toolOf(stub)} destroy ${id}".`;
  return warning({ code: "dead-stub", summary, fix });
}

import { z } from "zod";
import { PlatformError } from "../../../engine/faults";
import { pollUntil } from "../../../engine/poll";
import type { ObservedVm } from "../../../kinds/guest/observed";
import { decode, decodeObject, ignoreFault, list, ref, type VsphereClient } from "../../client";
import type { DataObject, Ref } from "../../data";
import { failure } from "../../failure";
import { isTagKey } from "../keys";
import { type Tag, Tags } from "../tags";
import { attachedAs, recordedVolumes } from "../volumes";
import { findDisks } from "./files";
import { type Listed, listVms } from "./listing";
import {
  type AnyMachine,
  type Holder,
  HOLDER_PATHS,
  isLost,
  type LostMachine,
  readHolder,
  type Machine,
  MACHINE_PATHS,
  readMachine,
  unreadableFinding,
} from "./machine";
import { toObserved } from "./observed";
import { Site } from "./site";

const TASK_WAIT_SECONDS = 3600;

const recentTasks = z.object({ recentTask: list(ref) });
const taskState = z.object({ info: z.object({ state: z.string() }) });

const noResult = (): void => undefined;

/** Reads one datacenter's VMs. */
export class VmReader {
  #site?: Promise<Site>;
  #nextHolders?: Promise<(Holder | LostMachine)[]>;
  #lastHolders = Promise.resolve();
  readonly tags: Tags;
  readonly #refs = new Map<string, Ref>();

  constructor(
    readonly client: VsphereClient,
    private readonly datacenter: string | undefined,
    /** Whether any VM of the stack states tags. Without them the REST API is never needed. */
    private readonly isTagged = false,
  ) {
    this.tags = new Tags(client);
  }

  site(): Promise<Site> {
    return this.#site ?? this.rereadSite();
  }

  rereadSite(): Promise<Site> {
    this.#site = Site.read(this.client, this.datacenter).catch((error: unknown) => {
      this.#site = undefined;
      throw error;
    });
    return this.#site;
  }

  async list(): Promise<Listed[]> {
    const listed = await listVms(this.client, (await this.site()).datacenter);
    for (const { id, ref: vm } of listed) if (id) this.#refs.set(id, vm);
    return listed;
  }

  /** Less those that have been deleted since. */
  async inFull(vms: readonly { readonly ref: Ref }[]): Promise<AnyMachine[]> {
    const refs = vms.map((vm) => vm.ref);
    return (await this.client.readExisting(refs, { VirtualMachine: MACHINE_PATHS })).map(readMachine);
  }

  /** The disks of every VM, from a read that begins after this call. Those who ask during one share the next. */
  holders(): Promise<(Holder | LostMachine)[]> {
    if (this.#nextHolders) return this.#nextHolders;
    this.#nextHolders = this.#lastHolders.then(async () => {
      const { datacenter } = await this.site().finally(() => (this.#nextHolders = undefined));
      return (await this.client.readAll(datacenter, { VirtualMachine: HOLDER_PATHS })).map(readHolder);
    });
    this.#lastHolders = this.#nextHolders.then(noResult, noResult);
    return this.#nextHolders;
  }

  /** Anywhere on the server, not only in the datacenter. */
  async locate(id: string): Promise<Ref | undefined> {
    const vm = await this.#find(
      "FindByUuid",
      { uuid: id, vmSearch: true, instanceUuid: true },
      `the VM ${id}`,
    );
    if (vm) this.#refs.set(id, vm);
    return vm;
  }

  child(parent: Ref, escapedName: string): Promise<Ref | undefined> {
    return this.#find("FindChild", { entity: parent, name: escapedName }, escapedName);
  }

  async #find(method: "FindByUuid" | "FindChild", args: DataObject, what: string): Promise<Ref | undefined> {
    const target = (await this.client.services()).searchIndex;
    return decode(ref.optional(), await this.client.call({ method, target, args, isRead: true }), what);
  }

  /** Undefined only if it is gone. */
  async at(vm: Ref | undefined): Promise<AnyMachine | undefined> {
    return vm && this.client.read(vm, MACHINE_PATHS).then(readMachine, ignoreFault("ManagedObjectNotFound"));
  }

  /** Undefined only if it is gone. A VM that is registered anew keeps its id and gets another reference. */
  async machine(id: string): Promise<Machine | undefined> {
    const machine = (await this.at(this.#refs.get(id))) ?? (await this.at(await this.locate(id)));
    if (!machine || !isLost(machine)) return machine;
    throw new PlatformError("busy", unreadableFinding(machine, machine.name ?? id));
  }

  /** For work on a VM that was there a moment ago. */
  async again({ id, name }: Pick<Machine, "id" | "name">): Promise<Machine> {
    const machine = await this.machine(id);
    if (machine) return machine;
    throw new PlatformError("conflict", { code: "vm-gone", summary: `The VM ${name} has been deleted.` });
  }

  /** By the id of the VM's reference, for those whose tags matter. */
  async tagsOf(machines: readonly Machine[]): Promise<ReadonlyMap<string, readonly Tag[]>> {
    const tagged = machines.filter(({ record }) => this.isTagged || record?.managed.some(isTagKey));
    return this.tags.attachedTo((await this.site()).isStandalone ? [] : tagged.map((machine) => machine.ref));
  }

  async observe(machine: Machine, knownTags?: ReadonlyMap<string, readonly Tag[]>): Promise<ObservedVm> {
    const tags = (knownTags ?? (await this.tagsOf([machine]))).get(machine.ref.id);
    const known = await this.site();
    const host = known.hosts.length > 0 ? machine.host : undefined;
    const isStale = [machine.folder, machine.pool, host].some((each) => each && !known.get(each));
    const site = isStale ? await this.rereadSite() : known;
    // A copy's record names the volumes of its original.
    const recorded = machine.record?.id === machine.id ? recordedVolumes(machine.record) : [];
    const detached = recorded.filter((volume) => attachedAs(machine, volume) === undefined);
    const reachable = detached.filter((volume) =>
      site.datastores.some(({ name }) => volume.startsWith(`[${name}]`)),
    );
    return toObserved(machine, site, await findDisks(this.client, site, reachable), tags);
  }

  /** Waits until no task runs on the VM. */
  async awaitTasks(id: string): Promise<void> {
    const vm = this.#refs.get(id);
    const isIdle = async (): Promise<boolean> =>
      !vm || !(await this.#hasRunningTask(vm).catch(ignoreFault("ManagedObjectNotFound")));
    if ((await pollUntil(this.client, { timeoutSeconds: TASK_WAIT_SECONDS }, isIdle)) === "done") return;
    const summary = `A task on the VM ${id} is still running after ${TASK_WAIT_SECONDS} seconds.`;
    throw failure("vm-busy", summary, "Look at its tasks in vSphere, then run the command again.");
  }

  async #hasRunningTask(vm: Ref): Promise<boolean> {
    const { recentTask } = decodeObject(recentTasks, await this.client.read(vm, ["recentTask"]));
    const tasks = await this.client.readExisting(recentTask, { Task: ["info"] });
    return tasks.some((task) => ["queued", "running"].includes(decodeObject(taskState, task).info.state));
  }
}

import type { Assignment } from "../../engine/driver";
import { PlatformError } from "../../engine/faults";
import { GuestDriver } from "../../kinds/guest/apply/driver";
import type { Describe } from "../../kinds/guest/draft";
import type { GuestReport, Job, Selected, Selection, VmDriver, VmSearch } from "../../kinds/guest/driver";
import type { ObservedVm, VmInventory } from "../../kinds/guest/observed";
import type { VmTypes } from "../../kinds/guest/plan/task";
import type { StepOf, WriteBatch } from "../../kinds/guest/step";
import type { VmPlan } from "../../kinds/guest/vm-plan";
import type { Diagnostic } from "../../spec/diagnostic";
import type { VsphereConnection } from "../connection";
import { checkPlans } from "./check";
import { select } from "./import/select";
import { readGuest } from "./read/guest";
import { readMachines, takeInventory } from "./read/inventory";
import { type AnyMachine, isReadable, type Machine } from "./read/machine";
import type { VmReader } from "./read/reader";
import { vsphereVms } from "./rules";
import { NO_RECORD } from "./volumes";
import { changedMeanwhile, reconfigure, recordOf, type VmWriteContext } from "./write/context";
import { createVm } from "./write/create";
import { awaitCustomization } from "./write/customize";
import { addDevices, removeDevices, updateDevices } from "./write/devices";
import { addDisks, attachDisks, eraseDisks, growDisks, moveDisks } from "./write/disks";
import { moveToHost } from "./write/place";
import { destroy, shutDown, start } from "./write/power";
import { applySettings } from "./write/settings";

export const driveVms = (connection: VsphereConnection): GuestDriver =>
  new GuestDriver(vsphereVms, new VsphereDriver(connection), connection.runProgram);

class VsphereDriver implements VmDriver {
  readonly #connection: VsphereConnection;
  readonly #reader: VmReader;
  #observed: readonly AnyMachine[] = [];
  /** The last reading of each VM, by id, which holds what the planner's model leaves out. */
  readonly #machines = new Map<string, Machine>();
  /** The VMs on which a task may still be running: ours, whose reply was lost, or someone else's. */
  readonly #busy = new Set<string>();

  constructor(connection: VsphereConnection) {
    this.#connection = connection;
    this.#reader = connection.reader;
  }

  async observe(search: VmSearch): Promise<VmInventory> {
    const { owner } = this.#connection.spec;
    const read = await readMachines(this.#reader, owner, search);
    this.#observed = [...read.machines, ...[...read.fromLibraries.values()].filter((each) => "ref" in each)];
    for (const machine of this.#observed.filter(isReadable)) this.#machines.set(machine.id, machine);
    return takeInventory(this.#reader, owner, search, read);
  }

  select(selection: Selection): Promise<Selected> {
    return select(this.#reader, selection);
  }

  async check(plans: readonly VmPlan[]): Promise<Diagnostic[]> {
    const site = await this.#reader.site();
    return checkPlans({ ...this.#connection, site, machines: this.#observed }, plans);
  }

  async describer(): Promise<Describe> {
    return (await import("./import/describe")).describeVsphereVm;
  }

  create(step: StepOf<"create">, job: Job): Promise<string> {
    return createVm(this.#reader, step, job);
  }

  async read(id: string): Promise<ObservedVm | undefined> {
    if (this.#busy.has(id)) await this.#reader.awaitTasks(id);
    this.#busy.delete(id);
    const machine = await this.#reader.machine(id);
    if (!machine) return undefined;
    this.#machines.set(id, machine);
    return this.#reader.observe(machine);
  }

  async perform(batch: WriteBatch, live: ObservedVm, { spec, permit, warn }: Job): Promise<void> {
    const machine = this.#machines.get(live.id);
    if (machine?.version !== live.version) throw changedMeanwhile(live);
    const { reader, env } = this.#connection;
    try {
      await write(batch, { reader, site: await reader.site(), env, machine, live, spec, permit, warn });
    } catch (error) {
      if (error instanceof PlatformError && ["uncertain", "busy"].includes(error.kind))
        this.#busy.add(live.id);
      throw error;
    }
  }

  awaitSetUp(live: ObservedVm, assignment: Assignment<VmTypes>): Promise<boolean> {
    return awaitCustomization(this.#reader, live, assignment);
  }

  async guestReport(live: ObservedVm): Promise<GuestReport> {
    const { ref } = this.#machines.get(live.id) ?? (await this.#reader.again(live));
    return readGuest(this.#reader.client, ref);
  }

  pause(milliseconds: number): Promise<void> {
    return this.#reader.client.pause(milliseconds);
  }
}

async function write({ type, steps }: WriteBatch, context: VmWriteContext): Promise<void> {
  switch (type) {
    case "record":
      return reconfigure(context, { record: steps[0].record });
    case "release":
      return reconfigure(context, { extraConfig: NO_RECORD });
    case "set":
      return applySettings(context, steps);
    case "add-disk":
      return addDisks(context, steps);
    case "attach-disk":
      return attachDisks(context, steps);
    case "detach-disk":
      // The record goes along, with the names that the files have now: off the VM, a renamed one could not be found.
      return removeDevices(context, steps, recordOf(context));
    case "grow-disk":
      return growDisks(context, steps);
    case "move-disk":
      return moveDisks(context, steps);
    case "erase-disk":
      return eraseDisks(context, await context.permit(steps, context.live), steps);
    case "add-device":
      return addDevices(context, steps);
    case "update-device":
      return updateDevices(context, steps);
    case "remove-device":
      return removeDevices(context, steps);
    case "migrate":
      return moveToHost(context, steps[0].after);
    case "shutdown":
      return shutDown(context, steps[0]);
    case "start":
      return start(context);
    case "destroy":
      return destroy(context, steps[0]);
    case "tidy":
    case "erase-file":
      throw new Error("The vSphere driver reports neither leftovers nor files");
  }
}

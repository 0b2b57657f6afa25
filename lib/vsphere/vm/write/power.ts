import { PlatformError } from "../../../engine/faults";
import { pollUntil } from "../../../engine/poll";
import { aGuest } from "../../../kinds/guest/gate/erasures";
import { FORCED_SECONDS, type StepOf } from "../../../kinds/guest/step";
import { isFault } from "../../client";
import { refuseForeignDisks } from "../holders";
import { changedMeanwhile, reread, type VmWriteContext } from "./context";
import { removeDevices } from "./devices";
import { eraseDisks } from "./disks";
import { answerQuestion } from "./questions";

const SHUTDOWN_TIMEOUT_SECONDS = 300;

export async function start({ reader, machine }: VmWriteContext): Promise<void> {
  const whileRunning = (): Promise<void> => answerQuestion(reader.client, machine);
  await reader.client.runTask({ method: "PowerOnVM_Task", target: machine.ref, whileRunning });
}

export async function shutDown(context: VmWriteContext, { mayStop }: StepOf<"shutdown">): Promise<void> {
  if (!mayStop) return askGuest(context, SHUTDOWN_TIMEOUT_SECONDS);
  await askGuest(context, FORCED_SECONDS).catch(async (error: unknown) => {
    if (!(error instanceof PlatformError) || error.diagnostics[0]?.code !== "shutdown-failed") throw error;
    await context.reader.client.runTask({ method: "PowerOffVM_Task", target: context.machine.ref });
  });
}

async function askGuest({ reader, machine }: VmWriteContext, timeoutSeconds: number): Promise<void> {
  const stillRunning = (why: string, cause?: unknown): PlatformError => {
    const summary = `${machine.name} is still running: ${why}.`;
    const fix = "Shut it down yourself, then run the command again.";
    return new PlatformError("failed", { code: "shutdown-failed", summary, fix }, { cause });
  };
  try {
    await reader.client.call({ method: "ShutdownGuest", target: machine.ref });
  } catch (error) {
    if (!isFault(error, "ToolsUnavailable")) throw error;
    throw stillRunning("it cannot be asked to shut down, because VMware Tools is not running in it", error);
  }
  const isOff = async (): Promise<boolean> => (await reader.again(machine)).power === "poweredOff";
  if ((await pollUntil(reader.client, { timeoutSeconds }, isOff)) !== "done") {
    throw stillRunning(`it did not shut down within ${timeoutSeconds} seconds`);
  }
}

/** Destroying a VM erases every disk that is attached to it, so the foreign ones are taken off first. */
export async function destroy(planned: VmWriteContext, step: StepOf<"destroy">): Promise<void> {
  const { client } = planned.reader;
  const target = planned.machine.ref;
  const isToBeErased = ({ volume }: { readonly volume: string }): boolean =>
    step.volumes.some((each) => each.volume === volume);
  // Asked twice, so that a VM which may not be destroyed is left running, and with its disks.
  await planned.permit([step], planned.live);
  if (planned.machine.power !== "poweredOff") await client.runTask({ method: "PowerOffVM_Task", target });

  let context = await reread(planned);
  const foreign = context.live.disks.filter((disk) => !isToBeErased(disk));
  if (foreign.some(({ owned }) => owned)) throw changedMeanwhile(context.live);
  if (foreign.length > 0) {
    await removeDevices(context, foreign);
    context = await reread(context);
  }
  await refuseForeignDisks(context.reader, context.machine, step);
  const permit = await context.permit([step], context.live);
  // Kept disks go first: once the VM is gone, nothing remembers them.
  await eraseDisks(context, permit, context.live.spareVolumes.filter(isToBeErased));

  // Destroy_Task takes no changeVersion, so this looks once more, as late as it can.
  const { disks } = await context.reader.again(context.machine);
  if (!disks.every(isToBeErased)) throw changedMeanwhile(context.live);
  const things = [aGuest(context.live.id), ...disks.map(({ volume }) => volume)] as const;
  await client.erase(permit, things, { method: "Destroy_Task", target });
}

import type { Assignment } from "../../../engine/driver";
import { pollUntil } from "../../../engine/poll";
import type { ObservedVm } from "../../../kinds/guest/observed";
import type { VmTypes } from "../../../kinds/guest/plan/task";
import { awaitsGuest, replacedDisks, type Values } from "../../../kinds/guest/record";
import type { VmSpec } from "../../../kinds/guest/spec";
import { ignoreFault, isFault } from "../../client";
import { failure } from "../../failure";
import { customizationOf } from "../first-boot/customization";
import {
  awaitedCustomization,
  type CustomizationEvent,
  customizingNote,
  lastCustomizationEvent,
} from "../first-boot/outcome";
import { CUSTOMIZING_KEY, LIBRARY_PREFIX, PENDING_CUSTOMIZATION_KEY } from "../keys";
import { readGuest } from "../read/guest";
import type { VmReader } from "../read/reader";
import { reconfigure, type VmWriteContext } from "./context";

/** Sysprep restarts Windows twice. A longer `waitFor.timeout` gives it more. */
const TIMEOUT_SECONDS = 1800;
const MOST_WRITES = 5;

function wayOut({ record }: ObservedVm, spec?: VmSpec): string {
  const isOfLibrary = spec?.source.kind === "template" && spec.source.template.startsWith(LIBRARY_PREFIX);
  const again =
    record && replacedDisks(record).some(awaitsGuest)
      ? "To go back to the old boot disk, use `slotwise rollback`, and to try again --rebuild with --allow recreate."
      : `To start over from the template, use --rebuild${isOfLibrary ? ", or for an OVF package destroy the VM" : ""}.`;
  return `${again} To keep the guest as it is, add --allow no-answer once.`;
}

/** Hands vSphere the customization for the next start. Resolves to the settings that say that its outcome is open. */
export async function customize(context: VmWriteContext): Promise<Values> {
  const { reader, machine, spec: vm, env } = context;
  if (!vm?.vsphere?.customize) return {};
  const { spec, secrets } = customizationOf(vm.vsphere.customize, vm, machine, env);
  const earlier = await lastCustomizationEvent(reader.client, machine.ref);
  const call = { method: "CustomizeVM_Task", target: machine.ref, args: { spec }, secrets } as const;
  try {
    await reader.client.runTask(call);
  } catch (error) {
    // Left by a run that was killed before it could note it, or by an earlier version of the stack.
    if (!isFault(error, "CustomizationPending")) throw error;
    await reconfigure(context, { extraConfig: { [PENDING_CUSTOMIZATION_KEY]: "" } });
    await reader.client.runTask(call);
  }
  return { [CUSTOMIZING_KEY]: customizingNote(machine, earlier) };
}

/** A failure stays on the VM, so every apply reports it until it is dealt with. False if it was interrupted. */
export async function awaitCustomization(
  reader: VmReader,
  live: ObservedVm,
  { task: { intent }, reviewed, signal, tell }: Assignment<VmTypes>,
): Promise<boolean> {
  const machine = await reader.again(live);
  const after = awaitedCustomization(machine);
  if (after === undefined) return true;
  // The consent cannot have been meant for a guest that this same run has started.
  if (intent.allow.includes("no-answer") && !reviewed.steps.some(({ type }) => type === "start")) {
    tell("accepting its guest as it is, however its customization went");
    return closeOutcome(reader, live);
  }

  tell("waiting for its guest customization");
  const timeoutSeconds = Math.max(TIMEOUT_SECONDS, intent.spec?.waitFor?.timeoutSeconds ?? 0);
  let event: CustomizationEvent | undefined;
  const outcome = await pollUntil(reader.client, { timeoutSeconds, signal }, async () => {
    const last = await lastCustomizationEvent(reader.client, machine.ref);
    event = last && last.key > after ? last : undefined;
    return event !== undefined && event.state !== "started";
  });
  if (outcome === "interrupted") return false;
  if (event?.state === "succeeded") return closeOutcome(reader, live);
  if (event?.state === "failed") {
    const summary = `The guest's customization failed: ${event.message.replace(/\.$/, "")}.`;
    const fix = `${event.log ? `Its log is ${event.log} in the guest. ` : ""}${wayOut(live, intent.spec)}`;
    throw failure("customization-failed", summary, fix);
  }
  const { remark } = await readGuest(reader.client, machine.ref);
  const summary = `After ${timeoutSeconds} s the guest's customization has not ${event ? "finished" : "begun"}${remark ? ` (${remark})` : ""}.`;
  const fix = `Check its console, and that the template has VMware Tools. The next apply waits again. ${wayOut(live, intent.spec)}`;
  throw failure("customization-failed", summary, fix);
}

/** The guest changes its own config as it finishes, so this write may well meet another. */
async function closeOutcome(reader: VmReader, live: ObservedVm): Promise<true> {
  const write = async (): Promise<true> => {
    await reconfigure(
      { reader, machine: await reader.again(live) },
      { extraConfig: { [CUSTOMIZING_KEY]: "" } },
    );
    return true;
  };
  for (let attempt = 1; attempt < MOST_WRITES; attempt++)
    if (await write().catch(ignoreFault("ConcurrentAccess"))) return true;
  return write();
}

import { z } from "zod";
import { PlatformError } from "../../../engine/faults";
import type { Permit } from "../../../engine/gate/gate";
import { pollUntil } from "../../../engine/poll";
import type { ObservedVm } from "../../../kinds/guest/observed";
import { replacedDisks } from "../../../kinds/guest/record";
import type { VmSpec } from "../../../kinds/guest/spec";
import type { StepOf } from "../../../kinds/guest/step";
import type { VmPlan } from "../../../kinds/guest/vm-plan";
import { nounOf } from "../../../kinds/guest/words";
import { SlotwiseError } from "../../../spec/diagnostic";
import { apiPath, type ProxmoxError } from "../../client";
import { readLog } from "../../client/tasks";
import { isRefusal } from "../../cluster/failures";
import { sidOf } from "../../cluster/guest-type";
import { isCloudInitVolume, storageOf } from "../../codec/volume";
import { pauseRulesAgainst } from "../../ha/pause";
import { EMPTY_DRIVE, encodeCdrom } from "../codec/devices";
import { withOwnFields } from "../codec/own-fields";
import type { DriverContext } from "../context";
import { attachedSeed } from "../read/seed-index";
import { ejects } from "../rules/steps";
import { COPY_TIMEOUT_SECONDS } from "./disks";
import type { VmEditor } from "./editor";
import { isHaAtRest, isHaManaged, waitUntil, whenHaRests } from "./power";
import { loadSeedDrive } from "./seed";

const HA_MIGRATION_SECONDS = 24 * 3600;
/** A few rounds of its manager. */
const HA_ANSWER_SECONDS = 40;

const endedTasks = z.array(z.object({ upid: z.string(), status: z.string().optional() }));

const isHaMoving = ({ traits }: ObservedVm): boolean => /migrate|relocate/.test(traits.haState ?? "");

export async function migrate(planned: VmEditor, step: StepOf<"migrate">): Promise<void> {
  const editor = await noteKeptVolumes(await ejectInherited(await whenHaRests(planned)));
  const { live, context, job } = editor;
  if (isHaManaged(live)) await pauseRulesAgainst(context, sidOf(live), step.after);
  const permit = await job.permit([step], live);
  const request = (): Promise<void> => requestMigration(editor, step.after, permit);
  // A local ISO blocks a migration. The next round puts the seed back, from the new node's storage.
  const attached = attachedSeed(live);
  const seed = attached && !context.catalog.isShared(storageOf(attached.volume)) ? attached : undefined;
  if (seed) await loadSeedDrive(editor, seed.slot, EMPTY_DRIVE);
  try {
    await (isHaManaged(live) ? migrateThroughHa(editor, step.after, request) : request());
  } catch (cause) {
    if (!isRefusal(cause)) throw cause;
    if (seed) await loadSeedDrive(await editor.reread(), seed.slot, seed.volume);
    throw await withReasons(editor, cause);
  }
}

/** A clone migrates before all else, and its template's local ISO would block that. */
async function ejectInherited(editor: VmEditor): Promise<VmEditor> {
  const { live, record, job } = editor;
  const leaving = live.devices.filter(
    ({ slot, role, options }) => !role && options.iso !== EMPTY_DRIVE && ejects(job.plan.steps, slot),
  );
  if (record.creatingOn === undefined || leaving.length === 0) return editor;
  await editor.edit(Object.fromEntries(leaving.map(({ slot }) => [slot, encodeCdrom(EMPTY_DRIVE, {})])));
  return editor.reread();
}

/** A kept disk has no serial to be found by, once the migration has given it another storage or name. */
async function noteKeptVolumes(editor: VmEditor): Promise<VmEditor> {
  const { record, live } = editor;
  const kept = live.spareVolumes.filter(
    ({ volume, reference }) => reference && live.localVolumes?.includes(volume),
  );
  const recorded = new Set([...record.disks, ...replacedDisks(record)].map(({ volume }) => volume));
  const keys = kept.flatMap(({ volume, reference = "" }) =>
    recorded.has(volume) ? [[volume, reference] as const] : [],
  );
  if (keys.length === 0) return editor;
  return editor.withRecord(
    withOwnFields(record, { migrating: { from: live.node, keys: Object.fromEntries(keys) } }),
  );
}

async function requestMigration(editor: VmEditor, target: string, permit: Permit): Promise<void> {
  const { live, context, job } = editor;
  const moves = await storageMoves(context, live, target, job.plan, job.spec);
  const targetstorage = [...moves].map(([from, to]) => `${from}:${to ?? from}`).join(",") || undefined;
  const online = live.running ? { online: true, "with-local-disks": true } : {};
  const params = live.isContainer
    ? { target, "target-storage": targetstorage }
    : { target, targetstorage, ...online };
  await editor.migrate(permit, params, { timeoutSeconds: COPY_TIMEOUT_SECONDS });
}

/** The request's own task ends at once. HA then runs a task of its own, which may fail. */
async function migrateThroughHa(
  editor: VmEditor,
  target: string,
  request: () => Promise<void>,
): Promise<void> {
  const { live, context } = editor;
  const filter = { vmid: live.id, typefilter: live.isContainer ? "vzmigrate" : "qmigrate", errors: true };
  const failures = (): Promise<z.infer<typeof endedTasks>> =>
    context.client.get(apiPath`/nodes/${live.node}/tasks`, endedTasks, filter);
  const earlier = new Set((await failures()).map(({ upid }) => upid));
  await request();

  const throwIfFailed = async (): Promise<void> => {
    const failure = (await failures()).find(({ upid }) => !earlier.has(upid));
    if (failure) await context.client.waitForTask(failure.upid);
  };
  const outcome = await pollUntil(context.client, { timeoutSeconds: HA_ANSWER_SECONDS }, async () => {
    const now = await editor.reread().catch((cause: unknown) => {
      if (!(cause instanceof PlatformError) || cause.kind !== "conflict") throw cause;
    });
    if (!now || now.live.node !== live.node || isHaMoving(now.live)) return true;
    await throwIfFailed();
    return false;
  });
  if (outcome !== "done") {
    const summary = `HA has dropped the request to move ${nounOf(live)} ${live.id}.`;
    throw new PlatformError("busy", {
      code: "ha-request-lost",
      summary,
      fix: "Check that its manager runs.",
    });
  }

  // Only the copy may take long.
  const hasEnded = (now: ObservedVm): boolean => now.traits.lock === undefined && isHaAtRest(now);
  await waitUntil(editor, `arrived on ${target}`, (now) => !isHaMoving(now), HA_MIGRATION_SECONDS);
  await throwIfFailed();
  await waitUntil(editor, "come to rest after its move", hasEnded);
  const { node } = (await editor.reread()).live;
  if (node === target) return;
  const summary = `HA has left ${nounOf(live)} ${live.id} on ${node}, and not on ${target}.`;
  const fix = "Look at its HA rules or group, and at its task log.";
  throw new SlotwiseError({ code: "migration-failed", prop: "node", summary, fix });
}

/** The task ends with a bare "migration aborted", and tells why only in its log. */
async function withReasons({ context }: VmEditor, cause: ProxmoxError): Promise<Error> {
  if (cause.upid === undefined) return cause;
  const log = await readLog(context.client, cause.upid).catch(() => []);
  const reasons = log.flatMap((line) => /(?:(?<!TASK )ERROR: |(?=can't migrate))(.+)/.exec(line)?.[1] ?? []);
  if (reasons.length === 0) return cause;
  const summary = `${cause.message} Its log says: ${reasons.slice(0, 3).join("; ")}.`;
  return new SlotwiseError({ code: "migration-failed", prop: "node", summary }, { cause });
}

/** Where the volumes of each storage go that cannot stay on it. Undefined: the stack gives no hint. */
export async function storageMoves(
  { catalog }: DriverContext,
  live: ObservedVm,
  target: string,
  plan: VmPlan,
  spec?: VmSpec,
): Promise<Map<string, string | undefined>> {
  const cloudInit = live.devices
    .map(({ options }) => options.iso ?? "")
    .filter(isCloudInitVolume)
    .map(storageOf);
  const volumes = [...live.disks, ...live.spareVolumes, ...live.systemVolumes].filter(({ owned }) => owned);
  const wanted = spec?.bootDisk?.storage ?? spec?.placement.storage;
  // A clone that could not be made on its storage, because the template's node lacks it, gets there now.
  const isDetour =
    live.record?.creatingOn !== undefined &&
    wanted !== undefined &&
    !(await catalog.activeStorage(live.node, wanted));

  const moves = new Map<string, string | undefined>();
  for (const storage of new Set([...volumes.map((volume) => volume.storage), ...cloudInit])) {
    if (storage === undefined) continue;
    const there = await catalog.storage(target, storage);
    const move = plan.steps
      .filter((step) => step.type === "move-disk")
      .find(({ before }) => before === storage);
    // A storage that is only inactive may be back soon, so nothing leaves it unless the stack says so.
    const stays = there && (there.shared || !isDetour) && (there.active || !move);
    if (!stays) moves.set(storage, move?.after ?? wanted);
  }
  return moves;
}

import type { ObservedVm } from "../../plan/observed";
import type { VmPlan } from "../../plan/plan";
import type { StepOf } from "../../plan/step";
import type { VmSpec } from "../../spec/vm";
import { ProxmoxError } from "../client";
import { EMPTY_DRIVE, encodeCdrom } from "../codec/devices";
import { isCloudInitVolume, storageOf } from "../codec/volume";
import { attachedSeed } from "../read/seed-shelf";
import type { Session } from "../session";
import { COPY_TIMEOUT_SECONDS } from "./disks";
import { isHaManaged, waitUntil } from "./power";
import type { VmWork } from "./work";

const HA_MIGRATION_SECONDS = 3600;

export async function migrate(work: VmWork, { after: target }: StepOf<"migrate">): Promise<void> {
  const { live, session, job } = work;
  // A local ISO blocks a migration. The next round puts the seed back, from the new node's storage.
  const attached = attachedSeed(live);
  const seed = attached && !session.seeds.isShared(storageOf(attached.volume)) ? attached : undefined;
  if (seed) await work.edit({ [seed.slot]: encodeCdrom(EMPTY_DRIVE, {}) });

  const moves = await storageMoves(session, live, target, job.plan, job.spec);
  const targetstorage = [...moves].map(([from, to]) => `${from}:${to ?? from}`).join(",") || undefined;
  try {
    const online = live.running ? { online: true, "with-local-disks": true } : {};
    await work.call(
      "POST",
      "/migrate",
      { target, targetstorage, ...online },
      { timeoutSeconds: COPY_TIMEOUT_SECONDS },
    );
  } catch (cause) {
    if (seed && cause instanceof ProxmoxError && cause.kind === "failed")
      await (await work.reread()).edit({ [seed.slot]: encodeCdrom(seed.volume, {}) });
    throw cause;
  }
  if (isHaManaged(live))
    await waitUntil(
      work,
      `arrived on ${target}`,
      (now) => now.node === target && now.traits.lock === undefined,
      HA_MIGRATION_SECONDS,
    );
}

/** Where the volumes of each storage go that cannot stay on it. Undefined: the stack gives no hint. */
export async function storageMoves(
  { catalog }: Session,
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
    !(await catalog.storage(live.node, wanted));

  const moves = new Map<string, string | undefined>();
  for (const storage of new Set([...volumes.map((volume) => volume.storage), ...cloudInit])) {
    if (storage === undefined) continue;
    const there = await catalog.storage(target, storage);
    if (there && (there.shared || !isDetour)) continue;
    const move = plan.steps.find((step) => step.type === "move-disk" && step.before === storage);
    moves.set(storage, move?.type === "move-disk" ? move.after : wanted);
  }
  return moves;
}

import type { ObservedDevice, ObservedDisk, ObservedVm } from "../../../kinds/guest/observed";
import { isDeparture } from "../../../kinds/guest/step";
import type { Finding } from "../../../spec/diagnostic";
import { CLOUD_INIT, EMPTY_DRIVE } from "../codec/devices";
import { storageOf } from "../../codec/volume";
import type { DriverContext } from "../context";
import { optionsAfter } from "../rules/steps";
import { isOnSharedStorage } from "../write/create";
import { storageMoves } from "../write/migrate";
import { type CheckedVm, isRawDevice } from "./checked-vm";

function obstacle(summary: string, fix: string, prop = "node"): Finding {
  return { code: "cannot-migrate", prop, summary, fix };
}

/** What would keep a VM, or a clone of its template, from reaching its node. */
export async function migrationProblems(
  context: DriverContext,
  { plan, live, node, spec }: CheckedVm,
): Promise<(Finding | undefined)[]> {
  if (!live || live.node === node) return [];
  const create = plan.steps.find((step) => step.type === "create");
  if (create?.template?.linked && !(await isOnSharedStorage(context, live))) {
    const summary = `A linked clone must stay beside its template, which is on ${live.node}'s own storage.`;
    return [obstacle(summary, 'Use clone: "full".', "clone")];
  }
  // A new VM moves before anything is done to it.
  const stepsBefore = create ? [] : plan.steps;
  const stays = ({ slot }: ObservedDevice): boolean =>
    !stepsBefore.some((step) => isDeparture(step) && step.slot === slot);
  const withNewMedia = (device: ObservedDevice): ObservedDevice =>
    device.kind === "cdrom" ? { ...device, options: optionsAfter(device, stepsBefore) } : device;
  const moves = await storageMoves(context, live, node, plan, spec);
  return Promise.all([
    ...(create ? [] : live.disks.filter(stays)).map((disk) => diskObstacle(context, live, disk)),
    ...live.devices.filter(stays).map((device) => deviceObstacle(context, live, withNewMedia(device))),
    ...[...moves].map(async ([storage, target]) => {
      if (await context.catalog.storage(node, target)) return undefined;
      const summary = `${node} has no storage "${storage}" for the VM's volumes.`;
      return obstacle(summary, `State a \`storage\` that ${node} has.`);
    }),
  ]);
}

async function diskObstacle(
  { catalog }: DriverContext,
  { node, running, traits }: ObservedVm,
  { slot, volume, owned, options }: ObservedDisk,
): Promise<Finding | undefined> {
  const storage = await catalog.storage(node, storageOf(volume));
  if (storage?.shared || options.shared === "1") return undefined;
  if (!owned)
    return obstacle(
      `${volume} (${slot}) is on ${node} alone and is not the VM's to move.`,
      "Have it detached first.",
    );
  if (/[:/]base-\d+-.*\//.test(volume))
    return obstacle(
      `${slot} is a linked clone of a volume that only ${node} has.`,
      "Move the disk to another storage first.",
    );
  // ZFS may be replicated, which takes the snapshots along.
  if (running && traits.snapshot !== undefined && storage?.type !== "zfspool")
    return obstacle(`The VM has snapshots, so its local disks cannot be moved live.`, "Delete them first.");
  return undefined;
}

async function deviceObstacle(
  { catalog }: DriverContext,
  { node }: ObservedVm,
  { slot, role, options }: ObservedDevice,
): Promise<Finding | undefined> {
  if (isRawDevice(options))
    return obstacle(
      `${slot} is given by its address on ${node}.`,
      "Use a resource mapping that both nodes have.",
    );
  const { iso = EMPTY_DRIVE } = options;
  if (iso === EMPTY_DRIVE || role === CLOUD_INIT || (await catalog.storage(node, storageOf(iso)))?.shared)
    return undefined;
  return obstacle(
    `The ISO ${iso} (${slot}) is on local storage, which blocks a migration.`,
    "Eject it first.",
  );
}

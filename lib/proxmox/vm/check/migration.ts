import { applyChanges } from "../../../kinds/guest/diff";
import type { ObservedDevice, ObservedDisk, ObservedVm } from "../../../kinds/guest/observed";
import type { Finding } from "../../../spec/diagnostic";
import { CLOUD_INIT, EMPTY_DRIVE } from "../codec/devices";
import { storageOf } from "../../codec/volume";
import type { DriverContext } from "../context";
import { isOnSharedStorage } from "../write/create";
import { storageMoves } from "../write/migrate";
import { type CheckedVm, isRawDevice } from "./checked-vm";

type Obstacle = Pick<Finding, "summary" | "fix" | "prop">;

/** What would keep a VM, or a clone of its template, from reaching its node. */
export async function travelProblems(context: DriverContext, vm: CheckedVm): Promise<Finding[]> {
  const { live, node } = vm;
  if (!live || live.node === node) return [];
  const obstacles = await obstaclesOf(context, vm, live);
  return obstacles.flatMap((obstacle) =>
    obstacle ? { code: "cannot-migrate", prop: "node", ...obstacle } : [],
  );
}

async function obstaclesOf(
  context: DriverContext,
  vm: CheckedVm,
  live: ObservedVm,
): Promise<(Obstacle | undefined)[]> {
  const { plan, node, spec } = vm;
  const create = plan.steps.find((step) => step.type === "create");
  if (create?.template?.linked && !(await isOnSharedStorage(context, live))) {
    const summary = `A linked clone must stay beside its template, which is on ${live.node}'s own storage.`;
    return [{ prop: "clone", summary, fix: 'Use clone: "full".' }];
  }
  // A new VM moves before anything is done to it.
  const stepsBefore = create ? [] : plan.steps;
  const stays = ({ slot }: ObservedDevice): boolean =>
    !stepsBefore.some(
      (step) => (step.type === "detach-disk" || step.type === "remove-device") && step.slot === slot,
    );
  const withNewMedia = (device: ObservedDevice): ObservedDevice => {
    const changes = stepsBefore.flatMap((step) =>
      step.type === "update-device" && step.kind === "cdrom" && step.slot === device.slot ? step.changes : [],
    );
    return { ...device, options: applyChanges(device.options, changes) };
  };
  const moves = await storageMoves(context, live, node, plan, spec);
  return Promise.all([
    ...(create ? [] : live.disks.filter(stays)).map((disk) => diskObstacle(context, live, disk)),
    ...live.devices.filter(stays).map((device) => deviceObstacle(context, live, withNewMedia(device))),
    ...[...moves].map(async ([storage, target]) =>
      (await context.catalog.storage(node, target))
        ? undefined
        : {
            summary: `${node} has no storage "${storage}" for the VM's volumes.`,
            fix: `State a \`storage\` that ${node} has.`,
          },
    ),
  ]);
}

async function diskObstacle(
  { catalog }: DriverContext,
  { node, running, traits }: ObservedVm,
  { slot, volume, owned, options }: ObservedDisk,
): Promise<Obstacle | undefined> {
  const storage = await catalog.storage(node, storageOf(volume));
  if (storage?.shared || options.shared === "1") return undefined;
  if (!owned)
    return {
      summary: `${volume} (${slot}) is on ${node} alone and is not the VM's to move.`,
      fix: "Have it detached first.",
    };
  if (/[:/]base-\d+-.*\//.test(volume))
    return {
      summary: `${slot} is a linked clone of a volume that only ${node} has.`,
      fix: "Move the disk to another storage first.",
    };
  // ZFS may be replicated, which takes the snapshots along.
  if (running && traits.snapshot !== undefined && storage?.type !== "zfspool")
    return {
      summary: `The VM has snapshots, so its local disks cannot be moved live.`,
      fix: "Delete them first.",
    };
  return undefined;
}

async function deviceObstacle(
  { catalog }: DriverContext,
  { node }: ObservedVm,
  { slot, role, options }: ObservedDevice,
): Promise<Obstacle | undefined> {
  if (isRawDevice(options))
    return {
      summary: `${slot} is given by its address on ${node}.`,
      fix: "Use a resource mapping that both nodes have.",
    };
  const { iso = EMPTY_DRIVE } = options;
  if (iso === EMPTY_DRIVE || role === CLOUD_INIT || (await catalog.storage(node, storageOf(iso)))?.shared)
    return undefined;
  return {
    summary: `The ISO ${iso} (${slot}) is on local storage, which blocks a migration.`,
    fix: "Eject it first.",
  };
}

import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Controls } from "../lib/simulator";
import { newDiskId } from "../lib/slots/disk-id";
import type { LockedResource } from "../lib/slots/lock";
import { fileLock, findLockPath } from "../lib/slots/lock-file";
import { type Command, measure } from "./measure";
import { SLOTWISE } from "./paths";
import { addressOf, fleetStack, keyOf, nodeOf, STACK_FILE } from "./stacks";

const OWNER = "bench-pve";
const FIRST_COPY_VMID = 10_000;

export interface Project extends Pick<Command, "traffic"> {
  readonly cwd: string;
  readonly env: Readonly<Record<string, string>>;
}

/**
 * Leaves the cluster, the lock and the stack file as an apply of `count` VMs would. Applying thousands takes
 * minutes, so one is applied and the rest are copies of it, each with ids, volumes and addresses of its own.
 */
export async function seedFleet(project: Project, controls: Controls, count: number): Promise<void> {
  const stackPath = join(project.cwd, STACK_FILE);
  writeFileSync(stackPath, fleetStack(1));
  await measure({ ...project, args: [SLOTWISE, "apply", STACK_FILE, "--yes"] });

  const lock = fileLock(findLockPath(project.cwd));
  const cluster = lock.read(OWNER);
  const original = cluster?.resources.get(keyOf(0));
  if (!cluster || !original) throw new Error("The apply left no VM in the lock");
  const vms = new Map(cluster.resources);
  for (let index = 1; index < count; index++) vms.set(keyOf(index), copyVm(controls, original, index));
  lock.write(OWNER, { ...cluster, resources: vms });
  writeFileSync(stackPath, fleetStack(count));
}

function copyVm(controls: Controls, original: LockedResource, index: number): LockedResource {
  const key = keyOf(index);
  const vmid = FIRST_COPY_VMID + index;
  const { meta: _meta, ...config } = controls.config(Number(original.id));
  let text = JSON.stringify(config)
    .replaceAll(`vm-${original.id}-`, `vm-${vmid}-`)
    .replace(`\\"id\\":\\"${original.id}\\"`, `\\"id\\":\\"${vmid}\\"`)
    .replaceAll(keyOf(0), key)
    .replaceAll(addressOf(0), addressOf(index))
    .replace(/BC:24:11(?::\w\w){3}/g, macOf(index))
    .replace(/\w{8}(?:-\w{4}){3}-\w{12}/g, () => randomUUID());

  const devices = original.devices.map((device) => {
    if (device.id === undefined) return device;
    const id = newDiskId(OWNER, key, device.name, new Set());
    text = text.replaceAll(device.id, id);
    return { ...device, id };
  });
  controls.addVm(nodeOf(index), vmid, JSON.parse(text), { running: true });
  return { id: String(vmid), devices };
}

function macOf(index: number): string {
  const digits = index.toString(16).toUpperCase().padStart(6, "0");
  return `BC:24:11${digits.replace(/../g, ":$&")}`;
}

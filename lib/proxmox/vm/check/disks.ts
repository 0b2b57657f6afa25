import { diskProp } from "../../../kinds/guest/declared";
import type { StepOf } from "../../../kinds/guest/step";
import { nounOf } from "../../../kinds/guest/words";
import { type Finding, warning } from "../../../spec/diagnostic";
import { unlessRefused } from "../../cluster/failures";
import { parseBoolean } from "../../codec/property-string";
import { isCloudInitVolume, storageOf } from "../../codec/volume";
import { typeOf } from "../../storage-types";
import { cloudInitDrive, diskAt } from "../codec/devices";
import { machineVersion } from "../rules/hardware";
import { leftoverFinding } from "../write/create";
import { type CheckedVm, isDoneRunning, isRawDevice, type Problem } from "./checked-vm";
import { Facts } from "./facts";
import { unlessRoot } from "./root-only";

/** From this machine version on, a move gives up io_uring by itself, unless the disk asks for it. */
const FREE_OF_IO_URING = 1000;

/** What the storages of a VM's disks cannot do. */
export async function diskProblems(facts: Facts, vm: CheckedVm): Promise<Problem[]> {
  const found = await Promise.all([
    cloneProblems(facts, vm),
    replicationProblems(facts, vm),
    inactiveStorages(facts, vm),
    ...vm.plan.steps
      .filter((step) => step.type === "move-disk")
      .map((step) => liveMoveProblem(facts, vm, step)),
  ]);
  return [...templateProblems(facts, vm), ...found.flat()];
}

export function templateProblems({ context }: Facts, { create, base }: CheckedVm): Problem[] {
  if (!create?.template || !base) return [];
  const prop = "template";
  const has = `The template "${base.name}" has`;
  const hostDisks = base.disks.filter(({ hostDisk }) => hostDisk).map(({ slot }) => slot);
  const raw = base.devices.filter(({ options }) => isRawDevice(options));
  const { lock } = base.traits;
  return [
    ...hostDisks.map((slot): Problem => {
      const summary = `${has} a host ${base.isContainer ? "folder" : "disk"} at ${slot}, and Proxmox cannot clone that.`;
      return { code: "cannot-clone", prop, summary, fix: "Take it off the template." };
    }),
    ...unlessRoot(
      context,
      raw.map(({ slot }): Finding => {
        const summary = `${has} ${slot} by its host address, and only a password login as root@pam may clone that.`;
        return {
          code: "root-only",
          prop,
          summary,
          fix: "Give the template a resource mapping in its place.",
        };
      }),
    ),
    lock === undefined
      ? undefined
      : warning({
          code: "vm-locked",
          prop,
          summary: `${has} the lock "${lock}", and cannot be cloned until that ends.`,
        }),
  ];
}

export async function cloneProblems(facts: Facts, { create, base, spec }: CheckedVm): Promise<Problem[]> {
  if (!create?.template || !base) return [];
  const { catalog } = facts;
  if (create.template.linked) {
    const storages = await Promise.all(base.disks.map(({ storage }) => catalog.storage(base.node, storage)));
    const unfit = storages.find((storage) => storage && typeOf(storage).lacksLinkedClones);
    const summary = `The template is on "${unfit?.storage}", and a storage of type ${unfit?.type} has no linked clones.`;
    if (unfit) return [{ code: "linked-clone", prop: "clone", summary, fix: 'Use clone: "full".' }];
  }
  // Without a vmid of its own, the clone takes another.
  const drive = spec?.vmid === undefined ? undefined : cloudInitDrive(base)?.options.iso;
  const storage =
    (await catalog.storage(base.node, create.storage)) ??
    (await catalog.storage(base.node, storageOf(drive ?? "")));
  if (drive === undefined || !storage?.active || catalog.listing.guests.has(create.id)) return [];
  const volumes = await facts
    .volumes(base.node, storage.storage, { content: "images", vmid: create.id })
    .catch(unlessRefused);
  const leftover = volumes?.find(isCloudInitVolume);
  return leftover ? [leftoverFinding(leftover, create.id)] : [];
}

export async function replicationProblems(
  facts: Facts,
  { plan, live, after, node, create, isContainer }: CheckedVm,
): Promise<Problem[]> {
  const arrivals = plan.steps.filter(
    (step) => step.type === "add-disk" || step.type === "move-disk" || step.type === "attach-disk",
  );
  const isDestroyed = plan.action === "destroy";
  const replicas = live && !create && (isDestroyed || arrivals.length > 0) ? await facts.replicas(live) : [];
  if (replicas.length === 0) return [];
  if (isDestroyed) {
    const summary = `Its replicas on ${replicas.join(", ")} stay, since Proxmox only drops the replication job.`;
    return [
      warning({
        code: "replicas-stay",
        summary,
        fix: "To have them erased, remove the job first and wait for it.",
      }),
    ];
  }
  const problems = arrivals.map(async (step): Promise<Problem> => {
    const name =
      step.type === "add-disk"
        ? step.storage
        : step.type === "move-disk"
          ? step.after
          : storageOf(step.volume);
    const storage = await facts.catalog.storage(node, name);
    const isLeftOut =
      parseBoolean(after.parts.find(({ slot }) => slot === step.slot)?.options.replicate) === false;
    if (isLeftOut || storage?.shared || (storage && typeOf(storage).stream === "zfs")) return undefined;
    const summary = `The ${nounOf({ isContainer })} is replicated, and ${name === undefined ? "a host disk" : `a disk on "${name}"`} cannot be.`;
    return {
      code: "replication",
      prop: diskProp(step.name),
      summary,
      fix: "State `replicate: false` on the disk, or use ZFS.",
    };
  });
  return Promise.all(problems);
}

/** Those of a VM that is to start where it is. */
export async function inactiveStorages(
  { catalog }: Facts,
  { live, node, runsAnew, create, after }: CheckedVm,
): Promise<Problem[]> {
  if (!live || create || !runsAnew || live.node !== node) return [];
  const storages = await catalog.storagesOn(node);
  const attached = live.disks.filter(({ slot }) => after.parts.some((part) => part.slot === slot));
  return storages
    .filter(({ storage, active }) => !active && attached.some((disk) => disk.storage === storage))
    .map(({ storage }) => {
      const summary = `It has a disk on "${storage}", which is not active on ${node}.`;
      return { code: "cannot-start", summary, fix: "Bring that storage back." };
    });
}

async function liveMoveProblem(
  facts: Facts,
  { plan, live, node }: CheckedVm,
  step: StepOf<"move-disk">,
): Promise<Problem> {
  const disk = live && diskAt(live, step.slot);
  if (!disk || !isDoneRunning(plan, step)) return undefined;
  const [from, to] = await Promise.all(
    [step.before, step.after].map((name) => facts.catalog.storage(node, name)),
  );
  if (!from || !to || !typeOf(to).lacksIoUring) return undefined;
  const { aio } = disk.options;
  const isDefault = async (): Promise<boolean> =>
    !typeOf(from).lacksIoUring &&
    (machineVersion((await facts.runningMachine(live)) ?? live.settings.machine) ?? FREE_OF_IO_URING) <
      FREE_OF_IO_URING;
  if (aio === undefined ? !(await isDefault()) : aio !== "io_uring") return undefined;
  const summary = `The disk uses io_uring, so it cannot move to "${to.storage}", of type ${to.type}, while the VM runs.`;
  const fix = 'Apply aio: "threads" and restart first, or move it with power: "stopped".';
  return { code: "cannot-move", prop: `${diskProp(step.name)}.storage`, summary, fix };
}

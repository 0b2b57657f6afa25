import type { ObservedDevice, ObservedVm, ObservedVolume } from "../../../kinds/guest/observed";
import type { Values } from "../../../kinds/guest/record";
import { isDeparture, type StepOf } from "../../../kinds/guest/step";
import { nounOf } from "../../../kinds/guest/words";
import type { Finding } from "../../../spec/diagnostic";
import { holds } from "../../cluster/catalog";
import { contentOf } from "../../cluster/guest-type";
import type { Storage } from "../../cluster/replies";
import { parseBoolean } from "../../codec/property-string";
import { withoutBase } from "../../codec/references";
import { isCloudInitVolume, isHostPath, storageOf } from "../../codec/volume";
import { copyObstacle, formatOfVolume, typeOf } from "../../storage-types";
import { CLOUD_INIT, deviceAt, EMPTY_DRIVE } from "../codec/devices";
import { configKeyOf } from "../codec/settings";
import { hardwareAfter, machineVersion } from "../rules/hardware";
import { bootDiskStep, ejects, optionsAfter } from "../rules/steps";
import { isOnSharedStorage } from "../write/create";
import { HA_IGNORED } from "../write/membership";
import { storageMoves } from "../write/migrate";
import { type CheckedVm, isDoneRunning, isRawDevice, type Problem } from "./checked-vm";
import { Facts } from "./facts";

function obstacle(summary: string, fix: string, prop = "node"): Finding {
  return { code: "cannot-migrate", prop, summary, fix };
}

/** What would keep a VM, a clone of its template, or that template's disk from reaching its node. */
export async function migrationProblems(facts: Facts, vm: CheckedVm): Promise<Problem[]> {
  const { plan, base, node, create } = vm;
  const rebuild = bootDiskStep(plan.steps);
  const source =
    rebuild?.source?.kind === "template" && rebuild.source.node !== node ? rebuild.source : undefined;
  const ofRebuild = source
    ? [await copyProblem(facts, source.node, node, source.disk?.storage, rebuild?.storage)]
    : [];
  if (!base || base.node === node) return ofRebuild;
  return [
    ...ofRebuild,
    ...(await (create ? cloneMoveProblems(facts, vm, base, create) : moveProblems(facts, vm, base))),
  ];
}

/** A clone is made beside its template, on the storage that it is meant for if that node has it, and then moved. */
async function cloneMoveProblems(
  facts: Facts,
  { node, live, plan }: CheckedVm,
  template: ObservedVm,
  create: StepOf<"create">,
): Promise<Problem[]> {
  if (create.template?.linked) {
    // Of a template that has yet to be made, only where its disks go is known.
    const isShared = template.disks.every(({ storage }) => facts.catalog.isShared(storage));
    if (live ? await isOnSharedStorage(facts.context, live) : isShared) return [];
    const summary = `A linked clone must stay beside its template, which is on ${template.node}'s own storage.`;
    return [obstacle(summary, 'Use clone: "full".', "clone")];
  }
  const storages = new Set([...template.disks, ...template.systemVolumes].map(({ storage }) => storage));
  return Promise.all([
    ...[...storages].map((storage) => copyProblem(facts, template.node, node, storage, create.storage)),
    ...template.devices
      .filter(({ slot }) => !ejects(plan.steps, slot))
      .map((device) => deviceObstacle(facts, template, device)),
  ]);
}

/** For a copy of a template's volume, which is made in whichever format can travel. */
async function copyProblem(
  { catalog }: Facts,
  from: string,
  to: string,
  own?: string,
  wanted = own,
): Promise<Problem> {
  const source = (await catalog.activeStorage(from, wanted)) ?? (await catalog.storage(from, own));
  const target = await catalog.storage(to, wanted);
  if (!source || (source.shared && (await catalog.activeStorage(to, source.storage)))) return undefined;
  if (!target?.active) return lacksStorage(to, wanted, target);
  const why = source.shared ? `${to} lacks that shared storage` : copyObstacle("raw", source, target);
  const summary = `Its template's disk cannot get from "${source.storage}" on ${from} to "${target.storage}" on ${to}: ${why}.`;
  return why
    ? obstacle(summary, `Keep a template of that name on ${to}, or use \`image\`.`, "template")
    : undefined;
}

function lacksStorage(node: string, name: string | undefined, found: Storage | undefined): Finding {
  const why = found?.active === false ? "is not active on" : found ? "takes no disks on" : "is missing on";
  return obstacle(
    `The storage "${name}" for the guest's volumes ${why} ${node}.`,
    `State a \`storage\` that ${node} has.`,
  );
}

async function moveProblems(facts: Facts, vm: CheckedVm, live: ObservedVm): Promise<Problem[]> {
  const { plan, spec, node } = vm;
  const migration = plan.steps.find((step) => step.type === "migrate");
  const isLive = isDoneRunning(plan, migration);
  const before = plan.steps.slice(0, migration && plan.steps.indexOf(migration));
  const departs = (slot: string): boolean =>
    before.some((step) => isDeparture(step) && step.slot === slot) ||
    (!isLive && deviceAt(live, slot)?.staged === "remove");
  const [moves, replicas, ha] = await Promise.all([
    storageMoves(facts.context, live, node, plan, spec),
    facts.replicas(live),
    facts.haResource(live.id),
  ]);
  const route = { live, node, moves, isLive, isReplicated: replicas.includes(node) };
  const volumes: Travelling[] = [
    // A disk that is detached first travels as an unused one. A host disk then stays behind.
    ...live.disks
      .filter(({ slot, owned }) => owned || !departs(slot))
      .map((disk) => ({ ...disk, isMirrored: isLive && !departs(disk.slot) })),
    ...live.spareVolumes.filter(({ reference }) => reference !== undefined),
    ...live.systemVolumes.map((volume) => ({
      ...volume,
      isMirrored: isLive && volume.volume !== live.traits.tpmVolume,
    })),
    ...live.devices
      .filter(({ slot, options }) => !departs(slot) && isCloudInitVolume(options.iso ?? ""))
      .map(({ options: { iso = "" } }) => ({ volume: iso, storage: storageOf(iso), owned: true })),
  ];
  const devices = live.devices.filter(({ slot }) => !departs(slot));
  return [
    ...(await Promise.all([
      ...volumes.map((volume) => volumeObstacle(facts, volume, route)),
      ...devices.map((device) =>
        deviceObstacle(facts, live, { ...device, options: optionsAfter(device, before) }),
      ),
    ])),
    ...(isLive
      ? await Promise.all([clipboardObstacle(facts, live), bridgeObstacle(facts, vm, devices)])
      : []),
    settingObstacle(hardwareAfter(live, before).settings, isLive),
    isLive && replicas.length > 0 && !route.isReplicated
      ? obstacle(
          `The VM is replicated to ${replicas.join(", ")}, and migrates live to no other node.`,
          "Add a replication job for it.",
        )
      : undefined,
    ha && ha.state !== HA_IGNORED && moves.size > 0
      ? obstacle(
          `HA moves a ${nounOf(live)} only to the same storages, and ${node} lacks "${[...moves.keys()].join('", "')}".`,
          "Move its disks first, or apply `ha: false` for the move.",
        )
      : undefined,
  ];
}

interface Travelling extends ObservedVolume {
  readonly slot?: string;
  readonly options?: Values;
  /** The running VM writes it to the other side, in any format. Any other volume is copied as it is. */
  readonly isMirrored?: boolean;
}

interface Route {
  readonly live: ObservedVm;
  readonly node: string;
  readonly moves: ReadonlyMap<string, string | undefined>;
  readonly isLive: boolean;
  readonly isReplicated: boolean;
}

async function volumeObstacle({ catalog }: Facts, found: Travelling, route: Route): Promise<Problem> {
  const { volume, storage: name, slot, owned, options, isMirrored } = found;
  const { live, node, moves } = route;
  // Proxmox believes `shared` only of a host's path.
  if (isHostPath(volume) && parseBoolean(options?.shared)) return undefined;
  const source = await catalog.storage(live.node, name);
  const label = slot ? `${volume} (${slot})` : volume;
  if (!source?.shared && !owned)
    return obstacle(
      `${label} is on ${live.node} alone and is not the ${nounOf(live)}'s to move.`,
      live.isContainer && isHostPath(volume)
        ? "State `shared: true` if every node has that folder, or remove the mount first."
        : "Have it detached first.",
    );
  if (!source) return undefined;
  const targetName = (source.shared ? undefined : moves.get(source.storage)) ?? name;
  const target = await catalog.storage(node, targetName);
  if (!target?.active || !holds(target, contentOf(live))) return lacksStorage(node, targetName, target);
  if (source.shared) return undefined;

  if (withoutBase(volume) !== volume)
    return obstacle(
      `${label} is a linked clone of a volume that only ${live.node} has.`,
      "Move the disk to another storage first.",
    );
  const format = formatOfVolume(volume);
  if (live.traits.snapshot !== undefined && slot !== undefined) {
    if (route.isLive && !route.isReplicated)
      return obstacle("The VM has snapshots, so its local disks cannot be moved live.", "Delete them first.");
    if ([source, target].some((storage) => typeOf(storage).migratesSnapshotsOf !== format))
      return obstacle(
        `The ${nounOf(live)} has snapshots, which cannot leave "${source.storage}" for "${target.storage}".`,
        "Delete them first.",
      );
  }
  const why = isMirrored && typeOf(source).stream ? undefined : copyObstacle(format, source, target);
  const fix =
    slot && !route.isLive && !live.isContainer && typeOf(source).stream
      ? "Migrate it while it runs, or first apply another `storage` for the disk."
      : "Move that volume to a shared storage in Proxmox first. A kept disk can also be pruned.";
  return why ? obstacle(`${label} cannot get to "${target.storage}" on ${node}: ${why}.`, fix) : undefined;
}

async function deviceObstacle(
  { catalog }: Facts,
  { node }: ObservedVm,
  { slot, role, options }: ObservedDevice,
): Promise<Problem> {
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

function settingObstacle(settings: Values, isLive: boolean): Problem {
  const ties = isLive
    ? /^(?:serial\d|parallel\d|ivshmem|virtiofs\d|amd-sev|intel-tdx)/
    : /^(?:serial\d|parallel\d|ivshmem)/;
  const tie = Object.keys(settings).find((key) => ties.test(key) && settings[key] !== "socket");
  return tie === undefined
    ? undefined
    : obstacle(`${configKeyOf(tie)} ties the VM to its node.`, "Remove it first.");
}

async function clipboardObstacle(facts: Facts, live: ObservedVm): Promise<Problem> {
  if (live.settings["vga.clipboard"] !== "vnc") return undefined;
  const version = machineVersion((await facts.runningMachine(live)) ?? live.settings.machine) ?? Infinity;
  const summary = "With a VNC clipboard, a VM migrates live only from machine version 10.1 on.";
  return version < 1001 ? obstacle(summary, 'Move it with power: "stopped".') : undefined;
}

/** A NIC gets its new bridge only after the migration, so the old one must be on both nodes. */
async function bridgeObstacle(
  facts: Facts,
  { plan, node }: CheckedVm,
  devices: readonly ObservedDevice[],
): Promise<Problem> {
  const rewired = devices.filter(
    (device) => optionsAfter(device, plan.steps).bridge !== device.options.bridge,
  );
  const networks = rewired.length > 0 ? await facts.networks(node) : [];
  const stuck = rewired.find(
    ({ options }) => options.bridge && !networks.some(({ iface }) => iface === options.bridge),
  );
  const summary = `It would arrive with ${stuck?.slot} still on "${stuck?.options.bridge}", which ${node} does not have.`;
  return (
    stuck && obstacle(summary, 'Move it with power: "stopped", or by way of a bridge that both nodes have.')
  );
}

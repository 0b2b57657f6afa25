import fc from "fast-check";
import { memoryLock } from "../../lib/slots/lock-file";
import { branchOf } from "../scenarios/neutral";
import { startSimulatorBed } from "../support/proxmox-bed";
import { applyWithFault, FAULTS } from "./inject";
import { DISK_NAMES, Model, VM_NAMES } from "./model";

/** Every command gets all of these, and uses those that it needs. */
const choices = fc.record({
  vm: fc.oneof(
    { arbitrary: fc.constant(VM_NAMES[0]), weight: 3 },
    { arbitrary: fc.constantFrom(...VM_NAMES), weight: 2 },
  ),
  disk: fc.constantFrom(...DISK_NAMES),
  n: fc.nat(11),
});

const toggled = (list, item) =>
  list.includes(item) ? list.filter((each) => each !== item) : [...list, item];
const pick = (list, n) => list[n % list.length];
const NODES = ["pve1", "pve2", "pve3"];

const EDITS = {
  "add or remove a disk": (vm, { disk }) => (vm.order = toggled(vm.order, disk)),
  "reorder the disks": (vm) => vm.order.reverse(),
  "grow a disk": (vm, { disk }) => vm.disks[disk].gigabytes++,
  "move a disk": (vm, { disk, n }) =>
    (vm.disks[disk].props.storage = pick(["ceph", "local-lvm", "local"], n)),
  "pin a disk": (vm, { disk, n }) =>
    (vm.disks[disk].props.slot = pick(["scsi1", "scsi2", "scsi7", "virtio1", "sata1"], n)),
  "stage an option": (vm, { disk, n }) => (vm.disks[disk].props.discard = n % 2 === 0),
  "rename a disk": (vm, { disk }) => (vm.disks[disk].isRenamed = true),
  "add or remove a NIC": (vm, { n }) => (vm.nics = toggled(vm.nics, pick(["lan", "san", "dmz"], n))),
  "add or remove the VM": (vm) => (vm.isDeclared = !vm.isDeclared),
  "rename the VM": (vm) => (vm.isRenamed = true),
  "change a setting": (vm, { n }) =>
    Object.assign(
      vm.props,
      pick([{ cores: n + 1 }, { balloon: false }, { description: `Text ${n}` }, { restart: "auto" }], n),
    ),
  "change the power": (vm, { n }) => (vm.props.power = pick(["stopped", "running"], n)),
  "change the node": (vm, { n }) => (vm.props.node = pick(NODES, n)),
};

/** Each is given the simulator's controls and a VM of ours that exists. */
const EVENTS = {
  "CSI attaches": (controls, { vmid }, { n }) =>
    controls.attachCsiVolume(vmid, { storage: pick(["ceph", "ceph", "local-lvm"], n) }),
  "CSI detaches": (controls, { vmid, config }) => {
    const slot = Object.keys(config).find((key) => key.startsWith("scsi") && config[key].includes("-pvc-"));
    if (slot) controls.detachCsiVolume(vmid, slot);
  },
  "someone edits the Notes": (controls, { vmid, config }, { n }) =>
    controls.editConfig(vmid, {
      description: n % 2 ? `Note: ${n}\n${config.description}` : `${config.description}\nNote: ${n}`,
    }),
  "someone edits settings": (controls, { vmid }, { n }) =>
    controls.editConfig(vmid, pick([{ cores: 7 }, { tags: "theirs" }, { memory: 4096 }], n)),
  "someone stops the VM": (controls, { vmid }) => controls.setRunning(vmid, false),
  "someone takes a snapshot": (controls, { vmid }, { n }) => controls.snapshot(vmid, `snap${n}`),
  "someone rolls back": (controls, { vmid }) => controls.rollback(vmid),
  "someone restores a backup": (controls, { vmid }) => controls.backupAndRestore(vmid),
  "someone clones the VM": (controls, { vmid }, { n }) => controls.cloneByHand(vmid, 500 + n),
  "HA moves the VM": (controls, { vmid, config, record }, { n }) => {
    // Only a finished VM is an HA resource, and one that another node could start.
    const isTied = Object.values(config).some((text) => /^local-lvm:.*-pvc-/.test(text));
    const hasLooseVolume = record.disks?.some(
      (disk) => !JSON.stringify({ ...config, description: "" }).includes(disk[3]),
    );
    if (!record.creatingOn && !isTied && !hasLooseVolume && Object.keys(controls.pending(vmid)).length === 0)
      controls.haMove(vmid, pick(NODES, n));
  },
  "a node goes down or comes up": (controls, _vm, { n }) =>
    controls.setNodeOnline(pick(NODES.slice(1), n), n > 5),
  "quorum is lost or regained": (controls, _vm, { n }) => controls.setQuorum(n > 2),
};

const RUNS = {
  apply: (model: Model) => model.apply(),
  prune: (model: Model) => model.apply({ mode: "prune" }),
  "rebuild, with a fault": (model: Model, choice) =>
    withFault(model, choice, { rebuild: Object.keys(model.stack()).slice(0, 1) }),
  "apply, with a fault": (model: Model, choice) => withFault(model, choice, {}),

  async "apply, while CSI takes the slot that is being filled"(model: Model, { n }) {
    const remove = model.controls.intercept(({ method, path, params }) => {
      const slot = Object.keys(params).find((key) => /^scsi[1-9]/.test(key));
      if (method === "GET" || !slot) return undefined;
      remove();
      const attach = () =>
        model.outside(() =>
          model.controls.attachCsiVolume(Number(path.split("/")[4]), { slot, storage: "ceph" }),
        );
      const isFilled = slot in model.controls.config(Number(path.split("/")[4]));
      if (isFilled) return undefined;
      return n % 2 ? { type: "after", run: attach } : attach();
    });
    await model.apply().finally(remove);
  },

  async "two applies at once"(model: Model) {
    const run = () =>
      model.attempt((...args) => model.lab.tryApply(...args), model.stack(), {}, [
        "lock-changed",
        "project-mismatch",
      ]);
    await Promise.all([run(), run()]);
  },

  async "apply a stale branch"(model: Model) {
    const { stack, lab } = model.stale ?? {};
    if (lab)
      await model.attempt((...args) => branchOf(lab).tryApply(...args), stack, {}, [
        "disk-shrink",
        "vm-conflict",
        "project-mismatch",
      ]);
  },

  async "lose the lock"(model: Model, { n }) {
    model.lab.lock = memoryLock();
    model.excused.add("project-mismatch");
    if (n % 3) await model.apply({ allow: ["takeover"] });
  },

  "merge a lock that gives a slot twice"(model: Model, { vm, disk }) {
    const { owner } = model.lab.specOf({});
    const cluster = model.lab.lock.read(owner);
    const devices = cluster?.resources.get(vm)?.devices ?? [];
    const taken = devices.find(({ kind, name }) => kind === "disk" && name !== "boot");
    if (!taken || devices.some(({ name }) => name.startsWith(disk)) || model.vms[vm].order.includes(disk))
      return;
    model.vms[vm].order.push(disk);
    const merged = {
      ...cluster.resources.get(vm),
      devices: [...devices, { kind: "disk", name: disk, slot: taken.slot }],
    };
    model.lab.lock.write(owner, { ...cluster, resources: new Map(cluster.resources).set(vm, merged) });
  },
};

function withFault(model: Model, { disk, n }, options) {
  const fault = pick(FAULTS, n + DISK_NAMES.indexOf(disk));
  const apply = (stack, withEvents) => applyWithFault(model.lab, stack, withEvents, fault, n % 8);
  return model.attempt(apply, model.stack(), options, ["cannot-rebuild"]);
}

const commandOf = (table) => fc.tuple(fc.constantFrom(...Object.keys(table)), choices);

/** A round is a few edits and outside events, and then a run of ours. */
const round = fc.tuple(
  fc.array(
    fc.oneof({ arbitrary: commandOf(EDITS), weight: 3 }, { arbitrary: commandOf(EVENTS), weight: 2 }),
    { minLength: 1, maxLength: 4 },
  ),
  fc.oneof(
    commandOf({ apply: RUNS.apply, "apply, with a fault": RUNS["apply, with a fault"] }),
    commandOf(RUNS),
  ),
);

export const sequences = fc
  .tuple(commandOf(RUNS), fc.array(round, { minLength: 1, maxLength: 4 }))
  .map(([first, rounds]) => [first, ...rounds.flatMap(([changes, run]) => [...changes, run])]);

export async function runSequence(commands) {
  const bed = await startSimulatorBed({ logRequests: false });
  try {
    const model = new Model({ ...bed, pace: 0.00005 });
    await model.check();
    for (const [name, choice] of commands) {
      const live = model.live(choice.vm);
      if (name in EDITS) EDITS[name](model.vms[choice.vm], choice);
      else if (name in RUNS) await RUNS[name](model, choice);
      else if (live) model.outside(() => EVENTS[name](bed.controls, live, choice));
      await model.check();
    }
    await model.healAndConverge();
  } finally {
    await bed.close();
  }
}

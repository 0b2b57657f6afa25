import { CloudImage, Vm } from "slotwise";
import { expect, test } from "vitest";
import { containers, mount } from "../containers/support";
import { Lab } from "../support/lab";
import { startSimulatorBed } from "../support/proxmox-bed";
import { dataByName, expectNoDuplicate, foreignThings, leakedVolumes, managedVms, shapeOf } from "./audit";
import { applyWithFault, FAULTS, type FaultName } from "./inject";

const disk = (name, props = {}) => ({ name, size: "1G", ...props });
const db = (props = {}) => ({ db: { template: "debian-12", disks: [disk("a"), disk("b")], ...props } });
const userData = {
  cloudInit: { userData: "#cloud-config\n{}\n" },
  nics: [{ name: "lan", ipv4: "192.0.2.10/24" }],
};

const fromImage = (cluster) =>
  new Vm(cluster, "db", {
    image: new CloudImage(cluster, "debian", { url: "https://images.example/debian.qcow2" }),
    bootDisk: { size: "8G" },
    firmware: "uefi",
    disks: [disk("a")],
    ...userData,
  });

const ct = (props = {}) =>
  containers({ ct: { mounts: [mount("a"), mount("b")], restart: "auto", ...props } });
const withoutA = ct({ mounts: [mount("b")] });

const OF_CONTAINERS = {
  create: { setup: [], stack: ct({ nics: [{ name: "lan", ipv4: "dhcp" }], proxmox: { pool: "team" } }) },
  add: { setup: [ct()], stack: ct({ mounts: [mount("a"), mount("b"), mount("c"), mount("d")] }) },
  detach: { setup: [ct()], stack: withoutA },
  reattach: { setup: [ct(), withoutA], stack: ct() },
  "move to another slot": { setup: [ct()], stack: ct({ mounts: [mount("a", { slot: "mp9" }), mount("b")] }) },
  "move to another storage": {
    setup: [ct()],
    stack: ct({ mounts: [mount("a", { storage: "ceph" }), mount("b")] }),
  },
  resize: { setup: [ct()], stack: ct({ mounts: [mount("a", { size: "2G" }), mount("b")] }) },
  rebuild: { setup: [ct()], stack: ct(), options: { rebuild: ["ct"] }, erases: ["boot"] },
  migrate: { setup: [ct(), withoutA], stack: ct({ mounts: [mount("b")], node: "pve3" }) },
  prune: { setup: [ct(), withoutA], stack: withoutA, options: { mode: "prune" }, erases: ["a"] },
  destroy: { setup: [ct(), withoutA], stack: {}, erases: ["boot", "a", "b"] },
};

/** `setup` is applied in turn and without faults. `erases` names the disks that the operation may erase. */
const OPERATIONS = {
  create: {
    setup: [],
    stack: { db: { bootDisk: { size: "1G" }, disks: [disk("a")], nics: [{ name: "lan" }] } },
  },
  "create from an image": { setup: [], stack: fromImage },
  clone: { setup: [], stack: db({ node: "pve2", bootDisk: { size: "5G" }, disks: [disk("a")] }) },
  add: { setup: [db()], stack: db({ disks: [disk("a"), disk("b"), disk("c"), disk("d")] }) },
  detach: { setup: [db()], stack: db({ disks: [disk("b")] }) },
  reattach: { setup: [db(), db({ disks: [disk("b")] })], stack: db() },
  "move to another slot": { setup: [db()], stack: db({ disks: [disk("a", { slot: "scsi9" }), disk("b")] }) },
  "move to another storage": {
    setup: [db()],
    stack: db({ disks: [disk("a", { storage: "ceph" }), disk("b")] }),
  },
  resize: { setup: [db()], stack: db({ disks: [disk("a", { size: "2G" }), disk("b")] }) },
  rename: {
    setup: [db()],
    stack: { pg: { ...db({ disks: [disk("z", { formerly: "a" }), disk("b")] }).db, formerly: "db" } },
  },
  restart: { setup: [db()], stack: db({ cores: 3, restart: "auto" }) },
  rebuild: {
    setup: [db({ bootDisk: { size: "5G" } })],
    stack: db({ bootDisk: { size: "5G" } }),
    options: { rebuild: ["db"] },
    erases: ["boot"],
  },
  "stop and keep": { setup: [db({ whenRemoved: "stop" })], stack: {} },
  "declare a kept VM again": { setup: [db({ whenRemoved: "stop" }), {}], stack: db() },
  migrate: { setup: [db(userData)], stack: db({ ...userData, node: "pve3" }) },
  prune: {
    setup: [db(), db({ disks: [disk("b")] })],
    stack: db({ disks: [disk("b")] }),
    options: { mode: "prune" },
    erases: ["a"],
  },
  destroy: {
    setup: [db(userData), db({ ...userData, disks: [disk("b")] })],
    stack: {},
    erases: ["boot", "a", "b"],
  },
  ...Object.fromEntries(Object.entries(OF_CONTAINERS).map(([name, each]) => [`a container's ${name}`, each])),
};

/** Long enough that a rerun finds the stopped client's task still running. */
const TASK_MS = 25;

/** Sets the scene, runs `act`, and checks that nothing was lost, leaked, doubled or touched. */
async function trial({ setup, erases = [] }, taskMs: number, act) {
  const bed = await startSimulatorBed({ taskMs });
  const { controls } = bed;
  const lab = new Lab(bed);
  try {
    const data = {};
    for (const stack of setup) {
      expect((await lab.tryApply(stack)).problems).toBe("");
      Object.assign(data, dataByName(controls, managedVms(controls)[0]));
    }
    const csi =
      setup.length > 0 &&
      !managedVms(controls)[0].config.rootfs &&
      controls.attachCsiVolume(managedVms(controls)[0].vmid, { storage: "ceph" });
    const foreign = foreignThings(controls);
    const writesBefore = bed.writeCount();

    await act(lab);

    await controls.waitForTasks();
    const [vm] = managedVms(controls);
    const marks = controls.volumes().map(({ mark }) => mark);
    const now = vm ? dataByName(controls, vm) : {};
    for (const [name, mark] of Object.entries(data)) {
      expect(marks.includes(mark), `the data of "${name}" exists`).toBe(!erases.includes(name));
      if (!erases.includes(name)) expect(now[name] ?? mark).toBe(mark);
    }
    expectNoDuplicate(controls);
    expect(leakedVolumes(controls)).toEqual([]);
    expect(foreignThings(controls)).toEqual(foreign.filter(({ vmid }) => controls.vmids().includes(vmid)));
    if (csi) expect(controls.volumes().map(({ volid }) => volid)).toContain(csi.volid);
    return { shape: shapeOf(controls), writes: bed.writeCount() - writesBefore };
  } finally {
    await bed.close();
  }
}

/** A fault at one write must end as a run without it does. It tries the last write, and every `stride`th before it. */
async function tryWrites(operation, faultAt: (index: number) => FaultName, stride = 1) {
  const { stack, options = {} } = operation;
  const clean = await trial(operation, 0, (lab) => lab.apply(stack, options));
  expect(clean.writes).toBeGreaterThan(0);

  for (let index = (clean.writes - 1) % stride; index < clean.writes; index += stride) {
    const fault = faultAt(index);
    const faulty = await trial(operation, fault === "stop after" ? TASK_MS : 0, async (lab) => {
      const { problems, result } = await applyWithFault(lab, stack, options, fault, index);
      // A lost reply needs no rerun.
      if (fault === "drop reply" || fault === "answer 599") expect(problems).toBe("");
      // A rebuild that has begun is finished without being asked for again.
      const hasBegun = result.ok || index > 0 || fault !== "stop before";
      await lab.apply(stack, hasBegun ? { ...options, rebuild: [] } : options);
    }).catch((error) => {
      error.message = `With "${fault}" at write ${index}: ${error.message}`;
      throw error;
    });
    expect(faulty.shape, `with "${fault}" at write ${index}`).toEqual(clean.shape);
  }
}

/** One test for each operation. */
export function testEveryWrite(fault: FaultName) {
  test.each(Object.entries(OPERATIONS))(`${fault}, at every write of: %s`, (_name, operation) =>
    tryWrites(operation, () => fault),
  );
}

/** A sample of the matrix, with every operation and every fault in it. */
export function testSomeWrites() {
  for (const [first, [name, operation]] of Object.entries(OPERATIONS).entries()) {
    test(`the faults in turn, at every third write of: ${name}`, () =>
      tryWrites(operation, (index) => FAULTS[(first + index) % FAULTS.length], 3));
  }
}

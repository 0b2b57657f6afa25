import { BackupJob, PciMapping, UsbMapping, Vm } from "slotwise";
import { expect, test } from "vitest";
import { jobsOf, NIGHTLY, NODES, nodesOf, rulesOf, spreadFleet, withJob } from "../jobs/support";
import { Lab } from "../support/lab";
import { simulatorLab, startSimulatorBed } from "../support/proxmox-bed";
import { applyWithFault } from "./inject";

const IN_HA = { proxmox: { ha: true } };
const BARE = { world: { pciMappings: [], usbMappings: [] } };

const mapped = (nodes, description?) => (pve) => {
  const mapping = new PciMapping(pve, "card", {
    devices: nodes.map((node) => ({ node, path: "01:00" })),
    description,
  });
  new Vm(pve, "gpu", { power: "stopped", proxmox: { pci: [{ mapping }] } });
};
const pinned = (node) => ({ db: { node, proxmox: { ha: { nodes: [node], strict: true } } } });

const CHANGES = {
  "a job gets another guest": [
    withJob({ db: {} }, { guests: ["db"] }),
    withJob({ dns: {} }, { guests: ["dns"] }),
  ],
  "a job is made": [withJob({ db: {} }), withJob({ db: {} }, { guests: ["db"], keep: { daily: 7 } })],
  "a job and its guest go": [withJob({ db: {} }, { guests: ["db"] }), {}],
  "a mapping is made": [{}, mapped(["pve1"])],
  "a mapping changes": [mapped(["pve1"], "one"), mapped(NODES)],
  "a mapping goes": [mapped(["pve1"]), {}],
  "a VM moves with its rule": [pinned("pve1"), pinned("pve2")],
  "a node leaves a fleet": [spreadFleet(2, NODES, IN_HA), spreadFleet(2, ["pve1"], IN_HA)],
  "a node returns to a fleet": [spreadFleet(2, ["pve1"], IN_HA), spreadFleet(2, NODES, IN_HA)],
  "a fleet shrinks onto other nodes": [spreadFleet(3, NODES, IN_HA), spreadFleet(2, ["pve2", "pve3"], IN_HA)],
};

async function stateOf(lab) {
  const withoutStamps = (all) =>
    all.map(({ comment: _a, description: _b, digest: _c, "next-run": _d, ...rest }) => rest);
  const lists = [await jobsOf(lab), await rulesOf(lab), await lab.bed.get("/cluster/mapping/pci")];
  return [...lists.map(withoutStamps), nodesOf(lab)];
}

/** Applies `before`, and returns what `work` and a last apply of `after` leave. */
async function outcomeOf([before, after], work) {
  const lab = new Lab(await startSimulatorBed(BARE));
  try {
    await lab.apply(before);
    await lab.bed.controls.waitForTasks();
    const earlier = lab.bed.writeCount();
    await work(lab);
    await lab.bed.controls.waitForTasks();
    await lab.apply(after);
    await lab.bed.controls.waitForTasks();
    return { state: await stateOf(lab), writes: lab.bed.writeCount() - earlier };
  } finally {
    await lab.bed.close();
  }
}

test.each(Object.entries(CHANGES))("%s, whichever write fails or is the last", async (_, stacks) => {
  const { state, writes } = await outcomeOf(stacks, () => undefined);
  expect(writes).toBeGreaterThan(0);
  for (const fault of ["stop before", "stop after", "drop reply"] as const) {
    for (let index = 0; index < writes; index++) {
      const outcome = await outcomeOf(stacks, (lab) => applyWithFault(lab, stacks[1], {}, fault, index));
      expect(outcome.state, `${fault} at write ${index}`).toEqual(state);
    }
  }
});

test.each([1, 2, 3, 4])(
  "random stacks %i each end in no changes, and leave other people's things alone",
  async (seed) => {
    let state = seed * 7919;
    const pick = (...choices) => choices[(state = (state * 48_271) % 2_147_483_647) % choices.length];
    const lab = await simulatorLab({ world: { nodes: [...NODES, "pve4"] } });
    const { api, controls } = lab.bed;
    controls.addVm("pve4", 500, { name: "theirs" });
    await api.write("POST", "/cluster/ha/resources", { sid: "vm:500", state: "stopped" });
    await api.write("POST", "/cluster/ha/rules", {
      rule: "theirs",
      type: "node-affinity",
      resources: "vm:500",
      nodes: "pve4",
    });
    await api.write("POST", "/cluster/backup", { id: "theirs", vmid: "500", ...NIGHTLY });
    const before = await stateOf(lab);

    for (let round = 0; round < 10; round++) {
      const nodes = pick(NODES, ["pve1", "pve2"], ["pve2", "pve3", "pve4"], ["pve3"], [...NODES, "pve4"]);
      const [count, ha] = [pick(1, 2, 3, 3, 4), pick(true, true, false, { nodes })];
      const [job, stick] = [pick(undefined, "guests", "guests", "all"), pick(undefined, "1-1", "1-2")];
      const stack = (pve) => {
        const fleet = spreadFleet(count, nodes, { proxmox: { ha } })(pve);
        if (job)
          new BackupJob(pve, "nightly", {
            ...NIGHTLY,
            ...(job === "all" ? { all: true } : { guests: [fleet] }),
          });
        if (stick) new UsbMapping(pve, "stick", { devices: nodes.map((node) => ({ node, path: stick })) });
      };
      await lab.apply(stack);
      await controls.waitForTasks();
      expect(await lab.changes(stack)).toEqual([]);
      expect(new Set(nodesOf(lab).slice(0, -1)).size).toBe(Math.min(count, nodes.length));
    }
    await lab.apply({});
    expect(await stateOf(lab)).toEqual(before);
  },
);

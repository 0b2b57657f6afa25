import { describe, expect, it } from "vitest";
import type { SimulatorOptions } from "../../lib/simulator";
import { qemu, simulate } from "./support/api";

/** Running HA resources, once the manager has settled. */
async function withResources(vms: Record<number, Record<string, string>>, options?: SimulatorOptions) {
  const made = await simulate({ timeScale: 0.0001, ...options });
  for (const [vmid, { node = "pve1", ...config }] of Object.entries(vms)) {
    made.controls.addVm(node, Number(vmid), config);
    await made.data("POST /cluster/ha/resources", { sid: `vm:${vmid}` });
  }
  await made.controls.waitForTasks();
  async function addRule(rule: string, params: Record<string, string | number>) {
    const type = params.nodes ? "node-affinity" : "resource-affinity";
    await made.data("POST /cluster/ha/rules", { rule, type, ...params });
    await made.controls.waitForTasks();
  }
  return { ...made, addRule };
}

describe("the HA manager", () => {
  it("loses a migration that it reads in request_stop, and takes the next", async () => {
    const { data, controls } = await withResources({ 100: {} });
    const release = controls.holdHa();
    await data(`POST ${qemu(100)}/status/stop`);
    controls.stepHa();
    expect((await data(`GET ${qemu(100)}/status/current`)).ha.state).toBe("request_stop");
    await data(`POST ${qemu(100)}/migrate`, { target: "pve2" });
    release();
    await controls.waitForTasks();
    expect([controls.haState(100), controls.nodeOf(100)]).toEqual(["stopped", "pve1"]);

    await data(`POST ${qemu(100)}/migrate`, { target: "pve2" });
    await controls.waitForTasks();
    expect(controls.nodeOf(100)).toBe("pve2");
  });

  it("starts a VM again that went down or was rebooted", async () => {
    const { task, controls } = await withResources({ 100: {} });
    controls.setRunning(100, false);
    await controls.waitForTasks();
    await task(`POST ${qemu(100)}/status/reboot`);
    expect([controls.isRunning(100), controls.startCount(100)]).toEqual([true, 3]);
  });

  it("tries another node for a VM that does not start, then gives up until it is disabled", async () => {
    const { call, data, task, controls } = await withResources({ 100: { vcpus: "2" } });
    expect([controls.haState(100), controls.nodeOf(100)]).toEqual(["error", "pve2"]);
    expect(await task(`POST ${qemu(100, "pve2")}/status/start`)).toContain("exit code 255");
    expect((await call("PUT /cluster/ha/resources/vm:100", { state: "stopped" })).reason).toContain(
      "in error state",
    );
    await data("PUT /cluster/ha/resources/vm:100", { state: "disabled" });
    await controls.waitForTasks();
    expect(controls.haState(100)).toBe("stopped");
  });

  it("recovers a VM from a crashed node, without its local disks", async () => {
    const { controls } = await withResources({
      100: { node: "pve3", scsi0: "ceph:1" },
      101: { node: "pve3", scsi0: "local-lvm:1" },
    });
    controls.addVm("pve3", 102, { onboot: 1 }, { running: true });
    controls.crashNode("pve3");
    await controls.waitForTasks();
    expect([controls.nodeOf(100), controls.isRunning(100), controls.haState(101)]).toEqual([
      "pve1",
      true,
      "error",
    ]);
    expect(controls.isRunning(102)).toBe(false);
    controls.setNodeOnline("pve3", true);
    expect(controls.isRunning(102)).toBe(true);
  });
});

describe("an HA rule", () => {
  it("that is strict keeps a VM waiting for its node", async () => {
    const { addRule, controls } = await withResources({ 100: { node: "pve3" } });
    await addRule("home", { resources: "vm:100", nodes: "pve3", strict: 1 });
    controls.crashNode("pve3");
    await controls.waitForTasks();
    expect(controls.haState(100)).toBe("recovery");
    controls.setNodeOnline("pve3", true);
    await controls.waitForTasks();
    expect([controls.nodeOf(100), controls.isRunning(100)]).toEqual(["pve3", true]);
  });

  it("leaves a VM that has no failback, or cannot migrate", async () => {
    const { data, addRule, controls } = await withResources({
      100: {},
      101: {},
      102: { ide2: "local:iso/debian-12.iso,media=cdrom" },
    });
    await data("PUT /cluster/ha/resources/vm:101", { failback: 0 });
    await addRule("home", { resources: "vm:100,vm:101,vm:102", nodes: "pve2" });
    expect([100, 101, 102].map((vmid) => controls.nodeOf(vmid))).toEqual(["pve2", "pve1", "pve1"]);
  });

  it.each([
    ["positive", "pve2", 1],
    ["negative", "pve1", 2],
  ])("of %s affinity moves running VMs", async (affinity, node, nodes) => {
    const { addRule, controls } = await withResources({ 100: {}, 101: { node } });
    await addRule("pair", { resources: "vm:100,vm:101", affinity });
    expect(new Set([controls.nodeOf(100), controls.nodeOf(101)]).size).toBe(nodes);
  });

  it("cannot tie together VMs of two node rules", async () => {
    const { addRule } = await withResources({ 100: {}, 101: {} });
    await addRule("one", { resources: "vm:100", nodes: "pve1" });
    await addRule("two", { resources: "vm:101", nodes: "pve2" });
    await expect(addRule("pair", { resources: "vm:100,vm:101", affinity: "positive" })).rejects.toThrow(
      "is invalid",
    );
  });
});

import { existsSync } from "node:fs";
import { type App, TerraformStack, Testing } from "cdktf";
import { ProxmoxCluster, Vm, type VmProps } from "slotwise";
import { simulate, type SimulationOptions, specOf } from "slotwise/testing";
import { expect, onTestFinished, test } from "vitest";

const clusterIn = (app: App) =>
  new ProxmoxCluster(new TerraformStack(app, "lab"), "pve", {
    defaults: { node: "pve1", storage: "local-lvm", network: "vmbr0" },
  });

const db = (props: VmProps) => (app: App) => new Vm(clusterIn(app), "db", props);
const withDisks = (...names: string[]) => db({ disks: names.map((name) => ({ name, size: "1G" })) });

async function start(options?: SimulationOptions) {
  const simulation = await simulate(options);
  onTestFinished(() => simulation.close());
  return simulation;
}

test("specOf gives canonical units, and throws a stack's mistakes", () => {
  expect(specOf(db({ memory: "2048M", balloon: false })(Testing.app()))).toMatchObject({
    memoryBytes: 2 ** 31,
    balloon: false,
    placement: { storage: "local-lvm" },
  });
  expect(() => specOf(db({ memory: "2048" })(Testing.app()))).toThrow(/lab\/pve\/db memory/);
});

test("an App is planned, applied and destroyed", async () => {
  const simulation = await start();
  const app = Testing.app();
  db({ balloon: false })(app);
  expect(await simulation.plan(app)).toMatchObject({
    hasChanges: true,
    vms: { db: { action: "create" } },
    text: expect.stringContaining("1 to create"),
  });
  expect(() => simulation.vm("db")).toThrow('no VM "db"');

  await simulation.apply(app);
  expect(simulation.config("db").balloon).toBe("0");
  await simulation.destroy(app);
  expect((await simulation.plan(app)).vms.db.action).toBe("create");
});

test("a function sees the simulation's lock, and its synth writes no file", async () => {
  const simulation = await start();
  await simulation.apply(withDisks("a", "b"));
  const seen = { slot: "", outdir: "" };
  await simulation.apply((app) => {
    Object.assign(seen, { slot: withDisks("b")(app).disk("b").slot, outdir: app.outdir });
    app.synth();
  });
  expect(seen.slot).toBe("scsi1");
  expect(existsSync(seen.outdir)).toBe(false);
});

test("erasing needs consent, and spares a foreign disk", async () => {
  const simulation = await start();
  await simulation.apply(withDisks("a", "b"));
  const kept = simulation.vm("db").disks.a.volume;
  const foreign = simulation.attachForeignDisk("db");
  await simulation.apply(withDisks("b"));

  await expect(simulation.prune(withDisks("b"))).rejects.toThrow("data-loss");
  expect(simulation.volumes()).toContain(kept);
  await simulation.prune(withDisks("b"), { allow: ["data-loss"] });
  expect(simulation.volumes()).not.toContain(kept);
  expect(simulation.config("db")[foreign.slot]).toContain(foreign.volume);
});

test("the world decides what a plan refuses", async () => {
  const onTank = db({ disks: [{ name: "data", size: "1G", storage: "tank" }] });
  await expect((await start()).plan(onTank)).rejects.toThrow("tank");
  const storages = ["tank", "local-lvm"].map((id) => ({ id, type: "lvmthin" as const }));
  expect((await (await start({ world: { storages } })).plan(onTank)).hasChanges).toBe(true);
});

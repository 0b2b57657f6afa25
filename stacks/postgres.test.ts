import { type App, TerraformStack, Testing } from "cdktf";
import { ProxmoxCluster } from "slotwise";
import { simulate, specOf } from "slotwise/testing";
import { expect, onTestFinished, test } from "vitest";
import { Postgres } from "./postgres";

function declare(app: App, tablespaces: Record<string, string>): Postgres {
  const pve = new ProxmoxCluster(new TerraformStack(app, "test"), "pve", {
    defaults: { node: "pve1", storage: "local-lvm", network: "vmbr0" },
  });
  return new Postgres(pve, "db", { template: "debian-12", tablespaces });
}

test("each tablespace gets a disk", () => {
  const spec = specOf(declare(Testing.app(), { orders: "100G" }).vm);
  expect(spec.key).toBe("db");
  expect(spec.disks.map((disk) => disk.name)).toEqual(["wal", "orders"]);
});

test("dropping a tablespace leaves the others where they are", async () => {
  const simulation = await simulate();
  onTestFinished(() => simulation.close());
  await simulation.apply((app) => declare(app, { orders: "100G", archive: "500G" }));
  const { orders, archive } = simulation.vm("db").disks;

  const withoutOrders = (app: App) => declare(app, { archive: "500G" });
  await simulation.apply(withoutOrders);
  expect(simulation.vm("db").disks.archive).toEqual(archive);
  expect(archive.devicePath).toBe(withoutOrders(Testing.app()).devicePaths.archive);
  expect(simulation.volumes()).toContain(orders.volume);
  expect((await simulation.plan(withoutOrders)).hasChanges).toBe(false);
});

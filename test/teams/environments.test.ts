import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Role, Vm } from "slotwise";
import { describe, expect, test } from "vitest";
import { fileLock } from "../../lib/slots/lock-file";
import { recognise } from "../../lib/slots/sites";
import { scratchDir } from "../constructs/support";
import { Lab, textOf } from "../support/lab";
import { simulatorBed } from "../support/proxmox-bed";

const disks = (...names) => names.map((name) => ({ name, size: "1G" }));
const ERASE = { allow: ["data-loss"] } as const;
const actionsOf = ({ resources }) => resources.map(({ key, action }) => `${action} ${key}`).join(", ");

async function environments(owners = ["lab", "lab"], isOneCluster = false) {
  const path = join(scratchDir(), "slotwise.lock.json");
  const first = await simulatorBed();
  const beds = [first, isOneCluster ? first : await simulatorBed()];
  const [staging, prod] = beds.map((bed, index) => new Lab(bed, fileLock(path), { owner: owners[index] }));
  const frozenProd = new Lab(prod.bed, fileLock(path, { frozen: true }), prod.clusterProps);
  return { staging, prod, frozenProd, text: () => readFileSync(path, "utf8") };
}

describe.each([
  ["two owners on one cluster", ["staging", "prod"], true],
  ["two owners on two clusters", ["staging", "prod"], false],
  ["one owner on two clusters", ["lab", "lab"], false],
])("%s", (_what, owners, isOneCluster) => {
  const whole = (env) => ({
    db: { name: `${env}-db`, disks: disks("data", "old") },
    web: { name: `${env}-web` },
  });
  const less = (env) => ({ db: { name: `${env}-db`, disks: disks("data") } });

  test("what staging has removed, pruned and destroyed is still prod's to remove", async () => {
    const { staging, prod, frozenProd, text } = await environments(owners, isOneCluster);
    await staging.apply(whole("staging"));
    expect(textOf((await prod.apply(whole("prod"))).plan, "warning")).not.toContain("vanished");
    const settled = text();
    await staging.apply(whole("staging"));
    await frozenProd.apply(whole("prod"));
    expect(text()).toBe(settled);

    await staging.apply(less("staging"), ERASE);
    await staging.apply(less("staging"), { mode: "prune", ...ERASE });
    await staging.apply(less("staging"), { mode: "destroy", ...ERASE });
    const { plan, changes } = await prod.apply(less("prod"), ERASE);
    expect(actionsOf(plan)).toBe("update db, destroy web");
    expect(changes.join()).toContain('detach disk "old"');
    expect((await prod.apply(less("prod"), { mode: "prune", ...ERASE })).changes.join()).toContain('"old"');
    await prod.apply(less("prod"), { mode: "destroy", ...ERASE });
    expect(await prod.bed.volumes("local-lvm")).not.toContainEqual(expect.stringMatching(/:vm-10\d-/));
    expect(text()).not.toContain('"vm"');
  });
});

describe("one owner on two clusters", () => {
  test("a protected VM is new on the second, and has vanished only where it was", async () => {
    const { staging, prod } = await environments();
    const stack = { db: { preventDestroy: true, power: "stopped" } };
    await staging.apply(stack);
    const { plan, next } = await prod.apply(stack);
    expect(textOf(plan, "warning")).toContain("has been applied to another cluster");
    expect(textOf(next, "warning")).not.toContain("another cluster");

    const unprotected = { db: { preventDestroy: false, power: "stopped" } };
    await staging.apply(unprotected);
    await staging.apply(unprotected, { mode: "destroy", ...ERASE });
    await prod.bed.api.write("DELETE", await prod.bed.vmPath("100"));
    expect(await prod.refusal(unprotected)).toContain("vanished although it is protected");
    expect(await staging.refusal(unprotected)).toBe("");
  });

  test("--frozen refuses what the lock would not know to be there", async () => {
    const { staging, prod, frozenProd } = await environments();
    await staging.apply({ db: {} });
    expect(await frozenProd.refusal({ db: {} })).toContain('it knows "lab" on another cluster');
    await prod.apply({ db: {} });

    await staging.apply({ db: {}, web: {} });
    await frozenProd.apply({ db: {}, web: {} });
    await staging.apply({ db: {} }, ERASE);
    expect(actionsOf((await frozenProd.apply({ db: {} }, ERASE)).plan)).toBe("none db, destroy web");

    await prod.apply({ db: {} }, { mode: "destroy", ...ERASE });
    expect(await frozenProd.refusal({ db: {} })).toContain('"db" is gone from');
  });

  test("a rename reaches prod later", async () => {
    const { staging, prod, text } = await environments();
    for (const lab of [staging, prod]) await lab.apply({ db: { disks: disks("data") } });
    const renamed = { pg: { formerly: "db", disks: disks("data") } };
    for (const lab of [staging, prod])
      expect((await lab.apply(renamed)).plan.resources).toMatchObject([{ key: "pg", id: "100" }]);
    expect(text()).not.toContain('"db"');
  });

  test("a role that is ours on staging is not thereby ours on prod", async () => {
    const { staging, prod } = await environments();
    const stack = (pve) => [new Vm(pve, "db", {}), new Role(pve, "Audit", { privileges: ["VM.Audit"] })];
    for (const lab of [staging, prod]) lab.env = lab.bed.rootLogin;
    await new Lab(prod.bed, undefined, { owner: "others" }, prod.env).apply(
      (pve) => new Role(pve, "Audit", { privileges: ["VM.Audit"] }),
    );
    await staging.apply(stack);
    expect(await prod.refusal(stack)).toContain("already exists");
    await prod.apply({ db: {} });
    expect(await prod.bed.get("/access/roles")).toContainEqual(expect.objectContaining({ roleid: "Audit" }));
    expect(await staging.changes(stack)).toEqual([]);
  });

  test("a cluster is the same through another node, and after its certificates are renewed", () => {
    const known = recognise([], "https://pve1:8006", ["pve1 AA", "pve2 BB"]);
    expect(recognise([known], "https://pve2:8006", ["pve2 BB", "pve3 CC"])).toBe(known);
    expect(recognise([known], "https://pve1:8006", ["pve1 DD"]).id).toBe(known.id);
    expect(recognise([known], "https://prod:8006", ["pve1 DD"]).id).not.toBe(known.id);
  });
});

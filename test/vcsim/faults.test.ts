import { describe, expect, test } from "vitest";
import { startLab, TEMPLATE } from "./support/lab";
import { isWrite } from "./support/proxy";
import { Refusal } from "./support/xml";

const disk = (name: string, more = {}) => ({ name, size: "1G", ...more });
const lan = { name: "lan", ipv4: "192.0.2.10/24" };
const db = (props = {}) => ({
  db: { template: TEMPLATE, nics: [lan], disks: [disk("a"), disk("b")], ...props },
});

const CHANGED = db({
  cores: 2,
  restart: "auto",
  disks: [disk("a", { size: "2G", storage: "LocalDS_1" }), disk("c", { storage: "LocalDS_1" })],
  nics: [lan, { name: "san", ipv4: "dhcp" }],
  vsphere: { folder: "prod" },
});

const BACK = db({ disks: [disk("a", { size: "2G" }), disk("b")] });

describe("a whole life: create, change, bring a disk back, rebuild, destroy", () => {
  const STAGES = [[db()], [CHANGED], [BACK], [BACK, { rebuild: ["db"] }], [{}]] as const;
  /** VMs, and disk files, after each stage. The template has one of each. */
  const COUNTS = [
    [2, 4],
    [2, 5],
    [2, 5],
    [2, 5],
    [1, 1],
  ];

  test.each([
    ["reply", 0],
    ["reply", 1],
    ["request", 0],
    ["request", 1],
  ] as const)("converges though every other write loses its %s (from write %i)", async (lose, first) => {
    const { lab, admin, datastores, proxy } = await startLab();
    const seen = new Set<string>();
    const isLost = (request) => {
      const write = [request.name, request.value("_this"), request.value("spec.changeVersion")].join();
      return isWrite(request) && !seen.has(write) && seen.add(write).size % 2 !== first;
    };
    proxy.intercept(isLost, { lose }, Infinity);
    for (const [index, [stack, options]] of STAGES.entries()) {
      await lab.apply(stack, options);
      expect([(await admin.vmNames()).length, datastores.disks().length]).toEqual(COUNTS[index]);
    }
  });

  test("converges though each run dies after one write", async () => {
    const { lab, problemsOf, admin, datastores, proxy } = await startLab();
    for (const [index, [stack, options]] of STAGES.entries()) {
      for (let run = 0; ; run++) {
        expect(run).toBeLessThan(30);
        // Two, so that a write which only prepares the next one cannot stand still.
        proxy.intercept(isWrite, {}, run % 2 === 0 ? 1 : 2);
        proxy.intercept(isWrite, { fault: new Refusal("SystemError", "The run ends here") }, Infinity);
        const problems = await problemsOf(stack, run === 0 ? options : undefined);
        proxy.stopIntercepting();
        if (problems === "") break;
        expect(problems).toContain("The run ends here");
      }
      await lab.apply(stack);
      expect([(await admin.vmNames()).length, datastores.disks().length]).toEqual(COUNTS[index]);
    }
  });

  test("converges though the login expires before every write, and every reconfiguration carries changeVersion", async () => {
    const { lab, admin, proxy, vcenter } = await startLab();
    let expires = false;
    proxy.intercept(
      (request) => isWrite(request) && (expires = !expires),
      { before: () => vcenter.expireLogins() },
      Infinity,
    );
    for (const [stack, options] of STAGES) await lab.apply(stack, options);
    expect(await admin.vmNames()).toEqual([TEMPLATE]);
    expect(proxy.named("ReconfigVM_Task").filter((request) => !request.find("spec.changeVersion"))).toEqual(
      [],
    );
  });
});

describe("could not look is never gone", () => {
  test("a login that expires during the bulk read changes nothing in the plan", async () => {
    const { lab, proxy, vcenter } = await startLab();
    await lab.apply(db());
    const isBulkRead = (request) => request.value("specSet.propSet.type") === "VirtualMachine";
    proxy.intercept(isBulkRead, { before: () => vcenter.expireLogins() });
    expect((await lab.plan(db())).resources).toMatchObject([{ key: "db", action: "none" }]);
  });

  test.each(["hidden", "disconnected"])(
    "a VM that is %s is left alone, and stays in the lock",
    async (how) => {
      const { lab, problemsOf, admin, vcenter } = await startLab();
      await lab.apply(db());
      const { ref } = await admin.vm("db");
      if (how === "hidden") vcenter.hidden.set(ref.text, new Refusal("NoPermission"));
      else vcenter.connectionStates.set(ref.text, how);

      expect((await lab.plan(db())).resources).toMatchObject([{ action: "blocked" }]);
      expect(await problemsOf({})).toContain("Its state is unknown");
      expect(lab.lock.read("lab-vc")?.resources.has("db")).toBe(true);
    },
  );

  test("someone else's orphaned VM, and a host that is down, stop nothing", async () => {
    const { lab, admin, vcenter } = await startLab();
    vcenter.connectionStates.set((await admin.addVm("forgotten")).text, "orphaned");
    vcenter.connectionStates.set((await admin.find("HostSystem", "DC0_C0_H0")).text, "notResponding");
    await lab.apply(db());
    expect((await admin.vm("db")).host).toBe("DC0_C0_H1");
  });

  test("a kept disk that cannot be looked for is not forgotten", async () => {
    const { lab, proxy } = await startLab();
    await lab.apply(db());
    await lab.apply(db({ disks: [] }));
    proxy.intercept("SearchDatastore_Task", {
      fault: new Refusal("NoPermission", "", { privilegeId: "Datastore.Browse" }),
    });
    const [vm] = (await lab.plan(db({ disks: [] }), { mode: "prune" })).resources;
    expect(vm.blocked?.summary).toContain("Datastore.Browse");
  });
});

describe("others at work", () => {
  test("a CSI attach between the read and the write takes the slot, and our disk goes to the next", async () => {
    const { lab, admin, proxy } = await startLab();
    await lab.apply(db({ disks: [] }));
    const isAdd = (request) => request.value("spec.deviceChange.fileOperation") === "create";
    proxy.intercept(isAdd, { before: () => admin.attachForeignDisk("db", "scsi0:1") });
    await lab.apply(db({ disks: [disk("a")] }));
    const { disks } = await admin.vm("db");
    expect([disks["scsi0:1"].file, disks["scsi0:2"].file]).toEqual([
      expect.stringContaining("fcd/"),
      expect.stringContaining("db/a_"),
    ]);
  });

  test("a write whose reply was lost is waited for while its task still runs", async () => {
    const { lab, datastores, proxy } = await startLab();
    await lab.apply(db({ disks: [] }));
    const isAdd = (request) => request.value("spec.deviceChange.fileOperation") === "create";
    const polledTwice = new Promise((resolve) => {
      const isTaskList = (request) => request.value("specSet.propSet.pathSet") === "recentTask";
      proxy.intercept(isTaskList, {});
      proxy.intercept(isTaskList, { before: () => resolve(undefined) });
    });
    proxy.requests.length = 0;
    proxy.intercept(isAdd, { lose: "reply", task: (work) => polledTwice.then(work) });
    await lab.apply(db({ disks: [disk("a")] }));
    expect([proxy.requests.filter(isAdd).length, datastores.disks().length]).toEqual([1, 3]);
  });

  test("a clone that a dead run left in progress is waited for, and finished", async () => {
    const { lab, problemsOf, admin, proxy, vcenter } = await startLab();
    proxy.intercept("ReconfigVM_Task", { fault: new Refusal("SystemError") });
    await problemsOf(db());
    const { ref } = await admin.vm("db");
    vcenter.unfinished.add(ref.text);
    const readsIt = (request) => request.value("specSet.objectSet.obj") === ref.text;
    proxy.intercept(readsIt, {}, 2);
    proxy.intercept(readsIt, { before: () => vcenter.unfinished.clear() });
    await lab.apply(db());
    expect(proxy.named("CloneVM_Task")).toHaveLength(1);
  });

  test("two applies at once make one VM", async () => {
    const { lab, problemsOf, admin, datastores } = await startLab();
    await lab.apply({});
    await Promise.all([problemsOf(db()), problemsOf(db())]);
    await lab.apply(db());
    expect([await admin.vmNames(), datastores.disks().length]).toEqual([["db", TEMPLATE], 4]);
  });

  test("a copy made by hand carries our record, and is not ours", async () => {
    const { lab, admin } = await startLab();
    await lab.apply(db());
    const spec = { location: {}, template: false, powerOn: false };
    await admin.onVm("db", "CloneVM_Task", {
      folder: await admin.find("Folder", "vm"),
      name: "db-copy",
      spec,
    });
    expect(await lab.changes(db())).toEqual([]);
    await lab.apply({});
    expect(await admin.vmNames()).toEqual(["db-copy", TEMPLATE]);
  });

  test("a damaged record stops work on that VM alone", async () => {
    const { lab, problemsOf, admin } = await startLab();
    await lab.apply(db());
    await admin.setExtraConfig("db", { "slotwise.record": "{" });
    expect(await problemsOf({ ...db(), web: { template: TEMPLATE } })).toContain("record is damaged");
    expect(await admin.vmNames()).toEqual(["db", TEMPLATE, "web"]);
  });
});

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { disks, Lab, vm } from "./sandbox";

const SECTIONS = new Map(
  readFileSync(join(import.meta.dirname, "../../docs/recipes.md"), "utf8")
    .split(/^## /m)
    .slice(1)
    .map((text) => [text.split("\n")[0], [...text.matchAll(/```sh\n([^]*?)```/g)].map(([, code]) => code)]),
);
const tested = new Set<string>();

/** `run(n)` runs the recipe's nth block, and resolves to its exit code and all that it printed. */
function recipe(title: string, scenario, options = {}) {
  tested.add(title);
  test(title, async () => {
    const lab = await Lab.start(options);
    const run = async (index = 0) => {
      const script = SECTIONS.get(title)[index].replaceAll("npx slotwise", "slotwise");
      const printed = await lab.shell(`(set -e\n${script}) 2>&1; echo $?`);
      return { code: Number(printed.trim().split("\n").at(-1)), printed };
    };
    await scenario({ lab, run, controls: lab.simulator.controls });
  });
}

const db = (props = {}) => vm("db", { template: "debian-12", cores: 2, disks: disks("data"), ...props });
const OK = { code: 0 };
const markAt = (controls, id, slot) =>
  controls.volumes().find(({ volid }) => controls.config(id)[slot].startsWith(`${volid},`)).mark;

recipe(
  "First contact with a self-signed cluster",
  async ({ lab, run }) => {
    lab.declare(db());
    [lab.env.FINGERPRINT] = /(?:[\dA-F]{2}:){31}[\dA-F]{2}/.exec(await lab.fails("plan main.ts"));
    expect(await run()).toEqual({ code: 0, printed: expect.stringContaining("1 to create") });
  },
  { tls: true },
);

recipe("Plan in a pull request, and apply in CI", async ({ lab, run }) => {
  lab.declare(db());
  expect(await run(0)).toMatchObject(OK);
  expect(lab.read("plan.md")).toMatch(/^### Plan: 1 to create.\n\n```diff\n\+ db/);
  expect(await run(1)).toMatchObject(OK);
  expect(await lab.names()).toEqual(["db"]);
});

recipe("A nightly drift check", async ({ lab, run }) => {
  lab.declare(db());
  await lab.apply();
  lab.declare(db({ tags: ["edited"] }));
  expect(await run()).toMatchObject(OK);
  await lab.config("db", { cores: "8" });
  expect(await run()).toEqual({ code: 2, printed: expect.stringContaining("--fail-on drift: db") });
});

recipe("Upgrading a Kubernetes fleet", async ({ lab, run, controls }) => {
  const workers = (template) => `new VmFleet(pve, "worker", { count: 2, vm: (i) => ({
    template: ${template}, hooks: { ready: ["sh", "-c", "test ! -e broken || { rm broken; sleep 60; }"], timeout: "3s" },
  }) });`;
  lab.declare(workers('"debian-12"'));
  await lab.apply();
  const marks = () => [100, 101].map((id) => markAt(controls, id, "scsi0"));
  const before = marks();

  lab.declare(workers(9000));
  lab.write("broken", "");
  expect(await run(0)).toEqual({ code: 1, printed: expect.stringContaining("slotwise rollback worker-0") });
  expect(await run(1)).toMatchObject(OK);
  expect(marks()).toEqual(before);
  expect(await run(0)).toMatchObject(OK);
  expect(marks().filter((mark) => before.includes(mark))).toEqual([]);
});

recipe("Emptying a node", async ({ lab, run, controls }) => {
  const workers = (nodes) =>
    `new VmFleet(pve, "worker", { count: 2, nodes: ${JSON.stringify(nodes)}, vm: {} });`;
  lab.declare(workers(["pve1", "pve2"]));
  await lab.apply();
  lab.declare(workers(["pve2", "pve3"]));
  expect(await run()).toMatchObject(OK);
  expect([100, 101].map((id) => controls.nodeOf(id))).toEqual(["pve3", "pve2"]);
});

recipe("Restoring from a backup", async ({ lab, run, controls }) => {
  lab.declare(db());
  await lab.apply();
  const data = markAt(controls, 100, "scsi1");
  controls.backupAndRestore(100);
  expect(await run()).toMatchObject(OK);
  expect([markAt(controls, 100, "scsi1"), controls.isRunning(100)]).toEqual([data, true]);
});

recipe("Binding a disk again", async ({ lab, run, controls }) => {
  lab.declare(db());
  await lab.apply();
  await lab.config("db", { delete: "scsi1" });
  await lab.config("db", { scsi1: "local-lvm:2" });
  await lab.config("db", { delete: "unused0" });
  const [bindTo] = controls.config(100).scsi1.split(",");
  expect(await run()).toEqual({ code: 1, printed: expect.stringContaining("bindTo") });
  lab.declare(db({ disks: [{ name: "data", size: "2G", bindTo }] }));
  expect(await run()).toMatchObject(OK);
  lab.declare(db({ disks: [{ name: "data", size: "2G" }] }));
  await lab.succeeds("plan main.ts --detailed-exitcode");
});

recipe("Handing a guest back", async ({ lab, run, controls }) => {
  lab.declare(db());
  await lab.apply();
  lab.declare();
  expect(await run()).toMatchObject(OK);
  expect(await lab.succeeds("plan main.ts")).toBe("No changes.\n");
  expect([controls.isRunning(100), controls.config(100).description, controls.config(100).tags]).toEqual([
    true,
    undefined,
    undefined,
  ]);
});

test("every recipe has a test", () => {
  expect([...SECTIONS.keys()]).toEqual([...tested]);
});

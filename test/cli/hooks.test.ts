import { expect, test } from "vitest";
import { Lab, Sandbox, vm } from "./sandbox";

const node = (code: string, ...args: string[]) => [process.execPath, "-e", code, "--", ...args];
const db = (hooks, props = {}) => vm("db", { template: "debian-12", hooks, ...props });
const SLEEPER = node(
  'fs.writeFileSync("pid", `${process.pid}`); console.log("asleep"); setInterval(() => {}, 1000)',
);

function isAlive(lab: Lab) {
  try {
    return process.kill(Number(lab.read("pid")), 0);
  } catch {
    return false;
  }
}

test("a hook gets its arguments as they are, and its output is shown under the guest's name", async () => {
  const lab = await Lab.start();
  lab.declare(
    db({
      afterStart: node(
        "console.log(process.argv[1]); console.error(process.env.SLOTWISE_ID)",
        "$(touch x); *",
      ),
    }),
  );
  const { code, stderr } = await lab.run("apply main.ts --yes");
  expect(code).toBe(0);
  expect(stderr).toContain("db: | $(touch x); *\n");
  expect(stderr).toContain("db: | 100\n");
  expect(lab.has("x")).toBe(false);
});

test("a hook is ended at its deadline", async () => {
  const lab = await Lab.start();
  lab.declare(db({ afterStart: SLEEPER, timeout: "3s" }));
  const { code, stdout, stderr } = await lab.run("apply main.ts --yes");
  expect([code, isAlive(lab)]).toEqual([1, false]);
  expect(stdout + stderr).toContain("has not ended after 3 s");
});

test("Ctrl-C ends a hook, and the next run has it again", async () => {
  const lab = await Lab.start();
  lab.declare(db({ afterStart: SLEEPER }));
  const { child, ended, sees } = lab.start("apply main.ts --yes");
  await sees(/db: \| asleep/);
  child.kill("SIGINT");
  expect([(await ended).code, isAlive(lab)]).toEqual([1, false]);

  lab.declare(db({ afterStart: node('fs.writeFileSync("ran", "")') }));
  await lab.apply();
  expect(lab.has("ran")).toBe(true);
});

test("a simulation shows a hook and does not run it", async () => {
  const sandbox = new Sandbox();
  sandbox.declare(db({ ready: node('fs.writeFileSync("ran", "")') }));
  expect((await sandbox.run("apply main.ts --yes --simulate")).stderr).toContain("(not run in a simulation)");
  expect(sandbox.has("ran")).toBe(false);
});

test.each([
  ["release nope main.ts", /matches no guest/],
  ["rollback db main.ts", /no old boot disk/],
  ["plan main.ts --fail-on drfit", /drift, strays, waiting, outdated/],
])("slotwise %s is refused", async (commandLine, message) => {
  const sandbox = new Sandbox();
  sandbox.declare(db({}));
  expect(await sandbox.fails(`${commandLine} --simulate`)).toMatch(message);
});

test("a plan that fails says so in its Markdown", async () => {
  const sandbox = new Sandbox();
  sandbox.declare(db({}, { node: "pve9" }));
  const { code, stdout } = await sandbox.run("plan main.ts --simulate --format markdown");
  expect([code, stdout]).toEqual([1, expect.stringMatching(/^### The plan failed\n\n```diff\n[^]*pve9/)]);
});

test("a hook whose program is not there is a warning in a plan, and stops an apply before any write", async () => {
  const lab = await Lab.start();
  lab.declare(db({ afterStart: ["./uncordon.sh"] }));
  const planned = await lab.run("plan main.ts");
  expect([planned.code, planned.stdout]).toEqual([0, expect.stringContaining('no program "./uncordon.sh"')]);
  expect(await lab.fails("apply main.ts --yes")).toContain("skip-hooks");
  expect((await lab.run("plan main.ts")).stdout).toContain("1 to create");
});

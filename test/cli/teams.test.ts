import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { GIT_ENV } from "../teams/repo";
import { disks, Lab, vm } from "./sandbox";

/* Runs the recipes of docs/teams.md as they are written. */

const PAGE = readFileSync(join(import.meta.dirname, "../../docs/teams.md"), "utf8");
const blocks = (language: string) =>
  [...PAGE.matchAll(/```(\w*)\n([^]*?)```/g)]
    .filter(([, each]) => each === language)
    .map(([, , code]) => code);
const [MERGE, TWO_STACKS, TWO_CLUSTERS] = blocks("sh");

async function start() {
  const lab = await Lab.start();
  lab.env = { ...lab.env, ...GIT_ENV };
  const run = (script: string) => lab.shell(`set -e; exec 2>&1; npx() { "$@"; }\n${script}`);
  await run("git init -b main; slotwise init; git add -A; git commit -m Start");
  return { lab, run };
}

test("merging branches", async () => {
  const { lab, run } = await start();
  const commit = (...names: string[]) => {
    // Each list on a line of its own, so that git can merge the stack too.
    const [wal, logs] = ["wal", "logs"].map((name) =>
      JSON.stringify(disks(...names.filter((each) => each === name))),
    );
    lab.declare(
      `new Vm(pve, "db", { disks: [\n...${wal},\n{ name: "data", size: "1G" },\n...${logs},\n] });`,
    );
    return run("slotwise synth main.ts; git add -A; git commit -m Work");
  };
  await commit();
  await run("git checkout -b add-wal");
  await commit("wal");
  await run("git checkout main");
  await commit("logs");

  expect((await run(MERGE)).replace(/\s+/g, " ")).toContain(blocks("")[0].trim());
  await lab.apply("--frozen");
  expect(Object.keys(await lab.config("db"))).toEqual(expect.arrayContaining(["scsi0", "scsi1", "scsi2"]));
});

test("staging and prod as two stacks", async () => {
  const { lab, run } = await start();
  lab.write("main.ts", blocks("ts")[0]);
  await run(TWO_STACKS);
  expect(await lab.names()).toEqual(["prod-db", "staging-db"]);

  lab.write("main.ts", blocks("ts")[0].replace(/.*new Vm.*\n/, ""));
  await lab.succeeds("apply main.ts --stack staging --yes --allow data-loss");
  expect(await lab.names()).toEqual(["prod-db"]);
  await lab.succeeds("apply main.ts --stack prod --yes --allow data-loss --frozen");
  expect(await lab.names()).toEqual([]);
});

test("one owner on two clusters", async () => {
  const { lab, run } = await start();
  const prod = await Lab.start();
  Object.assign(lab.env, {
    STAGING: lab.simulator.endpoint,
    STAGING_TOKEN: lab.simulator.apiToken,
    PROD: prod.simulator.endpoint,
    PROD_TOKEN: prod.simulator.apiToken,
  });
  lab.declare(vm("db"), vm("web"));
  await run("slotwise synth main.ts; git add -A; git commit -m Work");
  await run(TWO_CLUSTERS);

  lab.declare(vm("db"));
  await lab.succeeds("synth main.ts");
  await lab.succeeds("apply main.ts --yes --allow data-loss");
  expect([await lab.names(), await prod.names()]).toEqual([["db"], ["db", "web"]]);
  for (const env of [lab.env, prod.env]) {
    await lab.succeeds("sim --from-cluster main.ts", env);
    expect(await lab.succeeds("plan main.ts --simulate")).toBe(await lab.succeeds("plan main.ts", env));
  }
  await lab.succeeds("apply main.ts --yes --allow data-loss --frozen", prod.env);
  expect(await prod.names()).toEqual(["db"]);
});

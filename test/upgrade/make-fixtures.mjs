// Has a built release write the fixtures: node test/upgrade/make-fixtures.mjs RELEASE_FOLDER
import assert from "node:assert";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { text } from "node:stream/consumers";

const FIXTURES = join(import.meta.dirname, "fixtures");
const PROGRAMS = resolve(process.argv[2], "dist/cli");
const STATE = ".slotwise/simulator.json";
const SIMULATED_LOCK = ".slotwise/slotwise.lock.json";
const LOCK = "slotwise.lock.json";
const BRIDGE_FILE = "cdktf.out/stacks/lab/slotwise/lab-pve.json";
const TERRAFORM = "cdktf.out/stacks/lab/cdk.tf.json";
const PENDING = { EDITS: "more-cores,no-wal,no-db-2" };

const LEGACY = `name: legacy
memory: 1024
boot: order=scsi0
scsi0: local-lvm:vm-300-disk-0,size=4G
scsi1: local-lvm:vm-300-disk-1,size=2G
net0: virtio=BC:24:11:00:03:00,bridge=vmbr0
`;

const scratch = mkdtempSync(join(tmpdir(), "slotwise-fixtures-"));
process.once("exit", () => rmSync(scratch, { recursive: true }));

function start(program, args, env, cwd = ".") {
  return spawn(process.execPath, [join(PROGRAMS, program), ...args.split(" ")], {
    cwd,
    env: { PATH: process.env.PATH, DB_PASSWORD: "made-up-password", ...env },
  });
}

async function finish(child, expected = 0) {
  const [stdout, stderr, [code]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, "exit"),
  ]);
  assert.equal(code, expected, stdout + stderr);
  return stdout;
}

const run = (args, env, expected) => finish(start("slotwise.mjs", args, env), expected);

function bridge(command, env) {
  const child = start("bridge.mjs", `${command} slotwise/lab-pve.json`, env, dirname(TERRAFORM));
  child.stdin.end("{}");
  return finish(child);
}

function save(name, contents) {
  mkdirSync(dirname(join(FIXTURES, name)), { recursive: true });
  writeFileSync(join(FIXTURES, name), contents);
}

const keep = (path, name = path) => save(name, readFileSync(path));

/** A new project folder, with these fixtures at these paths. */
function enter(files) {
  process.chdir(mkdtempSync(join(scratch, "project-")));
  for (const [path, name] of Object.entries(files)) cpSync(join(FIXTURES, name), path);
}

const enterSettled = () =>
  enter({ "main.ts": "main.ts", [STATE]: "simulator.json", [LOCK]: LOCK, [SIMULATED_LOCK]: LOCK });

async function withSimulator(work, flags = "") {
  const child = start("slotwise.mjs", `sim --port 0 --state ${STATE}${flags}`);
  const [printed] = await once(child.stdout, "data");
  const exported = String(printed).matchAll(/export (\w+)='?([^'\n]+)/g);
  try {
    await work(Object.fromEntries([...exported].map(([, name, value]) => [name, value])));
  } finally {
    child.kill();
    await once(child, "exit");
  }
}

/** Kills a rebuild in place of passing on the first request that matches. */
async function cutOffRebuild(key, fatal, env) {
  const proxy = createServer(async (incoming, reply) => {
    const { method, url, headers } = incoming;
    const body = await text(incoming);
    if (method !== "GET" && fatal.test(`${url} ${decodeURIComponent(body)}`)) return child.kill("SIGKILL");
    request(new URL(url, env.PROXMOX_VE_ENDPOINT), { method, headers }, (answer) =>
      answer.pipe(reply.writeHead(answer.statusCode, answer.statusMessage, answer.headers)),
    ).end(body);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  const child = start(
    "slotwise.mjs",
    `apply main.ts --yes --allow data-loss --only ${key} --rebuild ${key}`,
    {
      ...env,
      PROXMOX_VE_ENDPOINT: `http://127.0.0.1:${proxy.address().port}`,
    },
  );
  await finish(child, null);
  proxy.close();
}

// The stack's past. Under --simulate, a placeholder stands in for the image.
enter({ "main.ts": "main.ts" });
mkdirSync("configs");
writeFileSync("configs/300.conf", LEGACY);
await withSimulator(() => {}, " --load configs");
await run("apply main.ts --simulate --yes", { EDITS: "past" });
await run("apply main.ts --simulate --yes", { EDITS: "past,no-pruned" });
await run("prune main.ts --simulate --yes --allow data-loss", { EDITS: "past,no-pruned" });
await run("apply main.ts --simulate --yes --allow data-loss --rebuild rebuilt", { EDITS: "past,no-pruned" });

// Its last change goes through the bridge, which leaves a revision in the record.
cpSync(SIMULATED_LOCK, LOCK);
await withSimulator(async (env) => {
  await run("synth main.ts");
  const { ticket } = JSON.parse(await bridge("plan", env));
  await bridge("apply", { ...env, SLOTWISE_TICKET: ticket });
  await run("synth main.ts", { SLOTWISE_FROZEN: "1" });
  save("bridge/plan.json", await bridge("plan", env));
});
keep(STATE, "simulator.json");
keep(LOCK);
keep(BRIDGE_FILE, "bridge/lab-pve.json");
keep(TERRAFORM, "bridge/cdk.tf.json");

enterSettled();
await run("plan main.ts --simulate --allow data-loss --out simulated.plan.json", PENDING);
await run("plan main.ts --simulate --out images.plan.json", { EDITS: "more-images" });
await withSimulator((env) =>
  run("plan main.ts --allow data-loss --out endpoint.plan.json", { ...env, ...PENDING }),
);
for (const name of ["simulated", "images", "endpoint"]) keep(`${name}.plan.json`);

for (const [name, { command, edits, exitCode }] of Object.entries(
  JSON.parse(readFileSync(join(FIXTURES, "commands.json"), "utf8")),
)) {
  enterSettled();
  save(`json/${name}.json`, await run(`${command} --simulate`, { EDITS: edits }, exitCode));
}

enterSettled();
await withSimulator(async (env) => {
  await cutOffRebuild("db-2", /import-from/, env);
  await cutOffRebuild("rebuilt", /delete\W+unused|unlink|\/content\//, env);
});
keep(STATE, "cut-off/simulator.json");
keep(LOCK, `cut-off/${LOCK}`);

for (const route of ["telmate", "vsphere"]) {
  enter({ "main.ts": `${route}/main.ts` });
  await run("synth main.ts", { EDITS: "past" });
  await run("synth main.ts");
  keep(LOCK, `${route}/${LOCK}`);
  keep(TERRAFORM, `${route}/cdk.tf.json`);
}

// Takes a copy of stacks/demo.ts through a few edits, with the built command and the simulator over HTTP.
import { execFileSync, spawn } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { styleText } from "node:util";

const root = dirname(import.meta.dirname);
const cli = join(root, "dist/cli/slotwise.mjs");
const original = readFileSync(join(root, "stacks/demo.ts"), "utf8");
const WAL_DISK = '{ name: "wal", size: "10G" },';
const CSI_VOLUME = "vm-9999-pvc-3f2a9c1e";

const folder = mkdtempSync(join(tmpdir(), "slotwise-demo-"));
const simulator = spawn(process.execPath, [cli, "sim"], { stdio: ["ignore", "pipe", "ignore"] });
process.once("exit", () => {
  simulator.kill();
  rmSync(folder, { recursive: true, force: true });
});

/** Only what the simulator prints, so that no setting for a real cluster reaches the demo. */
async function readEnvironment() {
  const variables = { TERM: process.env.TERM, NO_COLOR: process.env.NO_COLOR };
  for await (const text of createInterface(simulator.stdout)) {
    const [, name, value] = /^export (\w+)='?(.*?)'?$/.exec(text);
    variables[name] = value;
    if (name === "PROXMOX_VE_API_TOKEN") return variables;
  }
  throw new Error("The simulator did not start. Run `slotwise sim` to see why.");
}
const env = await readEnvironment();

const heading = (text) => console.log(`\n\n${styleText("bold", `== ${text}`)}`);
const writeStack = (text) => writeFileSync(join(folder, "demo.ts"), text);

function slotwise(command, ...flags) {
  console.log(styleText("cyan", `\n$ slotwise ${[command, "demo.ts", ...flags].join(" ")}\n`));
  execFileSync(process.execPath, [cli, command, "demo.ts", ...flags], { cwd: folder, env, stdio: "inherit" });
}

async function callApi(method, path, params) {
  const reply = await fetch(new URL(`/api2/json${path}`, env.PROXMOX_VE_ENDPOINT), {
    method,
    headers: { Authorization: `PVEAPIToken=${env.PROXMOX_VE_API_TOKEN}` },
    body: params && new URLSearchParams(params),
  });
  if (!reply.ok) throw new Error(`${method} ${path}: ${reply.status} ${reply.statusText}`);
  return (await reply.json()).data;
}

/** The two calls that proxmox-csi-plugin makes for a Kubernetes volume. */
async function attachCsiVolume(slot) {
  const { vmid } = (await callApi("GET", "/cluster/resources?type=vm")).find((vm) => vm.name === "db");
  const volume = await callApi("POST", "/nodes/pve1/storage/local-lvm/content", {
    vmid: "9999",
    filename: CSI_VOLUME,
    size: "20G",
  });
  await callApi("PUT", `/nodes/pve1/qemu/${vmid}/config`, { [slot]: `${volume},backup=0` });
}

heading("1. Create a VM with three data disks, on a simulated Proxmox VE cluster");
writeStack(original);
slotwise("apply", "--yes");

heading("2. Kubernetes attaches a volume of its own at scsi4. That is no change");
await attachCsiVolume("scsi4");
slotwise("plan");

heading('3. Remove the middle disk, "wal". No other slot moves, and its volume is kept');
writeStack(original.replace(WAL_DISK, ""));
slotwise("apply", "--yes");

heading('4. Put "wal" back, with a new disk before it. It gets its old slot and volume');
writeStack(original.replace(WAL_DISK, `{ name: "cache", size: "5G" }, ${WAL_DISK}`));
slotwise("apply", "--yes");

heading("5. Nothing is left to do");
slotwise("plan", "--detailed-exitcode");
slotwise("status");
process.exit();

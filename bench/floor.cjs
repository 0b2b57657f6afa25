// The least that any cdktf-based tool must do to plan: load cdktf and undici, list the VMs, read each config.

// As in lib/cli/v8-flags.ts.
if (process.versions.node.startsWith("20.")) {
  require("node:v8").setFlagsFromString(
    "--interrupt-budget=600000 --no-wasm-dynamic-tiering --no-wasm-tier-up",
  );
}

require("cdktf");
const { Pool } = require("undici");

/** As in lib/proxmox/client/limits.ts. */
const READS_PER_NODE = 8;

const pool = new Pool(process.env.PROXMOX_VE_ENDPOINT);
const headers = { authorization: `PVEAPIToken=${process.env.PROXMOX_VE_API_TOKEN}` };

async function get(path) {
  const { statusCode, body } = await pool.request({ method: "GET", path: `/api2/json${path}`, headers });
  if (statusCode !== 200) throw new Error(`GET ${path} gave ${statusCode}`);
  return (await body.json()).data;
}

async function readAll(queue) {
  for (const { node, vmid } of queue) await get(`/nodes/${node}/qemu/${vmid}/config`);
}

async function main() {
  const vms = (await get("/cluster/resources?type=vm")).filter((vm) => !vm.template);
  const readers = [...new Set(vms.map((vm) => vm.node))].flatMap((node) => {
    const queue = vms.filter((vm) => vm.node === node).values();
    return Array.from({ length: READS_PER_NODE }, () => readAll(queue));
  });
  await Promise.all(readers);
  console.log(vms.length);
  process.exit();
}

void main();

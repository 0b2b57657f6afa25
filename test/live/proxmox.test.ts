import { describe, onTestFinished, test } from "vitest";
import { apiPath } from "../../lib/proxmox/client";
import { neutralScenarios } from "../scenarios/neutral";
import { proxmoxScenarios } from "../scenarios/proxmox";
import { Lab } from "../support/lab";
import { type ProxmoxBed, proxmoxBed } from "../support/proxmox-bed";

/* The scenario tables on a real cluster. docs/testing.md lists the variables. */

const { env } = process;
const FEWEST_VMIDS = 8;

function setting(name: string) {
  const value = env[`SLOTWISE_LIVE_${name}`];
  if (!value) throw new Error(`Set SLOTWISE_LIVE_${name} to run the live suite.`);
  return value;
}

/** Two of a kind, where one will do for most scenarios. */
function pair(text: string) {
  const [first, second = first] = text.split(",");
  return [first, second] as const;
}

async function openBed() {
  const [first, last] = setting("VMIDS").split("-").map(Number);
  if (!(last - first + 1 >= FEWEST_VMIDS))
    throw new Error(`SLOTWISE_LIVE_VMIDS needs at least ${FEWEST_VMIDS} ids, such as 9100-9119.`);
  const bed = proxmoxBed({
    env,
    pace: 1,
    node: setting("NODE"),
    template: setting("TEMPLATE"),
    storages: pair(setting("STORAGES")),
    networks: pair(env.SLOTWISE_LIVE_BRIDGES ?? "vmbr0"),
    hasGuests: env.SLOTWISE_LIVE_GUESTS === "1",
    csiVmid: last,
    clusterProps: { owner: "slotwise-live", vmidRange: [first, last - 1] },
  });
  const inRange = ({ vmid }) => Number(vmid) >= first && Number(vmid) <= last;
  // The clean-up erases all that is in the range, so it must start out empty.
  const [occupant] = [...(await vmsOf(bed, inRange)), ...(await volumesOf(bed, inRange))];
  if (occupant)
    throw new Error(
      `The range ${first}-${last} is not empty: it holds ${occupant.volid ?? `VM ${occupant.vmid}`}.`,
    );
  onTestFinished(() => cleanUp(bed, inRange));
  return bed;
}

const vmsOf = async (bed: ProxmoxBed, inRange) =>
  (await bed.get("/cluster/resources", { type: "vm" })).filter(inRange);

async function volumesOf(bed: ProxmoxBed, inRange) {
  const listings = [...new Set(bed.storages)].map((storage) =>
    bed.get(apiPath`/nodes/${bed.node}/storage/${storage}/content`, { content: "images" }),
  );
  return (await Promise.all(listings)).flat().filter(inRange);
}

async function cleanUp(bed: ProxmoxBed, inRange) {
  for (const { node, vmid } of await vmsOf(bed, inRange)) {
    await bed.api.write("POST", apiPath`/nodes/${node}/qemu/${vmid}/status/stop`);
    await bed.api.write("DELETE", apiPath`/nodes/${node}/qemu/${vmid}`);
  }
  for (const { volid } of await volumesOf(bed, inRange)) {
    await bed.api.write(
      "DELETE",
      apiPath`/nodes/${bed.node}/storage/${volid.split(":")[0]}/content/${volid}`,
    );
  }
  await bed.api.close();
}

describe.skipIf(!env.SLOTWISE_LIVE_VMIDS)("on a real Proxmox VE", () => {
  const hasOneStorage = !env.SLOTWISE_LIVE_STORAGES?.includes(",");
  for (const [name, scenario] of Object.entries({ ...neutralScenarios, ...proxmoxScenarios })) {
    test.skipIf(hasOneStorage && /changes storage|moving a disk/.test(name))(
      name,
      { timeout: 900_000 },
      async () => scenario(new Lab(await openBed())),
    );
  }
});

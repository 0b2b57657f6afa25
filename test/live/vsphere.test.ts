import { describe, onTestFinished, test } from "vitest";
import { findDisks } from "../../lib/vsphere/vm/read/files";
import { recordedVolumes } from "../../lib/vsphere/vm/volumes";
import { neutralScenarios } from "../scenarios/neutral";
import { Lab } from "../support/lab";
import { type VsphereBed, vsphereBed } from "../support/vsphere-bed";

/* The platform-neutral scenarios on a real vCenter. docs/vsphere.md lists the variables. */

const { env } = process;
const OWNER = "slotwise-live";

function setting(name: string) {
  const value = env[`SLOTWISE_LIVE_VSPHERE_${name}`];
  if (!value) throw new Error(`Set SLOTWISE_LIVE_VSPHERE_${name} to run the live suite.`);
  return value;
}

/** The clean-up erases these, so it takes only VMs that the suite made: its owner's, in its folder. */
async function madeBySuite({ reader }: VsphereBed) {
  const site = await reader.rereadSite();
  return (await reader.inFull(await reader.list())).filter(
    ({ id, record, folder }) =>
      record?.owner === OWNER && record.id === id && site.pathOf(folder) === setting("FOLDER"),
  );
}

async function openBed() {
  const [datastore, network] = [setting("DATASTORE"), setting("NETWORK")];
  const bed = vsphereBed({
    env,
    pace: 1,
    owner: OWNER,
    place: { folder: setting("FOLDER"), cluster: env.SLOTWISE_LIVE_VSPHERE_CLUSTER },
    template: setting("TEMPLATE"),
    storages: [datastore, datastore],
    networks: [network, network],
    hasGuests: env.SLOTWISE_LIVE_GUESTS === "1",
  });
  onTestFinished(() => bed.reader.client.close());
  const [occupant] = await madeBySuite(bed);
  if (occupant) throw new Error(`The VM ${occupant.name} of "${OWNER}" is still there. Delete it first.`);
  onTestFinished(() => cleanUp(bed));
  return bed;
}

async function cleanUp(bed: VsphereBed) {
  const { client } = bed.reader;
  const volumes = [...bed.foreignDisks];
  for (const { ref, power, record } of await madeBySuite(bed)) {
    volumes.push(...recordedVolumes(record));
    if (power === "poweredOn") await client.runTask({ method: "PowerOffVM_Task", target: ref });
    await client.runTask({ method: "Destroy_Task", target: ref });
  }
  const site = await bed.reader.site();
  const target = (await client.services()).virtualDiskManager;
  for (const { file } of await findDisks(client, site, volumes)) {
    await client.runTask({
      method: "DeleteVirtualDisk_Task",
      target,
      args: { name: file, datacenter: site.datacenter },
    });
  }
}

describe.skipIf(!env.SLOTWISE_LIVE_VSPHERE_FOLDER)("on a real vCenter", () => {
  for (const [name, scenario] of Object.entries(neutralScenarios)) {
    test(name, { timeout: 1_800_000 }, async () => scenario(new Lab(await openBed())));
  }
});

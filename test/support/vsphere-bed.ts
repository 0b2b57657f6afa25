import { randomUUID } from "node:crypto";
import { VsphereCluster } from "slotwise";
import { MiB } from "../../lib/spec/size";
import { VsphereClient } from "../../lib/vsphere/client";
import { findDisks } from "../../lib/vsphere/vm/read/files";
import { VmReader } from "../../lib/vsphere/vm/read/reader";
import { DISK_BUSES } from "../../lib/vsphere/vm/slots";
import { ensureDirectory } from "../../lib/vsphere/vm/write/disks";
import { deviceChangesFor, reconfigure } from "../../lib/vsphere/vm/write/context";
import type { TestBed } from "./lab";

export interface VsphereSite extends Pick<
  TestBed,
  "env" | "pace" | "template" | "storages" | "networks" | "hasGuests"
> {
  readonly owner?: string;
  /** The `vsphere` prop of every VM. */
  readonly place?: object;
}

/** A vSphere test bed that uses only the API, so that it serves a real vCenter as well as vcsim. */
export function vsphereBed(site: VsphereSite) {
  const { env, pace, storages, networks, owner, place } = site;
  const reader = new VmReader(new VsphereClient({}, env, { pace }), env.VSPHERE_DATACENTER);
  const foreignDisks: string[] = [];

  return {
    ...site,
    reader,
    foreignDisks,
    cluster: (stack, props = {}) =>
      new VsphereCluster(stack, "vc", {
        owner,
        defaults: { storage: storages[0], network: networks[0], vsphere: place },
        ...props,
      }),
    volumeExists: async (volume: string) =>
      (await findDisks(reader.client, await reader.site(), [volume])).length > 0,

    async attachForeignDisk(id: string) {
      const machine = await reader.again({ id, name: id });
      const context = {
        reader,
        site: await reader.site(),
        env,
        machine,
        live: await reader.observe(machine),
      };
      const folder = `[${storages[0]}] slotwise-test-volumes`;
      await ensureDirectory(context, folder);
      const volume = `${folder}/pvc-${randomUUID()}.vmdk`;
      const slot = DISK_BUSES[0].slots
        .slice(1)
        .find((each) => !machine.disks.some((disk) => disk.slot === each)) as string;
      const devices = deviceChangesFor(context);
      devices.addDisk({ slot, file: volume, options: {}, sizeBytes: 8 * MiB, create: { thin: true } });
      foreignDisks.push(volume);
      await reconfigure(context, { devices });
      return { slot, volume };
    },
  };
}

export type VsphereBed = ReturnType<typeof vsphereBed>;

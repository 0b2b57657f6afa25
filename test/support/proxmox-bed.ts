import { randomUUID } from "node:crypto";
import { ProxmoxCluster } from "slotwise";
import { expect, onTestFinished } from "vitest";
import { z } from "zod";
import { apiPath, connectProxmox } from "../../lib/proxmox/client";
import { type SimulatorOptions, startSimulator } from "../../lib/simulator";
import { API_SCHEMA, checkRequest } from "./api-schema";
import { Lab, type TestBed } from "./lab";
import { hasShared } from "./shared";

export interface ProxmoxSite extends Pick<
  TestBed,
  "env" | "pace" | "template" | "storages" | "networks" | "hasGuests"
> {
  readonly node: string;
  /** The vmid that foreign volumes are filed under. */
  readonly csiVmid: number;
  readonly clusterProps?: object;
}

/** A Proxmox test bed that uses only the API, so that it serves a real cluster as well as the simulator. */
export function proxmoxBed(site: ProxmoxSite) {
  const { node, storages, networks, csiVmid } = site;
  const api = connectProxmox({}, site.env, { pace: site.pace });
  const get = (path: string, params?) => api.get(path, z.any(), params);
  const vmPath = async (id: string) => {
    const row = (await get("/cluster/resources", { type: "vm" })).find(({ vmid }) => String(vmid) === id);
    return apiPath`/nodes/${row.node}/qemu/${id}`;
  };
  const config = async (id: string, current = true): Promise<Record<string, string>> => {
    const values = await get(`${await vmPath(id)}/config`, { current });
    return Object.fromEntries(Object.entries(values).map(([key, value]) => [key, String(value)]));
  };
  /** As a person in the web UI would. */
  const edit = async (id: string, params) => api.write("POST", `${await vmPath(id)}/config`, params);
  const volumes = async (storage: string): Promise<string[]> =>
    (await get(apiPath`/nodes/${node}/storage/${storage}/content`)).map(({ volid }) => volid);

  return {
    ...site,
    api,
    get,
    vmPath,
    config,
    edit,
    volumes,
    cluster: (stack, props = {}) =>
      new ProxmoxCluster(stack, "pve", {
        defaults: { node, storage: storages[0], network: networks[0] },
        ...site.clusterProps,
        ...props,
      }),
    volumeExists: async (volume: string) => (await volumes(volume.split(":")[0])).includes(volume),

    async attachForeignDisk(id: string) {
      const { type } = await get(apiPath`/nodes/${node}/storage/${storages[0]}/status`);
      const name = `vm-${csiVmid}-pvc-${randomUUID()}`;
      const filename = ["dir", "nfs", "cifs", "btrfs"].includes(type) ? `${name}.raw` : name;
      await api.write("POST", apiPath`/nodes/${node}/storage/${storages[0]}/content`, {
        vmid: csiVmid,
        filename,
        size: "8M",
        format: "raw",
      });
      const volume = (await volumes(storages[0])).find((volid) => volid.includes(name)) ?? "";
      const taken = await config(id, false);
      const index = Array.from({ length: 29 }, (_, each) => each + 1).find((each) => !taken[`scsi${each}`]);
      const wwn = `0x${Buffer.from(`PVC-ID${String(index).padStart(2, "0")}`).toString("hex")}`;
      await edit(id, { [`scsi${index}`]: `${volume},backup=0,wwn=${wwn}` });
      return { slot: `scsi${index}`, volume };
    },
  };
}

export type ProxmoxBed = ReturnType<typeof proxmoxBed>;

/** A simulator of its own. `close` holds each request that it saw against Proxmox's own schema. */
export async function startSimulatorBed(options: SimulatorOptions = {}) {
  const simulator = await startSimulator(options);
  const { controls } = simulator;
  const bed = proxmoxBed({
    env: { PROXMOX_VE_ENDPOINT: simulator.endpoint, PROXMOX_VE_API_TOKEN: simulator.apiToken },
    pace: 0.002,
    node: "pve1",
    template: "debian-12",
    storages: ["local-lvm", "ceph"],
    networks: ["vmbr0", "vmbr1"],
    hasGuests: true,
    csiVmid: 9999,
  });
  const close = async () => {
    await bed.api.close();
    await simulator.close();
    // Without the schema, a skipped test in test/scenarios says that nothing is checked.
    if (hasShared(API_SCHEMA))
      expect([...new Set(controls.requests.flatMap((request) => checkRequest(request)))]).toEqual([]);
  };
  const writes = () =>
    controls.requests.filter(({ method, path }) => method !== "GET" && path !== "/access/ticket");
  const rootLogin = {
    PROXMOX_VE_API_TOKEN: undefined,
    PROXMOX_VE_USERNAME: "root@pam",
    PROXMOX_VE_PASSWORD: simulator.rootPassword,
  };
  return { ...bed, simulator, controls, writes, rootLogin, close, writeCount: () => writes().length };
}

export type SimulatorBed = Awaited<ReturnType<typeof startSimulatorBed>>;

/** For this test alone. */
export async function simulatorBed(options?: SimulatorOptions) {
  const bed = await startSimulatorBed(options);
  onTestFinished(bed.close);
  return bed;
}

export async function simulatorLab(options?: SimulatorOptions) {
  return new Lab(await simulatorBed(options));
}

import { expect } from "vitest";
import type { SimulatorBed } from "../support/proxmox-bed";

/* The simulator's own view of a cluster, taken without the driver. */

type Controls = SimulatorBed["controls"];

const DRIVE = /^(?:(?:scsi|virtio|sata|ide|unused|efidisk|tpmstate|mp)\d+|rootfs)$/;

const drivesOf = (config: Record<string, string>) =>
  Object.entries(config)
    .filter(([key]) => DRIVE.test(key))
    .map(([slot, text]) => ({ slot, text, volume: text.split(",")[0] }));

/** Each VM that carries a record of its own. */
export function managedVms(controls: Controls) {
  return controls.vmids().flatMap((vmid) => {
    const config = controls.config(vmid);
    const json = /<!-- slotwise (.*) -->/.exec(config.description ?? "")?.[1];
    const record = json && JSON.parse(json);
    return record?.id === String(vmid) ? [{ vmid, config, record, node: controls.nodeOf(vmid) }] : [];
  });
}

export function markOf(controls: Controls, node: string, volume: string) {
  return controls.volumes().find((each) => each.volid === volume && (each.node ?? node) === node)?.mark;
}

/** What a guest finds under each name's serial, or a container at its path: the mark of that volume's contents. */
export function dataByName(controls: Controls, { config, record, node }): Record<string, string> {
  return Object.fromEntries(
    (record.disks ?? []).flatMap(([name, id, , , , , { path, off } = {}]) => {
      const isMounted = ({ slot, text }) =>
        slot === "rootfs" ? name === "boot" : !off && text.split(",").includes(`mp=${path}`);
      const drive = drivesOf(config).find((each) => each.text.includes(`serial=${id}`) || isMounted(each));
      return drive ? [[name, markOf(controls, node, drive.volume)]] : [];
    }),
  );
}

/** The short-lived clone by which a rebuild brings a template's disk to another node. */
const isCourier = ({ hostname = "", name = hostname }) => name.startsWith("slotwise-courier-");

/** Every CSI attachment, and every VM that is not ours, in a form that can be compared. */
export function foreignThings(controls: Controls) {
  const ours = new Set(managedVms(controls).map(({ vmid }) => vmid));
  return controls.vmids().flatMap((vmid) => {
    const config = controls.config(vmid);
    if (isCourier(config)) return [];
    if (!ours.has(vmid)) return [{ vmid, thing: JSON.stringify(config) }];
    const attachments = drivesOf(config).filter(({ volume }) => volume.includes("-pvc-"));
    const notes = (config.description ?? "").split("\n").filter((line) => line.startsWith("Note:"));
    return [...attachments.map(({ slot, text }) => `${slot}: ${text}`), ...notes].map((thing) => ({
      vmid,
      thing,
    }));
  });
}

export function expectNoDuplicate(controls: Controls, identity = (key: string) => key) {
  const keys = managedVms(controls).map(({ record }) => identity(record.key));
  expect(keys).toEqual([...new Set(keys)]);
}

/** A volume that nothing leads to any more. CSI volumes belong to no VM by design. */
export function leakedVolumes(controls: Controls) {
  const records = new Map(managedVms(controls).map(({ vmid, record }) => [vmid, record]));
  const lasting = controls.vmids().filter((vmid) => !isCourier(controls.config(vmid)));
  const reachable = lasting.flatMap((vmid) => {
    const named = [...drivesOf(controls.config(vmid)), ...drivesOf(controls.pending(vmid))].map(
      ({ volume }) => volume,
    );
    const recorded = (records.get(vmid)?.disks ?? []).map((disk) => disk[3]);
    return [...named, ...recorded].map((volume) => ({ volume, node: controls.nodeOf(vmid) }));
  });
  return controls
    .volumes()
    .filter(
      ({ content, volid }) =>
        (content === "images" && !volid.includes("-pvc-")) || volid.includes("slotwise-seed"),
    )
    .filter(
      ({ volid, node }) =>
        !reachable.some((each) => each.volume === volid && (node ?? each.node) === each.node),
    )
    .map(({ volid, node }) => `${volid} on ${node ?? "all nodes"}`);
}

/** A cluster's managed VMs without what differs from run to run: names of volumes, MACs, UUIDs. */
export function shapeOf(controls: Controls) {
  const plain = (text: string) =>
    text
      .replace(/disk-\d+|pvc-[\w-]+/g, "disk-N")
      .replace(/(?:[0-9A-F]{2}:){5}[0-9A-F]{2}/g, "MAC")
      .replace(/seed-\d+-\w+\.iso.*/, "seed");
  return managedVms(controls).map(
    ({
      vmid,
      node,
      record,
      config: { description: _notes, meta: _meta, smbios1: _bios, vmgenid: _generation, ...config },
    }) => ({
      key: record.key,
      node,
      running: controls.isRunning(vmid),
      pending: controls.pending(vmid),
      config: Object.fromEntries(Object.entries(config).map(([key, text]) => [key, plain(text)])),
    }),
  );
}

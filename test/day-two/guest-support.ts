import { readIso } from "../support/iso";
import { simulatorLab } from "../support/proxmox-bed";
import { volumeOf } from "./support";

export const USER_DATA = "#cloud-config\npackages: [git]\n";

const TEMPLATE = {
  name: "debian-12",
  template: 1,
  ostype: "l26",
  scsihw: "virtio-scsi-single",
  scsi0: "local-lvm:3",
  ide2: "local-lvm:cloudinit",
  net0: "virtio,bridge=vmbr0",
  boot: "order=scsi0",
};

/** A lab whose template has these keys too. An undefined one is left out. */
export function labWithTemplate(keys = {}) {
  const entries = Object.entries({ ...TEMPLATE, ...keys }).filter(([, value]) => value !== undefined);
  return simulatorLab({ world: { vms: [{ vmid: 9000, config: Object.fromEntries(entries) }] } });
}

export const cloudInitSlots = (config: Record<string, string>) =>
  Object.keys(config).filter((key) => key !== "description" && /cloudinit|slotwise-seed/.test(config[key]));

export function seedFiles({ controls }, id: number) {
  const config = controls.config(id);
  return readIso(controls.fileBytes(controls.nodeOf(id), volumeOf(config[cloudInitSlots(config)[0]])));
}

export const macOf = (nic: string) => /=([^,]+)/.exec(nic)[1].toLowerCase();

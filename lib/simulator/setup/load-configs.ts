import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import {
  error,
  isError,
  isSlotwiseError,
  messageOf,
  SlotwiseError,
  warning,
  type Diagnostic,
} from "../../spec/diagnostic";
import { writeConfig } from "../container/config";
import { mountsAndUnusedOf } from "../container/mount";
import { nicsOf } from "../container/nic";
import type { Cluster } from "../model/cluster";
import type { ClusterNode, Config, Storage, Vm } from "../model/state";
import { splitVolid } from "../model/volume-name";
import { readProperties, type Properties } from "../schema/property-string";
import { CICUSTOM } from "../schema/vm-options";
import { entriesOf, maxCpusOf, sectionsOf } from "../vm/config";
import { newDiskRequest, volumesOf, type Drive } from "../vm/drive";
import { isMappedOn, mappedDevicesOf } from "../vm/mapped-devices";
import { bridgeOn, DEFAULT_MTU, parseNic } from "../vm/nic";
import { parseConfFile } from "./conf-file";
import { seedCpuModel, seedDrive } from "./seed";
import { seedMount } from "./seed-container";
import { storageOf } from "./world";

/** A config does not say what kind a storage is, so this goes by the names. */
function guessStorageType(storage: string, volname: string): Storage["type"] {
  if (volname.startsWith("pm-") || /linstor|drbd/i.test(storage)) return "drbd";
  if (/^(sub|base)vol-\d+-[^/]+(\/subvol-[^/]+)?$/.test(volname)) return "zfspool";
  if (!/^(vm|base)-/.test(volname)) return "dir";
  if (volname.endsWith(".qcow2") && !volname.includes("/")) return "lvm";
  if (/ceph|rbd/i.test(storage)) return "rbd";
  return /zfs|zpool|rpool|tank/i.test(storage) || volname.includes("/") ? "zfspool" : "lvmthin";
}

function addStorage(cluster: Cluster, node: string, drive: Drive, diskContent = "images"): void {
  const parts = splitVolid(drive.file);
  if (parts) {
    const { definitions } = cluster.storages;
    const id = parts.storage;
    const type = guessStorageType(id, parts.volname);
    // Only a name that ends in .qcow2 gives thick LVM away, and that takes volume chains.
    const snapshotAsVolumeChain = type === "lvm" || undefined;
    if (!definitions.has(id)) definitions.set(id, storageOf({ id, type, snapshotAsVolumeChain }));
    const store = cluster.storages.on(node, id);
    const content = store.parse(parts.volname).content.replace("images", diskContent);
    if (!store.storage.content.includes(content)) store.storage.content.push(content);
  }
}

function addVolume(cluster: Cluster, node: string, drive: Drive): void {
  addStorage(cluster, node, drive);
  seedDrive(cluster, node, drive);
}

function fitBridge(host: ClusterNode, name: string, { trunks, mtu }: Properties): void {
  const bridge = bridgeOn(host, name) ?? { name };
  if (!host.bridges.includes(bridge)) host.bridges.push(bridge);
  if (trunks) bridge.vlanAware = true;
  if (Number(mtu) > (bridge.mtu ?? DEFAULT_MTU)) bridge.mtu = Number(mtu);
}

/** Adds the storages, volumes, bridges and mappings that a section names, so that the VM can start. */
function addWhatItNames(cluster: Cluster, node: string, config: Config): void {
  for (const [, drive] of volumesOf(config)) addVolume(cluster, node, drive);
  for (const file of Object.values(readProperties(CICUSTOM, config.cicustom)))
    addVolume(cluster, node, { file, size: "1K" });
  for (const device of mappedDevicesOf(config)) {
    if (!isMappedOn(cluster, node, device)) cluster.mappings.seed(device.kind, device.id);
  }
  seedCpuModel(cluster, config);
  const nics = entriesOf(config, "net").map(([, value]) => parseNic(value));
  for (const host of cluster.nodes.values()) {
    host.cpus = Math.max(host.cpus, maxCpusOf(config));
    for (const nic of nics) {
      if (nic.bridge) fitBridge(host, nic.bridge, nic);
    }
  }
}

/** The same for a container. A volume that is pending as `storage:size` does not exist yet. */
function addWhatContainerNames(cluster: Cluster, node: string, config: Config): void {
  for (const [slot, mount] of mountsAndUnusedOf(config).filter(
    ([, candidate]) => !newDiskRequest(candidate),
  )) {
    addStorage(cluster, node, mount, "rootdir");
    seedMount(cluster, node, slot, mount, config);
  }
  if (config.hookscript) addVolume(cluster, node, { file: config.hookscript, size: "1K" });
  for (const [, nic] of nicsOf(config)) {
    for (const host of cluster.nodes.values()) if (nic.bridge) fitBridge(host, nic.bridge, nic);
  }
}

const hasPendingChanges = (vm: Vm): boolean => Object.keys({ ...vm.pending, ...vm.deletions }).length > 0;

function loadFile(cluster: Cluster, path: string, vmid: number): readonly Diagnostic[] {
  try {
    const { warnings, isContainer, ...sections } = parseConfFile(path, readFileSync(path));
    const node = cluster.contactNode;
    const vm = Object.assign(
      isContainer ? cluster.addContainer(node, vmid, {}) : cluster.addVm(node, vmid, {}),
      sections,
    );
    if (isContainer) writeConfig(vm);
    // Changes stay pending only on a guest that runs.
    if (hasPendingChanges(vm)) vm.power = "running";
    for (const section of sectionsOf(vm))
      (isContainer ? addWhatContainerNames : addWhatItNames)(cluster, node, section);
    return warnings;
  } catch (cause) {
    if (isSlotwiseError(cause)) return cause.diagnostics;
    return [
      error({
        code: "simulator-config-file",
        path,
        summary: `This config cannot be loaded: ${messageOf(cause)}.`,
        fix: "Correct it, or move it out of the folder.",
      }),
    ];
  }
}

function listConfFiles(directory: string): string[] {
  const refuse = (summary: string): never => {
    const fix =
      "Give a folder that holds copies of files from /etc/pve/qemu-server or /etc/pve/lxc, such as 100.conf.";
    throw new SlotwiseError({ code: "simulator-config-folder", path: directory, summary, fix });
  };
  let names: string[] = [];
  try {
    names = readdirSync(directory)
      .flatMap((name) =>
        name === "lxc" ? readdirSync(join(directory, name)).map((file) => join(name, file)) : [name],
      )
      .filter((name) => /\.conf$/i.test(name));
  } catch (cause) {
    refuse(`This folder cannot be read (${messageOf(cause)}).`);
  }
  return names.length > 0 ? names.toSorted() : refuse("This folder has no .conf file.");
}

/** Adds each `<vmid>.conf` to the first node, unless the id is already there. Returns what was skipped. */
export function loadConfigs(cluster: Cluster, directory: string): Diagnostic[] {
  const diagnostics = listConfFiles(directory).flatMap((name) => {
    const path = join(directory, name);
    const vmid = Number(/^([1-9]\d{2,8})\.conf$/i.exec(basename(name))?.[1]);
    if (vmid) return cluster.isTaken(vmid) ? [] : loadFile(cluster, path, vmid);
    return [
      warning({
        code: "simulator-config-name",
        path,
        summary: "This file is skipped, because its name is not a vmid.",
        fix: "Name it like 100.conf.",
      }),
    ];
  });
  if (diagnostics.some(isError)) throw new SlotwiseError(diagnostics.filter(isError));
  return diagnostics;
}

import { fail } from "../errors";
import type { Cluster } from "../model/cluster";
import type { Vm } from "../model/state";
import { mapValues } from "../records";
import { familyOf } from "../schema/drive-options";
import { words } from "../schema/field";
import { readProperties, type Properties } from "../schema/property-string";
import { AGENT } from "../schema/vm-options";
import { bootDrivesOf } from "./boot";
import { buildCloudInitImage, CLOUD_INIT_KEYS } from "./cloud-init";
import { hotplugFeatures, maxCpusOf, memoryOf } from "./config";
import { setAside } from "./detach";
import { driveAt, isCdrom, isDriveSlot, parseDrive } from "./drive";
import { FIXED_MEMORY_MIB, fillModules } from "./memory-modules";
import { isNicSlot, mtuProblem, parseNic, plugProblem } from "./nic";
import { commitDeletion, commitValue, tryPending, type Failures } from "./pending";

const ALWAYS_LIVE = new Set([
  ...CLOUD_INIT_KEYS,
  ...words(`cpulimit cpuunits description hookscript ipconfig lock migrate_downtime migrate_speed name onboot
    protection shares startup tags unused vmstatestorage`),
]);

const DRIVE_OPTIONS_SET_AT_START = words("aio cache discard iothread product queues ro ssd vendor");
const NIC_OPTIONS_NEEDING_REPLUG = words("model macaddr queues mtu");
const BRIDGE_SCRIPT_FAILURE =
  "network script /usr/libexec/qemu-server/pve-bridge-hotplug failed with status 512";

function pluggableMemory(wanted: number): number {
  if (wanted < FIXED_MEMORY_MIB) fail(`memory cannot be lower than ${FIXED_MEMORY_MIB} MB`);
  return fillModules(wanted).total;
}

const differ = (a: Properties, b: Properties, keys: readonly string[]): boolean =>
  keys.some((key) => a[key] !== b[key]);

/** Tries changes on a running VM. Each method says whether its change took, or fails with QEMU's complaint. */
class LiveVm {
  private readonly features: readonly string[];

  constructor(
    private readonly cluster: Cluster,
    private readonly vm: Vm,
  ) {
    this.features = hotplugFeatures(vm.config);
  }

  /** Without a value, the key is removed. */
  change(key: string, value?: string): boolean {
    if (isNicSlot(key)) return this.changeNic(key, value);
    if (isDriveSlot(key)) return this.changeDrive(key, value);
    return this.changeSetting(key, value);
  }

  private allows(feature: string): boolean {
    return this.features.includes(feature);
  }

  private canPlugDrive(slot: string): boolean {
    return this.allows("disk") && /^(scsi|virtio)\d/.test(slot);
  }

  private changeSetting(key: string, value: string | undefined): boolean {
    const { config } = this.vm;
    switch (familyOf(key)) {
      case "hotplug":
        return !/cpu|memory/.test(`${config.hotplug} ${value}`);
      case "tablet":
        return this.allows("usb");
      case "usb":
        return this.allows("usb") && /^(l26|win(8|10|11))$/.test(config.ostype ?? "");
      case "balloon":
        return (config.balloon === "0") === (value === "0");
      case "agent":
        return value !== undefined && this.changesOnlyTrimming(value);
      case "vcpus":
        if (this.allows("cpu") && Number(value) > maxCpusOf(config))
          fail("you can't add more vcpus than maxcpus");
        return this.allows("cpu");
      case "memory":
        if (!this.allows("memory")) return false;
        this.vm.pending.memory = String(pluggableMemory(memoryOf(this.vm.pending)));
        return true;
      default:
        return false;
    }
  }

  private changesOnlyTrimming(agent: string): boolean {
    const fixed = Object.keys(AGENT).filter((option) => option !== "fstrim_cloned_disks");
    return !differ(readProperties(AGENT, this.vm.config.agent), readProperties(AGENT, agent), fixed);
  }

  private changeNic(slot: string, value?: string): boolean {
    if (value === undefined) return this.allows("network") && this.unplug(slot);
    const nic = parseNic(value);
    const old = this.vm.config[slot];
    const host = this.cluster.node(this.vm.node);
    const problem = plugProblem(host, nic);
    if (old && !differ(parseNic(old), nic, NIC_OPTIONS_NEEDING_REPLUG)) return !problem || fail(problem);
    if (!this.allows("network")) return false;
    if (old) this.unplug(slot);
    if (problem) fail(`VM ${this.vm.vmid} qmp command 'netdev_add' failed - ${BRIDGE_SCRIPT_FAILURE}`);
    const badMtu = mtuProblem(host, slot, nic);
    return !badMtu || fail(badMtu);
  }

  private changeDrive(slot: string, value?: string): boolean {
    if (value === undefined) return this.canPlugDrive(slot) && this.unplug(slot);
    if (slot === "efidisk0" || slot === "tpmstate0") return false;
    const drive = parseDrive(slot, value);
    const old = driveAt(this.vm.config, slot);
    if (!old) return this.canPlugDrive(slot);
    if (isCdrom(old) !== isCdrom(drive)) fail("unable to change media type");
    if (old.file === drive.file) return isCdrom(drive) || !differ(old, drive, DRIVE_OPTIONS_SET_AT_START);
    if (!isCdrom(old) && !this.changeDrive(slot)) return false;
    // A cloud-init volume is freed only when it is ejected. Under another medium, it is left behind.
    if (!isCdrom(old) || drive.file === "none") setAside(this.cluster, this.vm, old);
    return true;
  }

  private unplug(slot: string): true {
    const { config, power, vmid } = this.vm;
    if (bootDrivesOf(config).includes(slot)) fail(`can't unplug bootdisk '${slot}'`);

    // Only a PCI device needs the guest's consent, and a SCSI disk is one only if it has its own controller.
    const isScsi = familyOf(slot) === "scsi";
    if (isScsi && config.scsihw !== "virtio-scsi-single") return true;
    if (power === "running" && this.cluster.guests.of(vmid).releasesDevices) return true;
    return fail(`error on hot-unplugging device '${isScsi ? `virtio${slot}` : slot}' - still busy in guest?`);
  }
}

const isAlwaysLive = (key: string): boolean => ALWAYS_LIVE.has(familyOf(key));

/** Applies what is always live, then tries the keys of this call. The rest waits, with no sign of it. */
export function hotplugPending(cluster: Cluster, vm: Vm, keys: ReadonlySet<string>): Failures {
  for (const key of Object.keys(vm.deletions).filter(isAlwaysLive)) commitDeletion(cluster, vm, key);
  for (const [key, value] of Object.entries(vm.pending)) {
    if (isAlwaysLive(key)) commitValue(vm, key, value);
  }

  const live = new LiveVm(cluster, vm);
  const failures = tryPending(vm, (key, value) => {
    if (!keys.has(key) || !live.change(key, value)) return;
    if (value === undefined) commitDeletion(cluster, vm, key);
    // Read again, because memory is rounded to whole modules.
    else commitValue(vm, key, vm.pending[key] ?? value);
  });
  if (hotplugFeatures(vm.config).includes("cloudinit")) buildCloudInitImage(cluster, vm);
  return mapValues(failures, (complaint) => `hotplug problem - ${complaint}\n`);
}

import { fail } from "../../errors";
import type { Config } from "../../model/state";
import { percentDecode } from "../../schema/formats";
import { readProperties, type Properties } from "../../schema/property-string";
import { HOSTPCI } from "../../schema/vm-options";
import { entriesOf } from "../config";
import { drivesOf, type Drive } from "../drive";
import { isMachineAtLeast, isQ35 } from "../machine";
import { mtuProblem, parseNic, plugProblem } from "../nic";
import { qemuExits, type Attempt } from "./attempt";
import { checkMappings, choosePciDevices } from "./passthrough";

const USB_PORTS_OF_OLD_CONTROLLERS = 5;

function checkLegacyGraphics(config: Config, device: Properties): void {
  const refuse = (reason: string): never => fail(`legacy IGD assignment ${reason}`);
  if (config.vga !== "none") refuse("requires VGA mode to be 'none'");
  if (device.rombar === "0") refuse("requires rombar to be enabled");
  if (device["x-vga"] === "1") refuse("is not compatible with x-vga");
  if (device.mdev) refuse("is not compatible with mdev");
  if (isQ35(config)) refuse("is not compatible with q35");
}

export function checkPassthrough(attempt: Attempt): void {
  const { cluster, host, config } = attempt;
  checkMappings(cluster, host, config);
  for (const [, value] of entriesOf(config, "hostpci")) {
    const device = readProperties(HOSTPCI, value);
    if (device.host && device.mapping) fail("Cannot set both 'host' and 'mapping'.");
    if (!device.host && !device.mapping) fail("Either 'host' or 'mapping' must be set.");
    if (device.pcie === "1" && !isQ35(config)) fail("q35 machine model is not enabled");
    if (device["legacy-igd"] === "1") checkLegacyGraphics(config, device);
  }
  choosePciDevices(cluster, { node: host.name, vmid: attempt.vmid, config });

  const hasXhci =
    isMachineAtLeast(cluster, config, "7.1") && /^(l26|win(8|10|11))$/.test(config.ostype ?? "");
  for (const [key] of entriesOf(config, "usb")) {
    if (!hasXhci && Number(key.replace("usb", "")) >= USB_PORTS_OF_OLD_CONTROLLERS)
      fail(`using ${key} is only possible with machine type >= 7.1 and ostype l26 or windows > 7`);
  }
  if (config.arch === "aarch64" && entriesOf(config, "serial").some(([key]) => key !== "serial0"))
    qemuExits(attempt, "'isa-serial' is not a valid device model name");
}

function checkDrive(attempt: Attempt, slot: string, drive: Drive): void {
  const { cluster, config, log } = attempt;
  // All four IDE slots exist on q35 as well: Proxmox gives ide1 and ide3 buses of their own.
  if (slot.startsWith("ide") && config.arch === "aarch64") qemuExits(attempt, `no IDE bus found for ${slot}`);
  if (slot.startsWith("virtio") && drive.file === "none")
    qemuExits(attempt, `${slot} needs media, but drive is empty`);
  if (drive.aio === "native" && /^(write|unsafe)/.test(drive.cache ?? ""))
    qemuExits(attempt, "aio=native was specified, but it requires cache.direct=on, which was not specified.");
  if (!slot.startsWith("scsi")) return;

  const longestSerial = isMachineAtLeast(cluster, config, "10.0") ? 36 : 20;
  if (Buffer.byteLength(percentDecode(drive.serial ?? "")) > longestSerial)
    qemuExits(attempt, `the serial number of ${slot} is too long`);
  if (drive.iothread === "1" && config.scsihw !== "virtio-scsi-single")
    log("WARN: iothread is only valid with virtio disk or virtio-scsi-single controller, ignoring");
}

export function checkDrives(attempt: Attempt): void {
  for (const [slot, drive] of drivesOf(attempt.config)) checkDrive(attempt, slot, drive);
}

export function checkNics(attempt: Attempt): void {
  const { host, config, log } = attempt;
  const nics = entriesOf(config, "net").map(([slot, value]) => [slot, parseNic(value)] as const);
  for (const [slot, nic] of nics) {
    const problem = mtuProblem(host, slot, nic);
    if (problem) fail(problem);
    if (nic.mtu && (nic.model !== "virtio" || !nic.bridge))
      log(
        `WARN: netdev ${slot}: ignoring MTU '${nic.mtu}', ${nic.bridge ? "not using VirtIO" : "no bridge configured"}`,
      );
  }
  for (const [, nic] of nics) {
    const problem = plugProblem(host, nic);
    if (!problem) continue;
    log(problem);
    qemuExits(attempt, "network script /usr/libexec/qemu-server/pve-bridge failed with status 65280");
  }
}

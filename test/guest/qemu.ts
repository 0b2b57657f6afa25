import { execFile, execFileSync } from "node:child_process";
import { copyFileSync, existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";

/* Boots a VM of the simulator under QEMU, with the devices that its config names. */

/** A boot takes about 90 s of one core, and a busy machine may give it a tenth. */
const BOOT_SECONDS = 1200;
const OVMF = "/usr/share/OVMF/OVMF";

const optionsOf = (text: string): Record<string, string> =>
  Object.fromEntries(text.split(",").map((part) => (part.includes("=") ? part.split("=") : ["file", part])));

/** A file in `folder` for each volume, so that data follows the volume, whatever slot it is in. */
function fileOf({ controls, id, folder }, slot: string): string {
  const { file: volume, media, size } = optionsOf(controls.config(id)[slot]);
  const path = join(folder, encodeURIComponent(volume).replaceAll("%", "_"));
  if (media === "cdrom") writeFileSync(path, controls.fileBytes(controls.nodeOf(id), volume));
  else if (!existsSync(path)) {
    const base = slot === "scsi0" ? ["-b", process.env.GUEST_IMAGE, "-F", "raw"] : [];
    execFileSync("qemu-img", ["create", "-q", "-f", "qcow2", ...base, path, size]);
  }
  return path;
}

function driveArguments(vm, config, slot: string): string[] {
  const [, bus, digits] = /^([a-z]+)(\d+)$/.exec(slot);
  const index = Number(digits);
  const { media, serial, wwn } = optionsOf(config[slot]);
  const isCd = media === "cdrom";
  const bootIndex = optionsOf(config.boot).order.split(";").indexOf(slot);
  const device = {
    scsi: `scsi-${isCd ? "cd" : "hd"},bus=${slot}-hba.0,scsi-id=0,lun=${index}`,
    virtio: "virtio-blk-pci",
    ide: `ide-cd,bus=ide.${index >> 1},unit=${index & 1}`,
  }[bus];
  const details = [
    serial && `serial=${serial}`,
    wwn && `wwn=${wwn}`,
    bootIndex >= 0 && `bootindex=${bootIndex}`,
  ];
  const format = isCd ? "format=raw,media=cdrom,readonly=on" : "format=qcow2,cache=unsafe";
  return [
    // virtio-scsi-single: a controller for each drive.
    ...(bus === "scsi" ? ["-device", `virtio-scsi-pci,id=${slot}-hba`] : []),
    "-drive",
    `if=none,id=drive-${slot},file=${fileOf(vm, slot)},${format}`,
    "-device",
    [device, `drive=drive-${slot}`, ...details.filter(Boolean)].join(),
  ];
}

/** Each is plugged into a hub of its own with nothing else on it, so the guest reaches no network. */
function nicArguments(config, slot: string): string[] {
  const hub = `hubport,id=${slot},hubid=${slot.slice("net".length)}`;
  return [
    "-netdev",
    hub,
    "-device",
    `virtio-net-pci,netdev=${slot},mac=${optionsOf(config[slot]).virtio},romfile=`,
  ];
}

function firmwareArguments(config, folder: string): string[] {
  if (config.bios !== "ovmf") return [];
  const variables = join(folder, "efivars");
  if (!existsSync(variables)) copyFileSync(`${OVMF}_VARS_4M.fd`, variables);
  const files = [`${OVMF}_CODE_4M.fd,readonly=on`, variables];
  return files.flatMap((file) => ["-drive", `if=pflash,format=raw,file=${file}`]);
}

/** Returns what `report.py` found in the guest, which then turns itself off. */
export async function boot(vm) {
  const config = vm.controls.config(vm.id);
  const [log, report] = [join(vm.folder, "console.log"), join(vm.folder, "report.json")];
  const slots = (pattern: RegExp) => Object.keys(config).filter((key) => pattern.test(key));
  rmSync(report, { force: true });
  const args = [
    ..."-accel tcg -m 768 -nodefaults -display none -no-reboot -device virtio-rng-pci".split(" "),
    "-machine",
    config.machine ?? "pc",
    ...[log, report].flatMap((file) => ["-serial", `file:${file}`]),
    ...firmwareArguments(config, vm.folder),
    ...slots(/^(?:scsi|virtio|ide)\d+$/).flatMap((slot) => driveArguments(vm, config, slot)),
    // Backwards, so that only its MAC can lead an address to its NIC.
    ...slots(/^net\d+$/)
      .toSorted()
      .toReversed()
      .flatMap((slot) => nicArguments(config, slot)),
  ];
  try {
    await promisify(execFile)("qemu-system-x86_64", args, { timeout: BOOT_SECONDS * 1000 });
    // The UEFI firmware writes to that port too.
    const text = readFileSync(report, "utf8");
    return JSON.parse(text.slice(text.indexOf('{"firmware"')));
  } catch (cause) {
    const tail = existsSync(log) ? readFileSync(log, "utf8").slice(-4000) : "";
    throw new Error(`The guest gave no report. Its console ends with:\n${tail}`, { cause });
  }
}

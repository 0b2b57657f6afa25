// What vSphere refuses in a reconfiguration, and vcsim lets through.
import { isDevice } from "./schema";
import { type Node, Refusal } from "./xml";

export interface Hardware {
  devices: Node[];
  isOn: boolean;
  hasSnapshot: boolean;
  isSuspended?: boolean;
  startedWithMb?: number;
  /** `config`, as the VM has it. */
  config?: Node;
}

const CONTROLLERS = [
  { base: "VirtualSCSIController", buses: 4, units: 16, reserved: 7 },
  { base: "VirtualSATAController", buses: 4, units: 30 },
  { base: "VirtualNVMEController", buses: 4, units: 15 },
  { base: "VirtualIDEController", buses: 2, units: 2 },
];

const familyOf = (device: Node) => CONTROLLERS.find(({ base }) => isDevice(device, base));
const badDevice = (problem: string) => new Refusal("InvalidDeviceSpec", problem);
const notWhileOn = (what: string) =>
  new Refusal("InvalidPowerState", `${what} cannot be done while powered on`);

/** Of 64-bit Linux. */
export const hotAddLimit = (startedWithMb: number) => (startedWithMb <= 3072 ? 3072 : startedWithMb * 16);

/** At power-on. */
export function checkMacs(nics: Node[]) {
  const isReserved = (nic: Node) =>
    nic.value("addressType") === "manual" && /^00:(0c:29|50:56:[4-9a-f])/.test(nic.get("macAddress").text);
  if (nics.some(isReserved)) throw new Refusal("GenericVmConfigFault", "Invalid MAC address specified");
}

export function checkCustomization(spec: Node, nics: Node[]) {
  const slots = spec
    .all("nicSettingMap")
    .flatMap(
      (entry) =>
        nics.find((nic) => nic.value("macAddress") === entry.value("macAddress"))?.find("slotInfo") ?? [],
    )
    .map((slotInfo) => slotInfo.number("pciSlotNumber"));
  if (slots.some((slot, index) => slot < slots[index - 1])) throw new Refusal("NicSettingMismatch");
}

export function checkSettings(spec: Node, { config, isOn, isSuspended, startedWithMb }: Hardware) {
  if (isSuspended && ["numCPUs", "memoryMB", "deviceChange"].some((field) => spec.find(field)))
    throw new Refusal("InvalidPowerState", "It is suspended");
  if (isOn && startedWithMb && spec.number("memoryMB") > hotAddLimit(startedWithMb))
    throw new Refusal("MemoryHotPlugNotSupported");
  if (spec.all("extraConfig").join("").length > 2 ** 20)
    throw new Refusal("InvalidVmConfig", "The config is too large");
  const wanted = (path: string, current: string) => spec.value(path) ?? config?.value(current);
  const cores = Number(wanted("numCPUs", "hardware.numCPU") ?? 1);
  if (cores % Number(wanted("numCoresPerSocket", "hardware.numCoresPerSocket") ?? 1) !== 0) {
    throw new Refusal("InvalidArgument", "", { invalidProperty: "configSpec.numCoresPerSocket" });
  }
  if (
    Number(wanted("memoryAllocation.reservation", "memoryAllocation.reservation")) >
    Number(wanted("memoryMB", "hardware.memoryMB"))
  )
    throw new Refusal("InvalidArgument", "", { invalidProperty: "configSpec.memoryAllocation" });
  if (spec.find("memoryMB") && spec.number("memoryMB") % 4 !== 0) {
    throw new Refusal("InvalidArgument", "", { invalidProperty: "configSpec.memoryMB" });
  }
  if (wanted("bootOptions.efiSecureBootEnabled", "bootOptions.efiSecureBootEnabled") === "true") {
    if (wanted("firmware", "firmware") !== "efi")
      throw new Refusal("InvalidVmConfig", "Secure boot needs EFI");
  }
  if (spec.all("extraConfig").some((option) => option.value("key")?.startsWith("SET."))) {
    throw new Refusal("InvalidArgument", "SET. keys belong to the simulator");
  }
  if (!isOn || !config) return;

  for (const [field, current, hotAdd] of [
    ["numCPUs", "hardware.numCPU", "cpuHotAddEnabled"],
    ["memoryMB", "hardware.memoryMB", "memoryHotAddEnabled"],
  ]) {
    const growth = Number(wanted(field, current)) - config.number(current);
    if (growth < 0 || (growth > 0 && config.value(hotAdd) !== "true")) throw notWhileOn(`Changing ${field}`);
  }
  const cold = ["firmware", "guestId", "cpuHotAddEnabled", "memoryHotAddEnabled", "flags.diskUuidEnabled"];
  for (const path of [...cold, "nestedHVEnabled", "bootOptions.efiSecureBootEnabled"]) {
    if (wanted(path, path) !== config.value(path)) throw notWhileOn(`Changing ${path}`);
  }
  if (
    wanted("numCoresPerSocket", "hardware.numCoresPerSocket") !== config.value("hardware.numCoresPerSocket")
  ) {
    throw notWhileOn("Changing numCoresPerSocket");
  }
}

export function checkDevices(spec: Node, hardware: Hardware) {
  const devices = new Map(hardware.devices.map((device) => [device.value("key"), device]));
  for (const change of spec.all("deviceChange")) {
    const device = change.get("device");
    const key = device.value("key");
    const before = devices.get(key);
    const operation = change.value("operation");
    if (change.value("fileOperation") === "replace") throw badDevice("replace would wipe the disk");
    if (operation === "add" ? before || Number(key) >= 0 : !before)
      throw badDevice(`bad key ${key} for ${operation}`);
    devices.delete(key);
    if (operation === "edit") checkEdit(before as Node, device, hardware);
    else checkHotPlug(device, devices, hardware);
    if (operation === "remove") continue;
    if (operation === "add" || slotOf(device) !== slotOf(before as Node)) checkSlot(device, devices);
    const isShared = device.value("backing.sharing") === "sharingMultiWriter";
    if (
      isShared &&
      change.value("fileOperation") === "create" &&
      device.value("backing.eagerlyScrub") !== "true"
    )
      throw badDevice("multi-writer needs an eager-zeroed disk");
    devices.set(key, device);
  }
  for (const entry of spec.find("bootOptions")?.all("bootOrder") ?? []) {
    const key = entry.value("deviceKey");
    if (key && (Number(key) < 0 || !devices.has(key)))
      throw badDevice(`the boot order names no device ${key}`);
  }
}

const slotOf = (device: Node) => `${device.value("controllerKey")}:${device.value("unitNumber")}`;

function checkSlot(device: Node, devices: Map<string | undefined, Node>) {
  const others = [...devices.values()];
  const family = familyOf(device);
  if (family) {
    const bus = device.number("busNumber");
    const isTaken = others.some((other) => familyOf(other) === family && other.number("busNumber") === bus);
    if (bus >= family.buses || isTaken) throw badDevice(`no room for ${device.type} ${bus}`);
    return;
  }
  const controller = devices.get(device.value("controllerKey"));
  if (!controller) throw new Refusal("MissingController", `${device.type} has no controller`);
  const unit = device.number("unitNumber");
  const limits = familyOf(controller);
  const fits = isDevice(device, "VirtualEthernetCard")
    ? controller.type === "VirtualPCIController" && unit >= 7 && unit <= 16
    : limits && unit >= 0 && unit < limits.units && unit !== limits.reserved;
  if (!fits || others.some((other) => slotOf(other) === slotOf(device))) {
    throw badDevice(`unit ${unit} of ${controller.type} is not free for ${device.type}`);
  }
  if (device.type === "VirtualCdrom" && !/IDE|AHCI/.test(controller.type ?? "")) {
    throw badDevice("a CD drive needs IDE or SATA");
  }
}

function checkHotPlug(device: Node, devices: Map<string | undefined, Node>, { isOn }: Hardware) {
  const controller = devices.get(device.value("controllerKey"));
  if (isOn && controller?.type === "VirtualIDEController")
    throw notWhileOn("Adding or removing an IDE device");
}

function checkEdit(before: Node, after: Node, { isOn, hasSnapshot }: Hardware) {
  if (before.type !== after.type) throw badDevice("an edit cannot change a device's type");
  if (!after.find("deviceInfo")) throw badDevice("an edit must carry the device as it was read");
  if (isOn && slotOf(before) !== slotOf(after)) throw notWhileOn("Moving a device");
  if (isOn && before.value("macAddress") !== after.value("macAddress")) throw notWhileOn("Changing a MAC");
  if (before.type !== "VirtualDisk") return;
  if (isOn && before.value("backing.uuid") !== after.value("backing.uuid"))
    throw notWhileOn("Changing a UUID");
  if (before.value("backing.fileName") !== after.value("backing.fileName")) throw badDevice("another file");
  if (after.number("capacityInKB") * 1024 !== after.number("capacityInBytes"))
    throw badDevice("two capacities");
  const growth = after.number("capacityInKB") - before.number("capacityInKB");
  if (growth < 0) throw badDevice("a disk cannot shrink");
  if (growth > 0 && (hasSnapshot || before.find("backing.parent")))
    throw badDevice("a disk with a parent cannot grow");
}

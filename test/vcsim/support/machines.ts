// The writes that vcsim gets wrong or takes too lightly, done as we understand vSphere to do them.
import { dirname } from "node:path/posix";
import { type Datastores, randomDiskUuid } from "./datastores";
import { checkCustomization, checkDevices, checkMacs, checkSettings, type Hardware } from "./rules";
import { isDevice } from "./schema";
import type { Vcsim } from "./vcsim";
import { type Node, node, Refusal, typed } from "./xml";

/** What vcsim does not keep, or keeps wrongly. */
interface Kept {
  changeVersion: number;
  annotation: string;
  extraConfig: Map<string, string>;
  customizations: Node[];
  hasVapp?: boolean;
  startedWithMb?: number;
  /** The datastore that its own files have been moved to. */
  movedTo?: string;
}

/** Every new VM has these controllers, and vcsim adds them itself, with a keyboard and the like. */
const BUILT_IN = [
  node("device", { $type: "VirtualPCIController", key: 100, busNumber: 0 }),
  node("device", { $type: "VirtualIDEController", key: 200, busNumber: 0 }),
  node("device", { $type: "VirtualIDEController", key: 201, busNumber: 1 }),
];
const COPIED = ["SCSIController", "SATAController", "NVMEController", "Disk", "Cdrom", "EthernetCard"];

export const isDisk = (device: Node) => device.type === "VirtualDisk";
export const isNic = (device: Node) => isDevice(device, "VirtualEthernetCard");

export class Machines {
  readonly kept = new Map<string, Kept>();
  /** vSphere may prefer a UUID of its own for a new disk. */
  ignoresDiskUuids = false;
  /** vSphere may replace a MAC that is not manual. */
  replacesMacs = false;
  #macCount = 0;

  constructor(
    private readonly vcsim: Vcsim,
    private readonly datastores: Datastores,
  ) {}

  keptOf(vm: Node) {
    return this.kept.get(vm.text) as Kept;
  }

  async hardwareOf(vm: Node): Promise<Hardware & { config: Node }> {
    const found = await this.vcsim.read(vm, ["config", "runtime.powerState", "snapshot"]);
    return {
      config: found.config,
      devices: found.config.get("hardware").all("device"),
      isOn: found["runtime.powerState"].text === "poweredOn",
      isSuspended: found["runtime.powerState"].text === "suspended",
      startedWithMb: this.keptOf(vm)?.startedWithMb,
      hasSnapshot: Boolean(found.snapshot),
    };
  }

  async create(folder: Node, spec: Node, place: { pool: Node; host?: Node }) {
    await this.#checkIdentity(folder, spec);
    const hardware = { devices: BUILT_IN, isOn: false, hasSnapshot: false };
    checkSettings(spec, hardware);
    checkDevices(spec, hardware);
    const config = await this.#prepare(spec);
    const vm = (await this.vcsim.task("CreateVM_Task", folder, { config, ...place })) as Node;
    this.kept.set(vm.text, { changeVersion: 0, annotation: "", extraConfig: new Map(), customizations: [] });
    await this.#remember(vm, spec);
    return vm;
  }

  /** For a VM that vcsim has deployed by itself, without its notes, its disks' UUIDs and its NICs' units. */
  async register(vm: Node, { annotation }: { annotation?: string }) {
    this.kept.set(vm.text, {
      changeVersion: 0,
      annotation: "",
      extraConfig: new Map(),
      customizations: [],
      hasVapp: true,
    });
    const devices = (await this.hardwareOf(vm)).devices.filter((each) => isDisk(each) || isNic(each));
    for (const device of devices) {
      if (isDisk(device))
        device
          .set({ capacityInBytes: device.number("capacityInKB") * 1024 })
          .get("backing")
          .set({ uuid: randomDiskUuid() });
      else device.set({ unitNumber: 7 });
    }
    await this.vcsim.task("ReconfigVM_Task", vm, {
      spec: { deviceChange: devices.map((device) => ({ operation: "edit", device })) },
    });
    await this.#remember(vm, node("spec", { annotation }));
  }

  async reconfigure(vm: Node, spec: Node) {
    const hardware = await this.hardwareOf(vm);
    const sent = spec.value("changeVersion");
    if (sent !== undefined && sent !== String(this.keptOf(vm).changeVersion)) {
      throw new Refusal("ConcurrentAccess", "Cannot complete operation due to concurrent modification");
    }
    if (hardware.config.value("template") === "true") throw new Refusal("NotSupported", "This is a template");
    if (spec.find("name"))
      await this.#checkIdentity((await this.vcsim.read(vm, ["parent"])).parent, spec, vm);
    checkSettings(spec, hardware);
    checkDevices(spec, hardware);
    await this.vcsim.task("ReconfigVM_Task", vm, { spec: await this.#prepare(spec, hardware.config) });
    await this.#remember(vm, spec);
  }

  /** vcsim's own clone shares its devices with the source, so this makes a VM with copies of them. */
  async clone(source: Node, request: Node) {
    const { config, devices } = await this.hardwareOf(source);
    const location = request.get("spec.location");
    const isLinked = location.value("diskMoveType") === "createNewChildDiskBacking";
    const pool = location.find("pool") ?? (await this.vcsim.read(source, ["resourcePool"])).resourcePool;
    if (!pool) throw new Refusal("InvalidArgument", "", { invalidProperty: "spec.location.pool" });
    if (isLinked && !request.find("spec.snapshot"))
      throw new Refusal("InvalidArgument", "No snapshot to link to");
    if (request.value("spec.powerOn") === "true")
      throw new Refusal("NotSupported", "The proxy clones powered off");

    const target = location.find("datastore");
    const home = target
      ? `[${this.datastores.nameOf(target)}]`
      : config.get("files.vmPathName").text.replace(/\].*/, "]");
    const overrides = request.find("spec.config") ?? node("config", {});
    const { annotation, extraConfig } = this.keptOf(source);
    const copied = devices.filter((device) => COPIED.some((base) => isDevice(device, `Virtual${base}`)));
    const spec = node("config", {
      name: request.get("name"),
      annotation,
      files: { vmPathName: home },
      numCPUs: config.get("hardware.numCPU"),
      numCoresPerSocket: config.get("hardware.numCoresPerSocket"),
      memoryMB: config.get("hardware.memoryMB"),
      deviceChange: copied.map((device) => copyOf(device, copied, home, isLinked)),
      extraConfig: [...extraConfig].map(([key, value]) => ({ key, value: typed("xsd:string", value) })),
    });
    for (const field of [
      "guestId",
      "firmware",
      "flags",
      "bootOptions",
      "cpuHotAddEnabled",
      "memoryHotAddEnabled",
      "nestedHVEnabled",
    ]) {
      spec.set({ [field]: config.find(field) });
    }
    for (const locator of location.all("disk")) {
      const change = spec
        .all("deviceChange")
        .find((each) => each.value("device.key") === `-${locator.value("diskId")}`);
      const kind = locator.get("diskBackingInfo");
      change
        ?.get("device.backing")
        .set({ thinProvisioned: kind.find("thinProvisioned"), eagerlyScrub: kind.find("eagerlyScrub") });
    }
    spec.find("bootOptions")?.set({ bootOrder: undefined });
    if (overrides.find("deviceChange"))
      throw new Refusal("NotSupported", "The proxy changes no devices in a clone");
    for (const field of overrides.children) {
      if (field.name === "extraConfig") spec.children.push(field);
      else spec.set({ [field.name]: field });
    }
    const clone = await this.create(request.get("folder"), spec, { pool, host: location.find("host") });
    this.keptOf(clone).hasVapp = this.keptOf(source).hasVapp;
    return clone;
  }

  /** Resolves to its name. */
  async powerOn(vm: Node) {
    const { config, devices } = await this.hardwareOf(vm);
    checkMacs(devices.filter(isNic));
    await this.vcsim.task("PowerOnVM_Task", vm);
    this.keptOf(vm).startedWithMb = config.number("hardware.memoryMB");
    return config.get("name").text;
  }

  /** Storage vMotion gives a disk's file a new name, after its VM, and keeps its UUID. */
  async relocate(vm: Node, spec: Node) {
    const { config, devices } = await this.hardwareOf(vm);
    for (const locator of spec.all("disk")) {
      const device = devices.find((each) => each.value("key") === locator.value("diskId")) as Node;
      const from = device.get("backing.fileName").text;
      const datastore = `[${this.datastores.nameOf(locator.get("datastore"))}]`;
      if (from.startsWith(datastore)) continue;
      const name = config.value("name");
      let number = 1;
      while (this.datastores.exists(`${datastore} ${name}/${name}_${number}.vmdk`)) number += 1;
      const fileName = `${datastore} ${name}/${name}_${number}.vmdk`;
      this.datastores.move(from, fileName);
      device.get("backing").set({ fileName });
      await this.vcsim.task("ReconfigVM_Task", vm, { spec: { deviceChange: { operation: "edit", device } } });
    }
    await this.vcsim.task("RelocateVM_Task", vm, {
      spec: spec.copy().set({ disk: undefined, datastore: undefined }),
    });
    if (spec.find("datastore")) this.keptOf(vm).movedTo = this.datastores.nameOf(spec.get("datastore"));
    this.keptOf(vm).changeVersion += 1;
  }

  async customize(vm: Node, spec: Node) {
    // vcsim counts the NICs in `guest.net`, where removed ones linger.
    const { devices } = await this.hardwareOf(vm);
    checkCustomization(spec, devices.filter(isNic));
    const GuestNicInfo = devices.filter(isNic).map(() => ({ connected: true, deviceConfigId: -1 }));
    const extraConfig = { key: "SET.guest.net", value: { $type: "ArrayOfGuestNicInfo", GuestNicInfo } };
    await this.vcsim.task("ReconfigVM_Task", vm, { spec: { extraConfig } });
    await this.vcsim.task("CustomizeVM_Task", vm, { spec });
    this.keptOf(vm).customizations.push(spec);
    this.keptOf(vm).changeVersion += 1;
  }

  async #checkIdentity(folder: Node, spec: Node, self?: Node) {
    const name = spec.get("name").text;
    if (/[/\\]|%(?!25|2f|5c)/i.test(name)) throw new Refusal("InvalidName", `${name} is not escaped`);
    for (const other of await this.vcsim.list("VirtualMachine", ["name", "parent", "config.instanceUuid"])) {
      if (other.ref.text === self?.text) continue;
      if (other.name.text === name && other.parent.text === folder.text) {
        throw new Refusal("DuplicateName", `The name '${name}' already exists.`, { name });
      }
      if (other["config.instanceUuid"].text === spec.value("instanceUuid")) {
        throw new Refusal("InvalidArgument", "", { invalidProperty: "configSpec.instanceUuid" });
      }
    }
  }

  /** The spec as vcsim needs it: with what vSphere would fill in, and without what the proxy keeps. */
  async #prepare(sent: Node, config?: Node) {
    const spec = sent.copy().set({ extraConfig: undefined, annotation: undefined });
    if (sent.all("extraConfig").some((option) => option.value("key") === "tools.deployPkg.fileName")) {
      spec.set({
        extraConfig: { key: "SET.config.tools.pendingCustomization", value: typed("xsd:string", "") },
      });
    }
    for (const group of ["cpuAllocation", "memoryAllocation"])
      spec.find(group)?.set({ expandableReservation: false, shares: { shares: 1000, level: "normal" } });
    // vcsim replaces these whole, where vSphere changes only the fields that are set. For boot options that is not sure.
    for (const group of ["flags"]) {
      const changed = spec.find(group);
      const unchanged = config?.find(group)?.children.filter(({ name }) => !changed?.find(name));
      changed?.children.push(...(unchanged ?? []));
    }
    for (const change of spec.all("deviceChange")) {
      const device = change.get("device");
      if (change.value("operation") === "remove") continue;
      if (isNic(device)) await this.#prepareNic(device);
      if (isDisk(device) && change.value("operation") === "add")
        this.#prepareDisk(device, change.value("fileOperation"));
    }
    return spec;
  }

  async #prepareNic(nic: Node) {
    const network = nic.value("backing.deviceName");
    if (
      network !== undefined &&
      !(await this.vcsim.list("Network", ["name"])).some(({ name }) => name.text === network)
    ) {
      throw new Refusal("InvalidDeviceSpec", `No network ${network}`);
    }
    if (nic.value("addressType")?.toLowerCase() === "manual" || nic.number("key") > 0) return;
    if (nic.find("macAddress") && !this.replacesMacs) return;
    const suffix = (++this.#macCount).toString(16).padStart(4, "0").replace(/../, "$&:");
    nic.set({ addressType: "assigned", macAddress: `00:50:56:8a:${suffix}` });
  }

  #prepareDisk(disk: Node, fileOperation: string | undefined) {
    const backing = disk.get("backing");
    const file = backing.get("fileName").text;
    if (fileOperation !== "create") {
      const { capacityKb, uuid } = this.datastores.descriptorOf(file);
      disk.set({ capacityInKB: capacityKb, capacityInBytes: capacityKb * 1024 });
      backing.set({ uuid });
      return;
    }
    if (!this.datastores.exists(file.includes("/") ? dirname(file) : file)) {
      throw new Refusal("CannotCreateFile", `The folder of ${file} does not exist`);
    }
    if (this.ignoresDiskUuids || !backing.find("uuid")) backing.set({ uuid: randomDiskUuid() });
  }

  async #remember(vm: Node, spec: Node) {
    const kept = this.keptOf(vm);
    kept.changeVersion += 1;
    if (spec.value("vAppConfigRemoved") === "true") kept.hasVapp = false;
    kept.annotation = spec.value("annotation") ?? kept.annotation;
    for (const option of spec.all("extraConfig")) {
      const value = option.find("value");
      if (value?.text && value.type === "xsd:string")
        kept.extraConfig.set(option.get("key").text, value.text);
      else kept.extraConfig.delete(option.get("key").text);
    }
    for (const disk of (await this.hardwareOf(vm)).devices.filter(isDisk)) {
      const descriptor = { capacityKb: disk.number("capacityInKB"), uuid: disk.get("backing.uuid").text };
      const file = disk.get("backing.fileName").text;
      if (this.datastores.exists(file)) this.datastores.describe(file, descriptor);
    }
  }
}

function copyOf(original: Node, copied: Node[], home: string, isLinked: boolean) {
  const device = original.copy().set({ key: -original.number("key"), device: undefined });
  const controllerKey = original.value("controllerKey");
  if (copied.some((other) => other.value("key") === controllerKey))
    device.set({ controllerKey: `-${controllerKey}` });
  if (isNic(device)) device.set({ addressType: undefined, macAddress: undefined });
  if (!isDisk(device)) return { operation: "add", device };
  const parent = isLinked ? original.get("backing") : undefined;
  device.get("backing").set({ fileName: home, datastore: undefined, parent });
  return { operation: "add", fileOperation: "create", device };
}

// Someone else at the same vCenter: sets the scene, interferes, and looks at what is really there.
import { randomDiskUuid } from "./datastores";
import { isDisk, isNic } from "./machines";
import type { Vcenter } from "./vcenter";
import { type Node, node, typed } from "./xml";

const GIB_IN_KB = 1024 * 1024;
const BUSES = { SCSI: "scsi", Logic: "scsi", AHCI: "sata", NVME: "nvme", IDE: "ide" };

export const busOf = (controller: Node) =>
  Object.entries(BUSES).find(([word]) => controller.type?.includes(word))?.[1] +
  controller.get("busNumber").text;

const toOptions = (values: Record<string, string> = {}) =>
  Object.entries(values).map(([key, value]) => ({ key, value: typed("xsd:string", value) }));

export class Admin {
  constructor(private readonly vcenter: Vcenter) {}

  task(method: string, target: Node, args: Record<string, unknown> = {}) {
    return this.vcenter.exclusively(() => this.vcenter.perform(node(method, { _this: target, ...args })));
  }

  async find(type: string, name: string) {
    const found = (await this.vcenter.vcsim.list(type, ["name"])).find((each) => each.name.text === name);
    if (!found) throw new Error(`There is no ${type} named ${name}`);
    return found.ref;
  }

  async vmNames() {
    return (await this.vcenter.vcsim.list("VirtualMachine", ["name"]))
      .map(({ name }) => name.text)
      .toSorted();
  }

  async addNetwork(name: string) {
    const [host] = await this.vcenter.vcsim.list("HostSystem", ["configManager.networkSystem"]);
    const portgrp = { name, vlanId: 0, vswitchName: "vSwitch0", policy: {} };
    await this.vcenter.vcsim.call("AddPortGroup", host["configManager.networkSystem"], { portgrp });
  }

  /** With a 3G system disk on scsi0:0, a NIC, and an empty CD drive on IDE. */
  async addVm(name: string, config: Record<string, unknown> = {}, extraConfig?: Record<string, string>) {
    const disk = { fileName: "[LocalDS_0]", diskMode: "persistent", thinProvisioned: true };
    const devices = [
      { $type: "VirtualLsiLogicController", key: -1, busNumber: 0, sharedBus: "noSharing" },
      {
        $type: "VirtualDisk",
        key: -2,
        backing: { $type: "VirtualDiskFlatVer2BackingInfo", ...disk },
        controllerKey: -1,
        unitNumber: 0,
        capacityInKB: 3 * GIB_IN_KB,
        capacityInBytes: 3 * GIB_IN_KB * 1024,
      },
      {
        $type: "VirtualVmxnet3",
        key: -3,
        backing: { $type: "VirtualEthernetCardNetworkBackingInfo", deviceName: "VM Network" },
        controllerKey: 100,
        unitNumber: 7,
      },
      { $type: "VirtualCdrom", key: -4, controllerKey: 201, unitNumber: 0 },
    ];
    const deviceChange = devices.map((device) => ({
      operation: "add",
      fileOperation: device.$type === "VirtualDisk" ? "create" : undefined,
      device,
    }));
    return (await this.task("CreateVM_Task", await this.find("Folder", "vm"), {
      config: {
        name,
        guestId: "debian10_64Guest",
        files: { vmPathName: "[LocalDS_0]" },
        numCPUs: 1,
        memoryMB: 1024,
        deviceChange,
        extraConfig: toOptions(extraConfig),
        ...config,
      },
      pool: await this.find("ResourcePool", "Resources"),
    })) as Node;
  }

  async addTemplate(name: string, config: Record<string, unknown> = {}, { hasSnapshot = false } = {}) {
    const vm = await this.addVm(name, config);
    if (hasSnapshot) await this.snapshot(name);
    await this.vcenter.vcsim.call("MarkAsTemplate", vm);
  }

  async onVm(name: string, method: string, args?: Record<string, unknown>) {
    return this.task(method, await this.find("VirtualMachine", name), args);
  }

  snapshot(name: string) {
    return this.onVm(name, "CreateSnapshot_Task", { name: "before", memory: false, quiesce: false });
  }

  reconfigure(name: string, spec: Record<string, unknown>) {
    return this.onVm(name, "ReconfigVM_Task", { spec });
  }

  /** Changes fields of the VM's NIC in this unit. */
  async editNic(name: string, unit: number, fields: Record<string, unknown>) {
    const { devices } = await this.vcenter.machines.hardwareOf(await this.find("VirtualMachine", name));
    const device = devices.find((each) => isNic(each) && each.number("unitNumber") === unit)?.set(fields);
    return this.reconfigure(name, { deviceChange: { operation: "edit", device } });
  }

  async addDatastoreCluster(name: string, members: string[]) {
    const { vcsim } = this.vcenter;
    const pod = await vcsim.call("CreateStoragePod", await this.find("Folder", "datastore"), { name });
    const list = await Promise.all(members.map((member) => this.find("Datastore", member)));
    await vcsim.task("MoveIntoFolder_Task", pod, { list });
    return pod;
  }

  setExtraConfig(name: string, values: Record<string, string>) {
    return this.reconfigure(name, { extraConfig: toOptions(values) });
  }

  /** As the CSI driver does: a first-class disk, made outside the VM's folder unless `file` says otherwise. */
  async attachForeignDisk(
    name: string,
    slot: string,
    file = `[LocalDS_0] fcd/${name}-${slot.replace(":", "-")}.vmdk`,
  ) {
    const { datastores } = this.vcenter;
    if (!datastores.exists(file)) {
      datastores.describe(file, { capacityKb: GIB_IN_KB, uuid: randomDiskUuid() });
      datastores.setData(file, "someone else's data");
    }
    const [bus, unitNumber] = slot.split(":");
    const controller = (await this.vm(name)).controllers[bus];
    const device = {
      $type: "VirtualDisk",
      key: -1,
      backing: { $type: "VirtualDiskFlatVer2BackingInfo", fileName: file, diskMode: "persistent" },
      controllerKey: controller.key,
      unitNumber,
      vDiskId: file.includes("fcd/") ? { id: randomDiskUuid() } : undefined,
    };
    await this.reconfigure(name, { deviceChange: { operation: "add", device } });
    return file;
  }

  async #pathOf(entity: Node | undefined, top: string): Promise<string[]> {
    if (!entity) return [];
    const { name, parent } = await this.vcenter.vcsim.read(entity, ["name", "parent"]);
    return name.text === top ? [] : [...(await this.#pathOf(parent, top)), name.text];
  }

  async vm(name: string) {
    const { machines, vcsim } = this.vcenter;
    const ref = await this.find("VirtualMachine", name);
    const { config, devices, isOn } = await this.vcenter.exclusively(() => machines.hardwareOf(ref));
    const place = await vcsim.read(ref, ["parent", "resourcePool", "runtime.host"]);
    const { annotation, extraConfig, customizations } = machines.keptOf(ref);
    const slotOf = (device: Node) => {
      if (isNic(device)) return `ethernet${device.number("unitNumber") - 7}`;
      const controller = devices.find((each) => each.value("key") === device.value("controllerKey"));
      return `${busOf(controller as Node)}:${device.value("unitNumber")}`;
    };
    const bySlot = <View>(test: (device: Node) => boolean, view: (device: Node) => View) =>
      Object.fromEntries(devices.filter(test).map((device) => [slotOf(device), view(device)]));
    const controllers = devices.filter((device) =>
      /(SCSI|Logic|SAS|AHCI|NVME|IDE)Controller$/.test(device.type ?? ""),
    );
    const bootDevice = (entry: Node) =>
      devices.find((each) => each.value("key") === entry.value("deviceKey"));

    return {
      ref,
      config,
      isOn,
      annotation,
      customizations,
      cores: config.number("hardware.numCPU"),
      memoryMb: config.number("hardware.memoryMB"),
      extraConfig: Object.fromEntries(extraConfig),
      folder: (await this.#pathOf(place.parent, "vm")).join("/"),
      pool: (await this.#pathOf(place.resourcePool, "Resources")).join("/"),
      host: (await vcsim.read(place["runtime.host"], ["name"])).name.text,
      bootOrder: (config.find("bootOptions")?.all("bootOrder") ?? [])
        .filter((entry) => entry.type !== "VirtualMachineBootOptionsBootableDevice")
        .map((entry) => (entry.find("deviceKey") ? slotOf(bootDevice(entry) as Node) : "cdrom")),
      controllers: Object.fromEntries(
        controllers.map((each) => [busOf(each), { type: each.type, key: each.value("key") }]),
      ),
      disks: bySlot(isDisk, (disk) => ({
        key: disk.get("key").text,
        file: disk.get("backing.fileName").text,
        gib: disk.number("capacityInKB") / GIB_IN_KB,
        uuid: disk.value("backing.uuid"),
        isThin: disk.value("backing.thinProvisioned") === "true",
        isEagerZeroed: disk.value("backing.eagerlyScrub") === "true",
        mode: disk.value("backing.diskMode"),
        parent: disk.value("backing.parent.fileName"),
      })),
      nics: bySlot(isNic, (nic) => ({
        type: nic.type,
        mac: nic.get("macAddress").text,
        addressType: nic.value("addressType"),
        network: nic.value("backing.deviceName"),
        portgroup: nic.value("backing.port.portgroupKey"),
        startsConnected: nic.value("connectable.startConnected") === "true",
      })),
      cdroms: bySlot(
        (device) => device.type === "VirtualCdrom",
        (cdrom) => cdrom.value("backing.fileName"),
      ),
    };
  }
}

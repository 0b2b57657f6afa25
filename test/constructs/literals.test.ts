import { Token } from "cdktf";
import { Vm, type VmProps } from "slotwise";
import { expect, test } from "vitest";
import { formatLock, parseLock } from "../../lib/slots/lock-format";
import { debian } from "../day-two/support";
import type { Lab } from "../support/lab";
import { simulatorLab } from "../support/proxmox-bed";

/** What a stack reads from this VM, with a lock that has been through its file. A token is undefined. */
function read(lab: Lab, key: string, props: VmProps, reader: (vm: Vm) => string) {
  const locked = lab.lock.read("lab-pve");
  lab.lock.write("lab-pve", parseLock(formatLock(new Map([["lab-pve", locked]])), "lock").get("lab-pve"));
  let value: string;
  lab.specOf((pve) => (value = reader(new Vm(pve, key, props))));
  return Token.isUnresolved(value) ? undefined : value;
}

const name = (vm: Vm) => vm.name;
const pathOf = (disk: string) => (vm: Vm) => vm.disk(disk).devicePath;
const DATA = { name: "data", slot: "scsi1", size: "2G" };

test("once `adopt` is dropped, only what slotwise has made is literal", async () => {
  const lab = await simulatorLab();
  await lab.bed.api.write("POST", "/nodes/pve1/qemu", { vmid: 300, name: "legacy", scsi1: "local-lvm:2" });
  const props = { vmid: 300, disks: [DATA, { name: "logs", slot: "scsi2", size: "1G" }] };
  await lab.apply({ db: { ...props, adopt: true } });
  expect([read(lab, "db", props, name), read(lab, "db", props, pathOf("data"))]).toEqual([
    undefined,
    undefined,
  ]);

  await lab.apply({ db: props });
  expect([read(lab, "db", props, name), read(lab, "db", props, pathOf("data"))]).toEqual([
    undefined,
    undefined,
  ]);
  expect(read(lab, "db", props, pathOf("logs"))).toBe(
    (await lab.vm({ db: props }, "db")).disks.logs.devicePath,
  );
});

test("a name that outlives `formerly` or `name` is a token", async () => {
  const lab = await simulatorLab();
  await lab.apply({ old: {}, web: { name: "www" }, mail: {} });
  await lab.apply({ db: { formerly: "old" }, web: { name: "www" }, mail: {} });
  expect(["db", "web", "mail"].map((key) => read(lab, key, {}, name))).toEqual([
    undefined,
    undefined,
    "mail",
  ]);
});

test("the path of a disk that a pin takes over on an existing VM is a token, before and after", async () => {
  const lab = await simulatorLab();
  await lab.bed.edit("9000", { scsi1: "local-lvm:2" });
  await lab.apply({ db: debian() });
  const props = debian({ disks: [DATA, { name: "logs", slot: "scsi2", size: "1G" }] });
  expect(read(lab, "db", props, pathOf("data"))).toBeUndefined();
  expect(read(lab, "db", props, pathOf("logs"))).toContain("wwn-0x50");
  await lab.apply({ db: props });
  expect(read(lab, "db", props, pathOf("data"))).toBeUndefined();
});

test("the path of a disk that is bound by hand is a token", async () => {
  const lab = await simulatorLab();
  await lab.apply({ db: {} });
  const props = { disks: [{ ...DATA, bindTo: "local-lvm:vm-100-disk-0" }] };
  expect(read(lab, "db", props, pathOf("data"))).toBeUndefined();
});

test("a lock of version 1 keeps the literal of a new pin on a clone, and learns of a name once no prop tells", async () => {
  const lab = await simulatorLab();
  await lab.apply({ db: debian({ name: "other" }) });
  const locked = lab.lock.read("lab-pve");
  lab.lock.write("lab-pve", { ...locked, resources: new Map([["db", { id: "100", devices: [] }]]) });
  expect(read(lab, "db", debian({ disks: [DATA] }), pathOf("data"))).toContain("/dev/disk/by-id/");
  await lab.apply({ db: debian() });
  expect(read(lab, "db", debian(), name)).toBeUndefined();
});

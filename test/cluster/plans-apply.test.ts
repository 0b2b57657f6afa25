import fc from "fast-check";
import { expect, test } from "vitest";
import { isSlotwiseError } from "../../lib/spec/diagnostic";
import { NODES } from "../day-two/support";
import { leakedVolumes, managedVms } from "../faults/audit";
import { Lab, textOf } from "../support/lab";
import { startSimulatorBed } from "../support/proxmox-bed";
import { STORAGES } from "./support";

/* Stacks are drawn with many mistakes in them. Whichever gets past its plan must apply, and its VM must start. */

const one = (...values) => fc.constantFrom(...values);
/** Each field is stated one time in `rarity`. */
const some = (fields, rarity = 5) =>
  fc
    .record(
      Object.fromEntries(
        Object.entries(fields).map(([key, value]) => [
          key,
          fc.oneof({ weight: rarity - 1, arbitrary: one(undefined) }, value),
        ]),
      ),
    )
    .map((drawn) => Object.fromEntries(Object.entries(drawn).filter(([, value]) => value !== undefined)));
const named = (entry, ...names) =>
  fc
    .subarray(names)
    .chain((chosen) => fc.tuple(...chosen.map((name) => entry.map((props) => ({ name, ...props })))));

const storage = one(...Object.keys(STORAGES), "local-lvm", "only-here", "sleepy");
const volume = some(
  { format: one("raw", "qcow2"), aio: one("native", "io_uring", "threads"), cache: one("writeback", "none") },
  8,
);
const disk = fc.tuple(storage, volume).map(([where, more]) => ({ size: "1G", storage: where, ...more }));
const nic = some(
  {
    network: one("vmbr0", "vmbr1", "jumbo"),
    vlan: one(5),
    trunks: one([10]),
    mtu: one(1, 500, 1400, 9000),
    model: one("e1000"),
    ipv4: one("dhcp"),
  },
  7,
);

const vm = fc
  .tuple(
    some(
      {
        node: one(...NODES),
        disks: named(disk, "a", "b"),
        nics: named(nic, "lan", "san"),
        power: one("stopped", "running"),
      },
      2,
    ),
    some(
      {
        cores: one(1, 2, 200),
        memory: one("512M", "1G", "1280M", "4G"),
        firmware: one("bios", "uefi"),
        tpm: one(true),
        cdroms: named(some({ iso: one("local:iso/win11.iso", "local:iso/gone.iso") }, 2), "cd"),
        cloudInit: one({ user: "ops" }, { userData: "#cloud-config\n" }),
      },
      7,
    ),
    some(
      {
        cpuType: one("host", "kvm32", "EPYC", "hots"),
        sockets: one(2),
        machine: one("q35", "i440fx", "pc-q35-9.0", "pc-q35-77.0"),
        osType: one("l26", "win11", "other"),
        numa: one(true, false),
        hotplug: one(["disk", "network"], ["memory", "disk"], ["cpu", "usb"], false),
        pci: one([{ mapping: "gpu" }], [{ mapping: "gpu", pcie: true }]),
        usb: one([{ mapping: "zigbee" }], [{ mapping: "zigbee", slot: "usb6" }]),
        pool: one("team", "lab/team"),
        ha: one(true, false),
        extra: some({ vcpus: one(1, 3), kvm: one(0), numa0: one("cpus=0,memory=1024") }, 2),
      },
      9,
    ),
  )
  .map(([placement, settings, proxmox]) => ({ ...placement, ...settings, proxmox, restart: "auto" }));

const source = fc.oneof(
  one({}),
  fc
    .tuple(
      one("debian-12", "on-files", "on-zfs"),
      some({ bootDisk: storage.map((where) => ({ storage: where })), clone: one("linked") }, 3),
    )
    .map(([template, more]) => ({ template, ...more })),
);

async function withLab(work) {
  const bridges = [
    "vmbr0",
    { name: "vmbr1", vlanAware: true },
    { name: "jumbo", mtu: 9000, nodes: ["pve1", "pve2"] },
  ];
  const bed = await startSimulatorBed({ world: { bridges }, haRoundMs: 1 });
  const storages = {
    ...STORAGES,
    "only-here": { type: "dir", nodes: ["pve1"] },
    sleepy: { type: "lvmthin", inactiveOn: ["pve2"] },
  };
  for (const [id, each] of Object.entries(storages)) bed.controls.setStorage(id, each);
  bed.controls.addVm("pve1", 9001, {
    name: "on-files",
    template: 1,
    scsi0: "only-here:1,format=qcow2",
    ide2: "only-here:cloudinit",
  });
  bed.controls.addVm("pve2", 9002, { name: "on-zfs", template: 1, scsi0: "zfs:1" });
  try {
    await work(new Lab(bed), bed.controls);
  } finally {
    await bed.close();
  }
}

async function passesPlan(lab, stack) {
  try {
    return textOf(await lab.plan(stack)) === "";
  } catch (cause) {
    if (isSlotwiseError(cause)) return false;
    throw cause;
  }
}

const RUNS = Number(process.env.SLOTWISE_STACKS ?? 150);

test("a plan that passes also applies, and its VM starts", { timeout: 3_600_000 }, async () => {
  const seen = { applied: 0, refused: 0 };
  const property = fc.asyncProperty(source, fc.array(vm, { minLength: 3, maxLength: 3 }), (from, versions) =>
    withLab(async (lab, controls) => {
      for (const props of versions) {
        const stack = { db: { ...from, ...props } };
        const passes = await passesPlan(lab, stack);
        seen[passes ? "applied" : "refused"]++;
        if (!passes) continue;
        await lab.apply(stack);
        expect(controls.isRunning(managedVms(controls)[0].vmid)).toBe(props.power !== "stopped");
        expect(leakedVolumes(controls)).toEqual([]);
      }
    }),
  );
  await fc.assert(property, { numRuns: RUNS, seed: Number(process.env.SLOTWISE_SEED ?? 1) });
  expect(Math.min(seen.applied, seen.refused)).toBeGreaterThan(RUNS / 2);
});

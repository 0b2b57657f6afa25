import { Secret, Vm } from "slotwise";
import { describe, expect, test } from "vitest";
import { OPTIONS } from "../../lib/proxmox/vm/props/devices";
import { SETTINGS } from "../../lib/proxmox/vm/props/settings";
import { valueAt } from "../../lib/spec/declaration";
import { lab as project, messagesOf, SSH_KEY } from "../constructs/support";
import { applyVm } from "../day-two/support";
import { SourceLab } from "../import/support";
import { Lab } from "../support/lab";
import { simulatorBed, simulatorLab } from "../support/proxmox-bed";

/** A value for each row that is no flag, other than the one that a VM has anyway. */
const SAMPLES = {
  name: "other",
  cores: 3,
  memory: "3G",
  balloon: "1G",
  agent: false,
  startOnBoot: true,
  bootOrder: ["lan", "data"],
  tags: ["web"],
  description: "text",
  firmware: "uefi",
  tpm: true,
  "cloudInit.user": "ops",
  "cloudInit.sshKeys": [SSH_KEY],
  "cloudInit.password": Secret.fromEnv("PASSWORD"),
  "dns.servers": ["192.0.2.53"],
  "dns.search": ["example.com"],
  "proxmox.cpuType": "host",
  "proxmox.cpuFlags": ["+aes", "-pcid"],
  "proxmox.sockets": 2,
  "proxmox.machine": "q35",
  "proxmox.osType": "l26",
  "proxmox.scsiController": "pvscsi",
  "proxmox.serialPort": true,
  "proxmox.vga": "virtio",
  "proxmox.hotplug": ["disk", "cpu"],
  "proxmox.isTemplate": true,
  "proxmox.pool": "team",
  "proxmox.startup.order": 2,
  "proxmox.startup.upSeconds": 30,
  "proxmox.startup.downSeconds": 40,
  "proxmox.ha": true,
  "proxmox.ha.group": "all",
  "proxmox.ha.maxRestart": 3,
  "proxmox.ha.maxRelocate": 4,
  "disk.discard": true,
  "disk.cache": "writeback",
  "disk.aio": "threads",
  "nic.network": "vmbr1",
  "nic.vlan": 20,
  "nic.model": "e1000",
  "nic.mac": "02:00:00:00:00:01",
  "nic.mtu": 1400,
  "nic.ipv4": "192.0.2.9/24",
  "nic.gateway4": "192.0.2.1",
  "nic.ipv6": "2001:db8::9/64",
  "nic.gateway6": "2001:db8::1",
  "nic.queues": 2,
  "nic.rate": 12.5,
  "nic.trunks": [10, "20-29"],
  "cdrom.iso": "local:iso/debian.iso",
  "pci.mapping": "gpu",
  "pci.host": "0000:01:00",
  "pci.mdev": "nvidia-1",
  "usb.mapping": "key",
  "usb.host": "1-2",
};

/** Trunks need such a bridge. */
const AWARE = { bridges: [{ name: "vmbr0", vlanAware: true }, "vmbr1"] };

const DEVICES = {
  disk: [["disks", 0], { name: "data", size: "1G" }],
  nic: [["nics", 0], { name: "lan", ipv4: "192.0.2.8/24", ipv6: "2001:db8::8/64" }],
  cdrom: [["cdroms", 0], { name: "cd" }],
  pci: [["proxmox", "pci", 0], { name: "card", host: "0000:02:00" }],
  usb: [["proxmox", "usb", 0], { name: "stick", host: "1-1" }],
};

function withValue(target, [step, ...below], value) {
  if (step === undefined) return value;
  return Object.assign(typeof step === "number" ? [] : {}, target, {
    [step]: withValue(target?.[step], below, value),
  });
}

const ROWS = [
  ...SETTINGS.entries.map((entry) => ({ ...entry, name: entry.prop })),
  ...Object.entries(OPTIONS).flatMap(([kind, { entries }]) =>
    entries.map((entry) => ({
      ...entry,
      kind,
      name: `${kind}.${entry.prop}`,
      path: [...DEVICES[kind][0], ...entry.path],
    })),
  ),
].filter(({ row }) => row.key !== undefined);

/** What a row needs beside it. */
function surroundings({ kind, name }) {
  const machine = name === "pci.pcie" ? { machine: "q35" } : {};
  const vm = {
    power: "stopped",
    cloudInit: {},
    disks: [DEVICES.disk[1]],
    nics: [DEVICES.nic[1]],
    proxmox: machine,
  };
  if (name === "secureBoot") return { ...vm, firmware: "uefi" };
  if (name.startsWith("proxmox.ha.")) return { ...vm, proxmox: { ha: {} } };
  return kind ? withValue(vm, ...DEVICES[kind]) : vm;
}

/** These are never removed by being dropped, for a reason that is no column. */
const STAYS = ["secureBoot", "nic.ipv4", "nic.ipv6", "cdrom.iso", "pci.host", "usb.host"];

test.for(ROWS)("$name is applied, plans empty, is imported back, and is dropped", async (entry) => {
  const { row, name, kind, path } = entry;
  const sample = SAMPLES[name] ?? { 0: true, 1: false }[row.implied];
  expect(sample, `${name} needs a sample`).toBeDefined();
  const world = {
    ...AWARE,
    pciMappings: ["gpu"],
    usbMappings: ["key"],
    haGroups: ["all"],
    files: [{ volid: SAMPLES["cdrom.iso"], size: 2048 }],
  };
  const bed = await simulatorBed({ world, version: name === "proxmox.ha.group" ? 8 : undefined });
  const lab = new Lab(bed, undefined, {}, { ...bed.rootLogin, PASSWORD: "hunter2" });
  const without = surroundings(entry);
  const bare =
    entry.prop === "mapping" ? withValue(without, [...path.slice(0, -1), "host"], undefined) : without;
  const stated = withValue(bare, path, sample);
  const held = async (props) => {
    const { live, ...output } = await lab.vm({ db: props }, "db");
    const slot =
      kind &&
      [...live.record.disks, ...live.record.devices].find((each) => each.name === DEVICES[kind][1].name).slot;
    const values = kind
      ? [...live.disks, ...live.devices].find((each) => each.slot === slot).options
      : live.settings;
    return { id: output.id, value: values[name === "tags" ? "tags.web" : row.key] };
  };

  // Secure Boot keys are enrolled only as the EFI disk is made.
  const before = name === "secureBoot" ? {} : await lab.apply({ db: without }).then(() => held(without));
  await lab.apply({ db: stated });
  const { id, value } = await held(stated);
  expect(value).not.toBe(before.value);

  const importer = new SourceLab(bed, undefined, {}, bed.rootLogin);
  const imported = importer.specOf((await importer.import(id)).stdout).resources[0];
  const inSpec =
    kind === "disk"
      ? [...path.slice(0, 2), "options", ...path.slice(2)]
      : [name === "memory" ? "memoryBytes" : path[0], ...path.slice(1)];
  const [ours, theirs] = [lab.specOf({ db: stated }).resources[0], imported].map((spec) =>
    valueAt(spec, inSpec),
  );
  // Import names devices itself, never reads a secret, and leaves what a VM has anyway unstated.
  if (name === "bootOrder") expect(theirs).toHaveLength(2);
  else expect(theirs).toEqual(["cloudInit.password", "agent"].includes(name) ? undefined : ours);

  await lab.apply({ db: without });
  const after = (await held(without)).value;
  if (row.isKept) expect(after).toBe(value);
  else if (!STAYS.includes(name)) expect(after).toBeUndefined();
});

describe("the props that `extra` used to state", () => {
  const byExtra = {
    proxmox: {
      extra: {
        vga: "qxl,memory=32",
        numa: 1,
        hotplug: "usb,disk",
        tablet: 0,
        cpu: "host,flags=-pcid;+aes",
        agent: "1,fstrim_cloned_disks=1",
      },
    },
    nics: [{ name: "lan", extra: { queues: 2, rate: 10, trunks: "20-29;10" } }],
  };
  const byProps = {
    proxmox: {
      vga: "qxl",
      numa: true,
      hotplug: "disk,usb",
      tablet: false,
      cpuType: "host",
      cpuFlags: ["+aes", "-pcid"],
      agentTrim: true,
      extra: { vga: "memory=32" },
    },
    nics: [{ name: "lan", queues: 2, rate: 10, trunks: [10, "20-29"] }],
  };

  test("still work there, and moving them to their props is no change", async () => {
    const lab = await simulatorLab({ world: AWARE });
    expect((await applyVm(lab, byExtra)).config).toMatchObject({
      vga: "qxl,memory=32",
      numa: "1",
      tablet: "0",
    });
    expect((await lab.plan({ db: byProps })).resources[0].steps).toEqual([]);
  });

  test("reach a running VM, or wait for a restart, as the plan says", async () => {
    const lab = await simulatorLab({ world: AWARE });
    const { id } = await applyVm(lab, { template: "debian-12", nics: [{ name: "lan" }] });
    const { plan } = await applyVm(lab, {
      template: "debian-12",
      ...byProps,
      proxmox: { ...byProps.proxmox, extra: {} },
    });
    const staged = plan.resources[0].steps
      .filter(({ effect }) => effect === "staged")
      .map(({ key, slot }) => slot ?? key.split(".")[0]);
    expect(new Set(staged)).toEqual(new Set(Object.keys(lab.bed.controls.pending(id))));
    expect(staged).toContain("vga");
  });

  test("the agent's trim turns the agent on", async () => {
    const lab = await simulatorLab({ world: AWARE });
    const { id } = await applyVm(lab, { power: "stopped" });
    await lab.bed.edit(String(id), { delete: "agent" });
    expect((await applyVm(lab, { power: "stopped", proxmox: { agentTrim: true } })).config.agent).toBe(
      "1,fstrim_cloned_disks=1",
    );
  });

  test("the agent's trim waits for a restart where the VM has no `agent` yet", async () => {
    const lab = await simulatorLab({ world: AWARE });
    const { id } = await applyVm(lab, {});
    await lab.bed.api.write("POST", `/nodes/pve1/qemu/${id}/status/stop`);
    await lab.bed.edit(String(id), { delete: "agent" });
    await lab.bed.api.write("POST", `/nodes/pve1/qemu/${id}/status/start`);
    const { steps } = (await lab.plan({ db: { proxmox: { agentTrim: true } } })).resources[0];
    expect(steps.find(({ type }) => type === "set").effect).toBe("staged");
  });

  test("CPU flags need no `cpuType` beside them", async () => {
    const lab = await simulatorLab({ world: AWARE });
    const { id } = await applyVm(lab, { power: "stopped" });
    await lab.bed.edit(String(id), { delete: "cpu" });
    const { config } = await applyVm(lab, { power: "stopped", proxmox: { cpuFlags: ["+aes"] } });
    expect(config.cpu).toBe("kvm64,flags=+aes");
  });

  test.each([
    ["qxl", "1"],
    ["serial0", "1"],
    ["std", undefined],
  ])("an adopted VM with the display %s gets a tablet if it has none by default", async (vga, tablet) => {
    const lab = await simulatorLab();
    lab.bed.controls.addVm("pve1", 500, { name: "db", vga });
    const { config } = await applyVm(lab, { adopt: true, vmid: 500, proxmox: { tablet: true } });
    expect(config.tablet).toBe(tablet);
  });

  test("trunks need SDN.Use on their VLANs, and not on the whole bridge", async () => {
    const bed = await simulatorBed({ world: { bridges: [{ name: "vmbr0", vlanAware: true }] } });
    const everything = Object.keys((await bed.get("/access/permissions", { path: "/" }))["/"]);
    const vlans = [5, 10, 20, 21].map((vlan) => [`/sdn/zones/localnetwork/vmbr0/${vlan}`, ["SDN.Use"]]);
    const acl = { "/": everything.filter((each) => each !== "SDN.Use"), ...Object.fromEntries(vlans) };
    const lab = new Lab(bed, undefined, {}, { PROXMOX_VE_API_TOKEN: bed.controls.addToken("vlans", acl) });
    const problemsOf = async (nic) =>
      (await lab.plan({ db: { nics: [{ name: "lan", ...nic }] } })).diagnostics.map(({ summary }) => summary);
    expect(await problemsOf({ trunks: [10, "20-21"] })).toEqual([]);
    expect(await problemsOf({ vlan: 5, trunks: ["20-22"] })).toEqual([
      "This login lacks SDN.Use on /sdn/zones/localnetwork/vmbr0/22.",
    ]);
  });

  test.each([
    [{ proxmox: { cpuFlags: ["+avx2"] } }, '"+avx2" is not a CPU flag with its sign that a VM may set'],
    [
      { proxmox: { numa: true, extra: { numa: 0 } } },
      "proxmox.extra.numa: numa is stated both here and by `proxmox.numa`",
    ],
    [{ proxmox: { cpuFlags: ["aes"] } }, 'proxmox.cpuFlags: "aes" is not a CPU flag with its sign'],
    [{ proxmox: { cpuFlags: ["+aes,hidden=1"] } }, '"hidden=1" is not a CPU flag'],
    [{ proxmox: { cpuFlags: ["+aes", "-aes"] } }, "aes is turned both on and off"],
    [{ proxmox: { hotplug: ["disks"] } }, 'proxmox.hotplug: "disks" is not "disk"'],
    [{ proxmox: { vga: "std,memory=32" } }, "extra: { vga }"],
    [{ nics: [{ name: "lan", queues: 65 }] }, "nics[lan].queues: 65 is not a whole number from 0 to 64"],
    [{ nics: [{ name: "lan", rate: -1 }] }, "nics[lan].rate: -1 is not a number of megabytes a second"],
    [{ nics: [{ name: "lan", trunks: [0] }] }, "nics[lan].trunks: 0 is not a VLAN"],
    [{ nics: [{ name: "lan", trunks: ["30-20"] }] }, '"30-20" is not a VLAN'],
  ])("%j is refused", (props, words) => {
    expect(messagesOf(new Vm(project().pve, "db", props))).toEqual([expect.stringContaining(words)]);
  });
});

test.each([{ agent: false }, {}])("a restart does not wait for an agent that %j turns off", async (props) => {
  const lab = await simulatorLab();
  await applyVm(lab, { template: "debian-12", agent: true });
  expect((await applyVm(lab, { template: "debian-12", restart: "auto", ...props })).config.agent ?? "0").toBe(
    "0",
  );
});

test("a NIC that repeats a trunk is imported", async () => {
  const bed = await simulatorBed();
  bed.controls.addVm("pve1", 200, { net0: "virtio=BC:24:11:00:00:01,bridge=vmbr0,trunks=5;5" });
  expect((await new SourceLab(bed).import("200")).stdout).toContain("BC:24:11:00:00:01");
});

test("a device keeps the fields of its record that we do not know, through a new MAC and a new name", async () => {
  const lab = await simulatorLab();
  const { id, config } = await applyVm(lab, { power: "stopped", nics: [{ name: "lan" }] });
  const description = config.description.replace(/(\["nic",[^\]]*)\]/, '$1,{"later":1}]');
  await lab.bed.edit(String(id), { description });
  const nics = [{ name: "wan", formerly: "lan", mac: "02:00:00:00:00:09" }];
  expect((await applyVm(lab, { power: "stopped", nics })).config.description).toMatch(/"wan".*\{"later":1\}/);
});

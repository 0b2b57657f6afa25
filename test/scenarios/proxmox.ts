import { Secret } from "slotwise";
import { expect } from "vitest";
import { GiB } from "../../lib/spec/size";
import { SSH_KEY } from "../constructs/support";
import { type Lab, textOf } from "../support/lab";
import type { ProxmoxBed } from "../support/proxmox-bed";
import { clone, disks, type Scenario } from "./neutral";

/* What must hold on Proxmox, shown through its API alone. The simulator and a real cluster both run this table. */

type ProxmoxLab = Lab<ProxmoxBed>;

const blank = (props = {}) => ({ power: "stopped", memory: "128M", ...props });

/** Applies one VM, and returns its id and config. */
async function applied(lab: ProxmoxLab, props, options?) {
  const outcome = await lab.apply({ db: props }, options);
  const { id } = outcome.next.resources[0];
  return { ...outcome, id, config: await lab.bed.config(id) };
}

export const proxmoxScenarios: Record<string, Scenario<ProxmoxLab>> = {
  async "a blank VM gets its defaults once, and they are not managed"(lab) {
    const { id, config } = await applied(lab, { power: "stopped" });
    expect(config).toMatchObject({
      name: "db",
      cores: "2",
      memory: "2048",
      cpu: "x86-64-v2-AES",
      scsihw: "virtio-scsi-single",
      agent: "1",
    });
    expect(config.net0).toMatch(new RegExp(`^virtio=.*,bridge=${lab.bed.networks[0]}$`));
    await lab.bed.edit(id, { cores: 1, agent: 0 });
    expect(await lab.changes({ db: { power: "stopped" } })).toEqual([]);

    const later = await applied(lab, { power: "stopped", nics: [{ name: "lan" }] });
    expect(later.config.net0).toBe(config.net0);
  },

  async "disks sit on all four buses, each with its id as serial"(lab) {
    const props = blank({
      bootDisk: { size: "1G" },
      disks: ["scsi", "virtio", "sata", "ide"].map((bus) => ({ name: bus, bus, size: "100M" })),
    });
    const { config } = await applied(lab, props);
    const { disks: made } = await lab.vm({ db: props }, "db");
    expect(
      Object.values(made)
        .map(({ slot }) => slot)
        .toSorted((a, b) => a.localeCompare(b)),
    ).toEqual(["ide0", "sata0", "scsi0", "scsi1", "virtio0"]);
    expect(config.boot).toBe("order=scsi0;net0");
    for (const { slot, devicePath } of Object.values(made)) {
      const [, serial] = /serial=([0-9a-f]{14})/.exec(config[slot]);
      expect(devicePath).toBe(
        slot === "virtio0" ? `/dev/disk/by-id/virtio-${serial}` : `/dev/disk/by-id/wwn-0x50${serial}`,
      );
      expect(config[slot].includes(`wwn=0x50${serial}`)).toBe(slot !== "virtio0");
    }
  },

  async "a full bus fits with its record, and trades one disk for another"(lab) {
    const stack = (...names) =>
      blank({
        disks: [{ name: "data", count: 30, size: "8M" }, ...names.map((name) => ({ name, size: "8M" }))],
        nics: Array.from({ length: 8 }, (_, n) => ({ name: `nic-${n}` })),
      });
    const { config } = await applied(lab, stack("last"));
    expect(config.description.length).toBeLessThan(3200);
    expect(() => lab.specOf({ db: stack("last", "extra") })).toThrow("the scsi bus has 31 slots");
    const traded = await applied(lab, stack("other"));
    expect(traded.config.unused0).toBe(config.scsi30.split(",")[0]);
    expect(traded.config.scsi30).not.toContain(traded.config.unused0);
  },

  async "32 NICs, pinned and not, keep slot, MAC and address through any edit"(lab) {
    const nic = (n) => ({
      name: `n${n}`,
      ipv4: `192.0.2.${n + 1}/24`,
      slot: n % 5 === 0 ? `net${31 - n}` : undefined,
    });
    const all = Array.from({ length: 32 }, (_, n) => nic(n));
    const networking = (config) =>
      Object.fromEntries(Object.entries(config).filter(([key]) => /^(?:net|ipconfig)\d/.test(key)));
    const before = networking((await applied(lab, blank({ nics: all }))).config);
    expect(Object.keys(before)).toHaveLength(64);
    expect(before.ipconfig31).toBe("ip=192.0.2.1/24");

    const { net0: _net, ipconfig0: _ipconfig, ...rest } = before;
    expect(
      networking(
        (await applied(lab, blank({ nics: all.filter(({ name }) => name !== "n1").toReversed() }))).config,
      ),
    ).toEqual(rest);
    expect(networking((await applied(lab, blank({ nics: all }))).config)).toEqual(before);
    expect(() => lab.specOf({ db: blank({ nics: [...all, { name: "extra" }] }) })).toThrow("32 slots");
  },

  async "a NIC whose pin changes takes its MAC, address and others' options along"(lab) {
    const stack = (slot?) =>
      blank({ nics: [{ name: "lan", ipv4: "192.0.2.10/24", gateway4: "192.0.2.1", slot }] });
    const { id, config } = await applied(lab, stack());
    await lab.bed.edit(id, { net0: `${config.net0},queues=2` });
    const moved = (await applied(lab, stack("net7"))).config;
    expect([moved.net0, moved.ipconfig0]).toEqual([undefined, undefined]);
    expect(moved.net7).toBe(`${config.net0},queues=2`);
    expect(moved.ipconfig7.split(",").toSorted()).toEqual(["gw=192.0.2.1", "ip=192.0.2.10/24"]);
  },

  async "balloon: false is written at creation and on update"(lab) {
    expect((await applied(lab, blank({ balloon: false }))).config.balloon).toBe("0");
    expect((await applied(lab, blank({ memory: "1G", balloon: "512M" }))).config.balloon).toBe("512");
    expect((await applied(lab, blank({ balloon: true }))).config.balloon).toBeUndefined();
    expect((await applied(lab, blank({ balloon: false }))).config.balloon).toBe("0");
    expect((await applied(lab, blank())).config.balloon).toBeUndefined();
  },

  async "on a running VM, balloon: false waits for a restart and is not planned again"(lab) {
    await applied(lab, clone(lab, { power: "running" }));
    const { id, plan, next, result, config } = await applied(
      lab,
      clone(lab, { power: "running", balloon: false }),
    );
    expect(plan.resources[0].steps).toContainEqual(
      expect.objectContaining({ key: "balloon", after: "0", effect: "staged" }),
    );
    expect([result.resources[0].waiting, next.resources[0].waiting]).toEqual([
      ["balloon: unset → 0"],
      ["balloon: unset → 0"],
    ]);
    expect([config.balloon, (await lab.bed.config(id, false)).balloon]).toEqual([undefined, "0"]);
    expect((await applied(lab, clone(lab, { power: "running" }))).next.resources[0].waiting).toEqual([]);
  },

  async "a clone keeps what is not stated, and its boot disk has its size after one apply"(lab) {
    const { config, plan } = await applied(lab, {
      template: lab.bed.template,
      power: "stopped",
      bootDisk: { size: "6G" },
    });
    const template = await lab.bed.config(plan.resources[0].steps[0].template.id);
    for (const key of ["cores", "memory", "cpu", "machine", "bios", "scsihw", "agent", "boot"])
      expect(config[key]).toBe(template[key]);
    expect((await lab.vm({ db: clone(lab) }, "db")).disks.boot.sizeBytes).toBe(6 * GiB);
    expect(await lab.refusal({ small: clone(lab, { bootDisk: { size: "1M" } }), db: clone(lab) })).toContain(
      "shrinking",
    );
  },

  async "cloud-init brings its drive, rotates a key in place, and leaves with it"(lab) {
    lab.env.DB_PASSWORD = "hunter2, =really";
    const stack = (key, version?) =>
      blank({
        cloudInit: { user: "ops", sshKeys: [key], password: Secret.fromEnv("DB_PASSWORD", { version }) },
        dns: { servers: ["192.0.2.53"] },
      });
    const { config } = await applied(lab, stack(SSH_KEY));
    expect(config).toMatchObject({
      ciuser: "ops",
      cipassword: "**********",
      nameserver: "192.0.2.53",
      ide2: expect.stringContaining("cloudinit"),
    });

    const rotated = await applied(lab, stack(`${SSH_KEY}+new, 100%`));
    expect(rotated.changes).toEqual([expect.stringMatching(/^sshkeys: /)]);
    expect(textOf(rotated.plan, "note")).toContain("SSH host keys");
    expect(decodeURIComponent(rotated.config.sshkeys)).toBe(`${SSH_KEY}+new, 100%`);
    expect((await applied(lab, stack(`${SSH_KEY}+new, 100%`, "2"))).changes).toEqual([
      "cipassword: (secret) → (secret, version 2)",
    ]);

    const left = (await applied(lab, blank())).config;
    expect(Object.keys(left).filter((key) => /^(?:ci|ssh|nameserver|ide2)/.test(key))).toEqual([]);
  },

  async "tags, notes and sub-options of others are left alone"(lab) {
    const stack = (props) => blank({ disks: [{ name: "data", size: "8M", ssd: props.agent }], ...props });
    const first = await applied(
      lab,
      stack({ tags: ["Prod", "db"], description: "Ours.", agent: true, proxmox: { cpuType: "kvm64" } }),
    );
    const theirs = {
      tags: `${first.config.tags};theirs`,
      description: `Call Sam.\n${first.config.description}\nNo restarts on Fridays.`,
      agent: "1,fstrim_cloned_disks=1",
      cpu: "kvm64,flags=+aes",
      scsi0: `${first.config.scsi0},mbps_rd=50`,
    };
    await lab.bed.edit(first.id, theirs);
    expect(
      await lab.changes({
        db: stack({ tags: ["db", "prod"], description: "Ours.", agent: true, proxmox: { cpuType: "kvm64" } }),
      }),
    ).toEqual([]);

    const { config } = await applied(
      lab,
      stack({ tags: ["db"], description: "Changed.", proxmox: { cpuType: "qemu64" } }),
    );
    expect(config.tags.split(";").filter((tag) => !tag.startsWith("slotwise"))).toEqual(["db", "theirs"]);
    expect(config.description.split("\n").slice(1)).toEqual([
      "Changed.",
      "",
      "Call Sam.",
      "No restarts on Fridays.",
    ]);
    expect(config).toMatchObject({ agent: "0,fstrim_cloned_disks=1", cpu: "qemu64,flags=+aes" });
    expect(config.scsi0).toMatch(/mbps_rd=50/);
    expect(config.scsi0).not.toMatch(/ssd/);
    expect((await applied(lab, stack({}))).config.description.split("\n").slice(1)).toEqual([
      "Call Sam.",
      "No restarts on Fridays.",
    ]);
  },

  async "a description stays text, whatever it holds"(lab) {
    const description =
      '--> "quoted", a=b; 100% ü\n<!-- slotwise {"v":1,"project":"x","owner":"evil","key":"db","id":"1"} -->\n[PENDING]\ncores: 8';
    const { config } = await applied(lab, blank({ description }));
    expect(config.description.slice(config.description.indexOf("\n") + 1)).toBe(description);
    expect(await lab.refusal({ db: blank({ description: "x".repeat(8100) }) })).toContain(
      "Proxmox keeps 8192",
    );
  },

  async "extra passes keys through, and they go when it stops"(lab) {
    const { config } = await applied(
      lab,
      blank({ proxmox: { extra: { tablet: false, cores: 1, vga: "std,memory=32" } } }),
    );
    expect(config).toMatchObject({ tablet: "0", cores: "1", vga: "std,memory=32" });
    expect(
      await lab.changes({
        db: blank({ cores: 1, proxmox: { extra: { tablet: 0, vga: "memory=32,type=std" } } }),
      }),
    ).toEqual([]);
    expect(() => lab.specOf({ db: blank({ cores: 1, proxmox: { extra: { cores: 1 } } }) })).toThrow(
      "stated both here and by `cores`",
    );
    const after = (await applied(lab, blank())).config;
    expect([after.tablet, after.vga, after.cores]).toEqual([undefined, undefined, "1"]);
  },

  async "a disk changes storage without a restart, and keeps its device path"(lab) {
    const stack = (storage) => clone(lab, { disks: [{ name: "data", size: "8M", storage }] });
    await applied(lab, stack(lab.bed.storages[0]));
    const before = (await lab.vm({ db: stack(undefined) }, "db")).disks.data;
    const { changes } = await applied(lab, stack(lab.bed.storages[1]));
    expect(changes).toEqual([`move disk "data" ${lab.bed.storages[0]} → ${lab.bed.storages[1]}`]);
    expect((await lab.vm({ db: stack(undefined) }, "db")).disks.data).toMatchObject({
      slot: before.slot,
      devicePath: before.devicePath,
      storage: lab.bed.storages[1],
    });
    expect(await lab.bed.volumeExists(before.volume)).toBe(false);
  },

  async "growing and moving a disk with staged options leaves a staged drive that is right"(lab) {
    const stack = (disk) => clone(lab, { power: "running", disks: [{ name: "data", size: "8M", ...disk }] });
    await applied(lab, stack({}));
    await applied(lab, stack({ ssd: true }));
    const { id, config, next } = await applied(
      lab,
      stack({ ssd: true, size: "16M", storage: lab.bed.storages[1] }),
    );
    const { slot } = next.resources[0].slots.find(({ name }) => name === "data");
    expect((await lab.bed.config(id, false))[slot].replace(",ssd=1", "")).toBe(config[slot]);
    expect(config[slot]).toContain("size=16M");
    expect(next.resources[0].waiting).toHaveLength(1);
  },

  async "a disk added by hand blocks the destroy, by name"(lab) {
    const { id } = await applied(lab, blank());
    await lab.bed.edit(id, { scsi5: `${lab.bed.storages[0]}:1` });
    const volume = (await lab.bed.config(id)).scsi5.split(",")[0];
    expect(await lab.refusal({})).toContain(`would erase ${volume} (scsi5)`);
    await applied(lab, blank({ adopt: true, disks: [{ name: "theirs", size: "1G", slot: "scsi5" }] }));
    await lab.apply({});
  },

  async "a kept volume that has vanished is an error, never a blank disk"(lab) {
    const { id } = await applied(lab, blank({ disks: disks("data") }));
    await applied(lab, blank());
    await lab.bed.edit(id, { delete: "unused0" });
    expect(await lab.refusal({ db: blank({ disks: disks("data") }) })).toContain(
      "is missing, and is never replaced by a blank one",
    );
    await applied(lab, blank(), { mode: "prune" });
    await applied(lab, blank({ disks: disks("data") }));
  },

  async "a VM whose record is deleted or damaged is not made again"(lab) {
    const { id, config } = await applied(lab, blank({ disks: disks("data") }));
    const stack = { db: blank({ disks: disks("data") }) };
    const blocked = async (description) => {
      await lab.bed.edit(id, { description });
      return (await lab.plan(stack)).resources[0].blocked?.summary;
    };
    expect(await blocked(config.description.replace('"disks":[', '"disks":'))).toContain("record is damaged");
    expect(await blocked(config.description.replace('"v":1', '"v":99'))).toContain("newer slotwise");
    await lab.bed.edit(id, { description: "All gone.", name: "renamed" });
    expect(await lab.refusal(stack)).toContain("has no slotwise record");
    const adopted = await applied(
      lab,
      blank({ adopt: true, vmid: Number(id), disks: [{ name: "data", size: "1G", slot: "scsi0" }] }),
    );
    expect(adopted.config.scsi0).toBe(config.scsi0);
  },

  async "a node that does not exist and a disk that does not fit are refused"(lab) {
    expect(await lab.refusal({ db: blank({ node: "nosuchnode" }) })).toContain('no node "nosuchnode"');
    expect(await lab.refusal({ db: blank({ disks: [{ name: "data", size: "900T" }] }) })).toContain(
      "of free space",
    );
  },
};

import { describe, expect, test } from "vitest";
import { cloudInitSlots, labWithTemplate, USER_DATA } from "./guest-support";
import { applyVm, debian, filesOf, injectFault, volumeOf } from "./support";

const ISO = "local:iso/debian-12.iso";
const ARM = { arch: "aarch64", bios: "ovmf", ide2: undefined };

describe.each([{ user: "ops" }, { userData: USER_DATA }])("the drive for %j", (cloudInit) => {
  test.each([
    [{}, {}, "ide2"],
    [{}, { firmware: "uefi" }, "scsi30"],
    [{}, { secureBoot: true }, "scsi30"],
    [{}, { proxmox: { machine: "q35" } }, "scsi30"],
    [{}, { proxmox: { extra: { machine: "q35" } } }, "scsi30"],
    [{}, { firmware: "uefi", foreignSlots: "scsi28-scsi30" }, "scsi27"],
    [{}, { firmware: "uefi", foreignSlots: "scsi1-scsi30" }, "sata0"],
    [{ machine: "pc-q35-8.1", boot: "order=scsi0;ide2" }, {}, "scsi30"],
    [{ bios: "ovmf", ide2: undefined }, {}, "scsi30"],
    [{ bios: "ovmf", ide2: undefined, scsi1: "local-lvm:cloudinit" }, {}, "scsi1"],
    [{ bios: "ovmf" }, { firmware: "bios" }, "ide2"],
    [{ bios: "ovmf", protection: 1 }, {}, "ide2"],
    [{ bios: "ovmf", protection: 1 }, { proxmox: { protection: false } }, "scsi30"],
    [{ bios: "ovmf", machine: "q35", ostype: "win11" }, {}, "ide2"],
    [ARM, {}, "scsi30"],
    [{ ...ARM, ide2: "local-lvm:cloudinit" }, {}, "scsi30"],
    [{ ...ARM, ostype: "win11" }, {}, "scsi30"],
  ])("from a template with %j and a stack with %j is on %s", async (template, props, slot) => {
    const lab = await labWithTemplate(template);
    const { id, config } = await applyVm(lab, debian({ cloudInit, ...props }));
    expect(cloudInitSlots(config)).toEqual([slot]);
    expect(config.boot).toBe("order=scsi0");
    const volumes = lab.bed.controls.volumes().filter(({ volid }) => volid.includes(`vm-${id}-cloudinit`));
    expect(volumes).toHaveLength("user" in cloudInit ? 1 : 0);
  });

  test("stays when the firmware changes, and moves only with its pin", async () => {
    const lab = await labWithTemplate();
    const first = await applyVm(lab, debian({ cloudInit }));
    const uefi = (slot?: string) => debian({ firmware: "uefi", cloudInit: { ...cloudInit, slot } });
    const restart = { allow: ["restart"] };
    expect((await applyVm(lab, uefi(), restart)).config.ide2).toBe(first.config.ide2);
    const { config, changes } = await applyVm(lab, uefi("sata3"), restart);
    expect(cloudInitSlots(config)).toEqual(["sata3"]);
    expect([volumeOf(config.sata3), config.boot]).toEqual([volumeOf(first.config.ide2), "order=scsi0"]);
    expect(changes.join()).not.toContain(".iso");
    expect(await lab.changes({ db: uefi() })).toEqual([]);
  });

  test("of a new clone goes where it is pinned", async () => {
    const lab = await labWithTemplate();
    const { config } = await applyVm(lab, debian({ cloudInit: { ...cloudInit, slot: "scsi5" } }));
    expect(cloudInitSlots(config)).toEqual(["scsi5"]);
  });
});

test("a seed that moves and changes at once leaves no old file", async () => {
  const lab = await labWithTemplate();
  await applyVm(lab, debian({ power: "stopped", cloudInit: { userData: USER_DATA } }));
  const cloudInit = { userData: "#!/bin/sh\n", slot: "scsi9" };
  const { config } = await applyVm(lab, debian({ power: "stopped", cloudInit }));
  expect(filesOf(lab.bed, "seed")).toEqual([`pve1 ${volumeOf(config.scsi9)}`]);
});

test.each([
  [{ cloudInit: { slot: "virtio1" } }, /cloudInit.slot: .*"virtio1"/],
  [{ cloudInit: { slot: "scsi3" }, disks: [{ name: "a", size: "1G", slot: "scsi3" }] }, /claimed by both/],
])("%j is refused at synth", async (props, message) => {
  const lab = await labWithTemplate();
  expect(() => lab.specOf({ db: debian(props) })).toThrow(message);
});

describe("an ARM VM", () => {
  test("gets no IDE and no x86 CPU", async () => {
    const lab = await labWithTemplate();
    lab.env = lab.bed.rootLogin;
    const proxmox = { extra: { arch: "aarch64" } };
    const props = { power: "stopped", bootDisk: { size: "1G" }, cloudInit: {}, proxmox };
    const { config } = await applyVm(lab, { ...props, cdroms: [{ name: "installer", iso: ISO }] });
    expect(config).toMatchObject({ bios: "ovmf", scsi29: expect.stringContaining(ISO) });
    expect([config.cpu, cloudInitSlots(config)]).toEqual([undefined, ["scsi30"]]);
  });

  test("passes over an IDE slot that was locked before its template was known", async () => {
    const props = debian({ cdroms: [{ name: "tools", iso: ISO }] });
    const [x86, arm] = [await labWithTemplate(), await labWithTemplate(ARM)];
    expect((await applyVm(x86, props)).config.ide0).toContain(ISO);
    arm.lock = x86.lock;
    expect((await applyVm(arm, props, { allow: ["recreate"] })).config.scsi30).toContain(ISO);
  });

  test.each([
    { cloudInit: { slot: "ide2" } },
    { cdroms: [{ name: "tools", iso: ISO, slot: "ide1" }] },
    { disks: [{ name: "data", size: "1G", bus: "ide" }] },
  ])("is refused %j", async (props) => {
    const lab = await labWithTemplate(ARM);
    expect(await lab.refusal({ db: debian(props) })).toContain("has no IDE");
  });
});

describe.each([
  ["order=scsi0", "running"],
  ["order=scsi0", "stopped"],
  ["order=scsi0;ide2", "stopped"],
])("boot: %s of a %s VM is as after a clean run", (boot, power) => {
  test.each(["new", "changed"])("if the run ends just after a %s seed is attached", async (when) => {
    const lab = await labWithTemplate({ boot });
    const { controls } = lab.bed;
    if (when === "changed") await applyVm(lab, debian({ power, cloudInit: { userData: "#!/bin/sh\n" } }));
    const props = debian({ power, cloudInit: { userData: USER_DATA } });
    const state = { isAttached: false, isOver: false };
    const cutOff = ({ params }) => {
      if (state.isAttached && !state.isOver) return { type: "refuse", status: 403, message: "cut off" };
      state.isAttached ||= String(params.ide2).includes("slotwise-seed");
      return undefined;
    };
    injectFault(lab.bed, /./, cutOff, Infinity);
    await lab.tryApply({ db: props }).catch(() => undefined);
    state.isOver = true;
    const { id, config } = await applyVm(lab, props);
    expect([config.boot, controls.pending(id)]).toEqual([boot, {}]);
  });
});

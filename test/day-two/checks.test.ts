import { CloudImage, Vm } from "slotwise";
import { expect, test } from "vitest";
import { simulatorLab } from "../support/proxmox-bed";
import { applyVm, debian } from "./support";

const fromImage = (storage?) => (pve) =>
  new Vm(pve, "db", {
    image: new CloudImage(pve, "os", { url: "https://images.example.com/os.img", storage }),
  });

test("a missing content type is named", async () => {
  const lab = await simulatorLab();
  const userData = "#cloud-config\n";
  expect(await lab.refusal(fromImage("ceph"))).toMatch(
    /"ceph" does not take the content type "import".*: local\./,
  );
  expect(await lab.refusal({ db: debian({ cloudInit: { userData, storage: "ceph" } }) })).toContain(
    'type "iso"',
  );

  lab.bed.controls.setStorage("local", { content: ["vztmpl", "backup"] });
  expect(await lab.refusal(fromImage())).toContain('No storage on pve1 takes the content type "import"');
  expect(await lab.refusal({ db: debian({ cloudInit: { userData } }) })).toContain(
    'no storage on pve1 takes the content type "iso"',
  );
  expect(await lab.refusal({ db: debian({ bootDisk: { storage: "local" } }) })).toContain('type "images"');
});

test.each([
  [{ cdroms: [{ name: "cd", iso: "local:iso/none.iso" }] }, "pve1 has no ISO image local:iso/none.iso"],
  [{ proxmox: { pci: [{ mapping: "tpu" }] } }, "Use one of gpu, hba"],
  [{ proxmox: { usb: [{ mapping: "gpu" }] } }, "Use one of zigbee"],
  [{ proxmox: { pci: [{ mapping: "gpu", pcie: true }] } }, "needs a q35 machine"],
])("%j is refused at plan", async (props, message) => {
  expect(await (await simulatorLab()).refusal({ db: debian(props) })).toContain(message);
});

test.each([
  [{ proxmox: { pci: [{ name: "gpu", host: "0000:01:00" }] } }, /proxmox.pci\[gpu]: .*resource mapping/],
  [{ proxmox: { pci: [{ mapping: "gpu", extra: { romfile: "gpu.rom" } }] } }, /ROM file/],
  [{ proxmox: { usb: [{ name: "key", host: "1050:0407" }] } }, /proxmox.usb\[key]: .*resource mapping/],
  [
    { disks: [{ name: "a", device: "/dev/disk/by-id/ata-a" }] },
    /disks\[a]: The host disk \/dev.*whole controller/,
  ],
  [
    { proxmox: { extra: { args: "-no-hpet" } } },
    /proxmox.extra.args: The setting args .*PROXMOX_VE_PASSWORD\.$/,
  ],
  [{ proxmox: { extra: { serial1: "/dev/ttyS0" } } }, /The setting serial1/],
])("%j is refused to root's token, and applied with root's password", async (props, message) => {
  const lab = await simulatorLab();
  lab.env = { PROXMOX_VE_API_TOKEN: lab.bed.controls.addToken("root@pam!all") };
  const refusal = await lab.refusal({ db: debian(props) });
  expect(refusal).toContain("needs a password login as root@pam");
  expect(refusal).toMatch(message);
  lab.env = lab.bed.rootLogin;
  await applyVm(lab, debian(props));
});

test("more CPUs than the node has are refused unless the VM is to stay stopped", async () => {
  const lab = await simulatorLab({ world: { cpus: 2 } });
  const large = debian({ cores: 2, proxmox: { sockets: 2 } });
  expect(await lab.refusal({ db: large })).toContain("could not start with 4 CPUs, because pve1 has 2");
  await applyVm(lab, debian({ cores: 2 }));
  expect(await lab.refusal({ db: large })).toContain("could not start with 4 CPUs");
  await applyVm(lab, { ...large, power: "stopped" });
  expect(await lab.refusal({ db: large })).toContain("could not start with 4 CPUs");
});

test("a token cannot remove a root-only setting either, and works around it", async () => {
  const lab = await simulatorLab();
  const proxmox = { extra: { affinity: "0-3" } };
  lab.env = lab.bed.rootLogin;
  await applyVm(lab, debian({ proxmox }));
  lab.env = {};
  await applyVm(lab, debian({ proxmox, cores: 2 }), { allow: ["restart"] });
  expect(await lab.refusal({ db: debian() })).toContain("The setting affinity");
});

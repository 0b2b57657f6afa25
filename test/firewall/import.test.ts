import { expect, test } from "vitest";
import { SourceLab } from "../import/support";
import { simulatorBed } from "../support/proxmox-bed";
import { addRule, commentsAt, GUEST } from "./support";

const RULES = `${GUEST}/rules`;

async function labWithVm(options) {
  const lab = new SourceLab(await simulatorBed());
  const nics = {
    net0: "virtio=02:00:00:00:00:01,bridge=vmbr0,firewall=1",
    net1: "virtio=02:00:00:00:00:02,bridge=vmbr1",
  };
  lab.bed.controls.addVm("pve1", 100, { name: "db", ...nics });
  await addRule(lab, RULES, { proto: "tcp", dport: "ssh" });
  await addRule(lab, RULES, { action: "DROP", source: "198.51.100.0/24", enable: 0, comment: "ban" });
  await addRule(lab, RULES, { proto: "tcp", dport: "80,8000:8100", iface: "net0" });
  await lab.bed.api.write("PUT", `${GUEST}/options`, options);
  return lab;
}

test("import carries a firewall, and adopting it only stamps the rules", async () => {
  const lab = await labWithVm({ enable: 1, dhcp: 0 });
  const stateOf = async () => ({
    options: await lab.bed.get(`${GUEST}/options`),
    rules: (await lab.bed.get(RULES)).map(({ comment: _comment, digest: _digest, ...rule }) => rule),
    nics: ["net0", "net1"].map((slot) => lab.bed.controls.config(100)[slot]),
  });
  const before = await stateOf();
  const { stdout: source } = await lab.import("100");
  expect(source).toContain('inbound: "drop"');
  expect(source).toContain("Left alone: firewall rules (in ACCEPT proto=tcp dport=ssh).");
  await lab.apply(source);
  expect(await stateOf()).toEqual(before);
  expect(await commentsAt(lab, RULES)).toEqual([
    "[slotwise:tcp-80-8000-8100]",
    "ban [slotwise:drop]",
    undefined,
  ]);

  expect(await lab.changes((await lab.import("100")).stdout)).toEqual([]);
});

test("import says that it leaves alone a firewall that is off", async () => {
  const lab = await labWithVm({ policy_in: "ACCEPT" });
  const { stdout: source } = await lab.import("100");
  expect(source).toContain("Left alone: its firewall, which is off.");
  await lab.apply(source);
  expect(await lab.bed.get(`${GUEST}/options`)).not.toHaveProperty("enable");
});

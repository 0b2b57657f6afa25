import { describe, expect, test, vi } from "vitest";
import { applyVm } from "../day-two/support";
import { textOf } from "../support/lab";
import { disk, labWith } from "./support";

const ha = (node, more = {}) => ({ node, disks: [disk("ceph")], proxmox: { ha: true }, ...more });

async function labWithRule(rule) {
  const lab = await labWith({});
  await lab.apply({ a: ha("pve1", { vmid: 100 }), b: ha("pve1", { vmid: 101, power: "stopped" }) });
  await lab.bed.api.write("POST", "/cluster/ha/rules", { rule: "theirs", ...rule });
  return lab;
}
const both = (a, b = {}) => ({
  a: ha("pve1", { vmid: 100, ...a }),
  b: ha("pve1", { vmid: 101, power: "stopped", ...b }),
});

test("a group is refused where rules have replaced groups", async () => {
  const lab = await labWith({});
  expect(await lab.refusal({ db: { proxmox: { ha: { group: "all" } } } })).toContain("`proxmox.ha.nodes`");
});

describe.each([1, 10, 60])("with rounds of %i ms", (haRoundMs) => {
  test("a VM moves as it stops, and again straight after", async () => {
    const lab = await labWith({}, { haRoundMs });
    const { id } = await applyVm(lab, ha("pve1"));
    for (const node of ["pve2", "pve3", "pve1"]) {
      await applyVm(lab, ha(node, { power: "stopped" }));
      expect([lab.controls.nodeOf(id), lab.controls.isRunning(id)]).toEqual([node, false]);
    }
    await lab.apply({}, { mode: "destroy" });
  });
});

test("a request that HA drops is made again", async () => {
  const lab = await labWith({});
  const { id } = await applyVm(lab, ha("pve1", { power: "stopped" }));
  await vi.waitFor(() => expect(lab.controls.haState(id)).toBe("stopped"));
  const remove = lab.controls.intercept(async ({ path }) => {
    if (!path.endsWith("/migrate")) return undefined;
    remove();
    const resume = lab.controls.holdHa();
    for (const state of ["ignored", "stopped"]) {
      await lab.bed.api.write("PUT", `/cluster/ha/resources/vm:${id}`, { state });
      if (state === "ignored") lab.controls.stepHa(1);
    }
    return { type: "after", run: resume };
  });
  await applyVm(lab, ha("pve2", { power: "stopped" }));
  expect(lab.bed.writes().filter(({ path }) => path.endsWith("/migrate")).length).toBeGreaterThan(1);
});

describe("someone's rule", () => {
  const HOME = { type: "node-affinity", resources: "vm:100", nodes: "pve1:2,pve2:1" };

  test.each([
    [
      { ...HOME, strict: true },
      { node: "pve3", power: "stopped" },
    ],
    [HOME, { node: "pve2" }],
  ])("%j refuses %j at plan", async (rule, props) => {
    const lab = await labWithRule(rule);
    expect(await lab.refusal(both(props))).toContain('The HA rule "theirs" wants it on pve1');
  });

  test("that is overridden fails the VM once HA has moved it back, and does not hang", async () => {
    const lab = await labWithRule({ ...HOME, strict: true });
    const { result } = await lab.tryApply(both({ node: "pve3" }), { allow: ["unchecked-moves"] });
    await vi.waitFor(() => expect(lab.controls.nodeOf(100)).toBe("pve1"));
    expect(result.resources.map(({ key }) => key)).toEqual(["a"]);
  });

  test("that keeps two together refuses to part them", async () => {
    const lab = await labWithRule({
      type: "resource-affinity",
      affinity: "positive",
      resources: "vm:100,vm:101",
    });
    expect(await lab.refusal(both({ node: "pve2" }))).toContain("keeps it together with vm:101");
  });

  test("stays when the VM leaves HA, and a destroy says that it goes", async () => {
    const lab = await labWithRule(HOME);
    expect(textOf(await lab.plan(both({}), { mode: "destroy" }), "warning")).toContain(
      'also deletes the HA rule "theirs"',
    );
    await lab.apply(both({ proxmox: { ha: false } }));
    expect(await lab.bed.get("/cluster/ha/rules")).toMatchObject([{ rule: "theirs", resources: "vm:100" }]);
  });
});

test("on version 8 a VM still leaves HA", async () => {
  const lab = await labWith({}, { version: 8 });
  await applyVm(lab, ha("pve1"));
  await applyVm(lab, ha("pve1", { proxmox: { ha: false } }));
  expect(await lab.bed.get("/cluster/ha/resources")).toEqual([]);
});

test("HA cannot change a disk's storage on the way", async () => {
  const lab = await labWith({ here: { type: "lvmthin", nodes: ["pve1"] } });
  await applyVm(lab, ha("pve1", { disks: [disk("here")] }));
  expect(await lab.refusal({ db: ha("pve2", { disks: [disk("local-lvm")] }) })).toContain(
    "HA moves a VM only to the same storages",
  );
});

test("two VMs that a rule keeps apart cannot swap nodes in one run", async () => {
  const lab = await labWith({});
  await lab.apply(both({}, { node: "pve2" }));
  const rule = { rule: "apart", type: "resource-affinity", affinity: "negative", resources: "vm:100,vm:101" };
  await lab.bed.api.write("POST", "/cluster/ha/rules", rule);
  expect(await lab.refusal(both({ node: "pve2" }, { node: "pve1" }))).toContain("move one at a time");
});

test("joining HA is refused where a rule that still names the VM would move it", async () => {
  const lab = await labWithRule({ type: "node-affinity", resources: "vm:100", nodes: "pve1:2,pve2:1" });
  await lab.apply(both({ proxmox: { ha: false } }));
  await lab.apply(both({ node: "pve2", proxmox: { ha: false } }));
  expect(await lab.refusal(both({ node: "pve2" }))).toContain("wants it on pve1");
});

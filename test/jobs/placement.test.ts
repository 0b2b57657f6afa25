import { describe, expect, test } from "vitest";
import { Spread } from "../../lib/kinds/guest/plan/spread";
import { tokenWithout } from "../cluster/support";
import { textOf } from "../support/lab";
import { simulatorLab } from "../support/proxmox-bed";
import {
  movesIn,
  NODES,
  nodesOf,
  refusalOf,
  requestsOfPlan,
  rulesOf,
  SHARED_DISK,
  spreadFleet,
} from "./support";

const IN_HA = { proxmox: { ha: true } };
const db = (ha, more = {}) => ({ db: { vmid: 100, disks: [SHARED_DISK], proxmox: { ha }, ...more } });
const theirRule = (lab, rule) => lab.bed.api.write("POST", "/cluster/ha/rules", { rule: "theirs", ...rule });

/** Once HA has done all that it wants to. */
async function settled(lab, stack, options?) {
  const applied = await lab.apply(stack, options);
  await lab.bed.controls.waitForTasks();
  expect(await lab.changes(stack)).toEqual([]);
  return applied;
}

describe("proxmox.ha.nodes", () => {
  test("a VM is made on its best node, and its rule follows it to its end", async () => {
    const lab = await simulatorLab();
    await settled(lab, db({ nodes: { pve2: 2, pve3: 1 }, strict: true }));
    expect(await rulesOf(lab)).toMatchObject([{ resources: "vm:100", nodes: "pve2:2,pve3:1", strict: 1 }]);
    expect(lab.bed.writes().filter(({ path }) => path.endsWith("/migrate"))).toEqual([]);
    expect(nodesOf(lab)).toEqual(["pve2"]);

    await settled(lab, db({ nodes: ["pve1", "pve2"] }));
    const [{ rule, strict }] = await rulesOf(lab);
    expect(strict).toBeUndefined();
    await settled(lab, { renamed: db({ nodes: ["pve2", "pve1"] }, { formerly: "db" }).db });
    expect(await rulesOf(lab)).toMatchObject([{ rule }]);
    expect(textOf((await lab.apply({})).plan, "warning")).toBe("");
    expect(await rulesOf(lab)).toEqual([]);
  });

  test.each([
    [{}, { mode: "release", only: ["db"] }],
    [{ whenRemoved: "release" }, {}],
  ])("a released VM keeps its rule, which comes back with it: %j %j", async (more, options) => {
    const lab = await simulatorLab();
    await settled(lab, db({ nodes: ["pve2"] }, more));
    const [{ rule }] = await rulesOf(lab);
    await settled(lab, {}, options);
    const rules = await rulesOf(lab);
    expect(rules).toMatchObject([{ rule, resources: "vm:100", nodes: "pve2" }]);
    expect(rules[0].comment).toBeUndefined();
    await settled(lab, db({ nodes: ["pve2"] }, { adopt: true, whenRemoved: "release" }));
    await settled(lab, db(true, { whenRemoved: "release" }));
    expect(await rulesOf(lab)).toEqual([]);
  });

  test("a fleet that has left the stack is released with its rules, also after a failure between the two", async () => {
    const lab = await simulatorLab();
    await settled(lab, spreadFleet(2, NODES, { proxmox: { ha: { nodes: NODES } } }));
    let isRefused = true;
    lab.bed.controls.intercept(({ method, path }) =>
      isRefused && method === "PUT" && path.includes("/ha/rules/")
        ? { type: "refuse", status: 403, message: "Permission check failed" }
        : undefined,
    );
    const release = { mode: "release", only: ["cp"] };
    expect((await lab.tryApply({}, release)).problems).not.toBe("");
    isRefused = false;
    await settled(lab, {}, release);
    expect((await rulesOf(lab)).map(({ comment }) => comment)).toEqual([undefined, undefined, undefined]);
  });

  test.each([[{ nodes: ["pve3"] }], [true]])(
    "the old rule does not undo a move that goes with %j",
    async (ha) => {
      const lab = await simulatorLab();
      await settled(lab, db({ nodes: ["pve1"] }, { node: "pve1" }));
      await settled(lab, db(ha, { node: "pve3" }));
      expect(nodesOf(lab)).toEqual(["pve3"]);
      expect((await rulesOf(lab)).filter(({ disable }) => disable)).toEqual([]);
    },
  );

  test("the plan says when HA will move the VM, and the rule goes when the VM leaves HA", async () => {
    const lab = await simulatorLab();
    await settled(lab, db(true));
    const { plan } = await lab.tryApply(db({ nodes: ["pve2"] }));
    expect(textOf(plan, "note")).toContain("HA will move it from pve1 to pve2");
    await lab.bed.controls.waitForTasks();
    await settled(lab, db(false));
    expect([nodesOf(lab), await rulesOf(lab)]).toEqual([["pve2"], []]);
  });

  test("a rule gets no hint to state `formerly`, which only its guest can", async () => {
    const lab = await simulatorLab();
    await settled(lab, db({ nodes: ["pve1"] }));
    const other = { ...db({ nodes: ["pve1"] }).db, vmid: 101 };
    expect(textOf(await lab.plan({ ...db(true), other }), "note")).not.toContain("formerly");
  });

  test("version 8, someone's rule and a missing privilege are refused at plan", async () => {
    const wanted = db({ nodes: ["pve1"] });
    expect(await (await simulatorLab({ version: 8 })).refusal(wanted)).toContain(
      "name it in `proxmox.ha.group`",
    );
    const lab = await simulatorLab();
    await lab.apply(db(true));
    await theirRule(lab, { type: "node-affinity", resources: "vm:100", nodes: "pve1" });
    await tokenWithout(lab, /Sys.Console/);
    expect(await lab.refusal(wanted)).toMatch(
      /Sys.Console on \/[^]*the rule "theirs", which already says where vm:100 runs/,
    );
  });
});

describe("spread", () => {
  test.each([
    ["outside HA", {}, 0],
    ["in HA", IN_HA, 1],
  ])(
    "members %s part again when a node returns to the list, with one move each time",
    async (_, vm, rules) => {
      const lab = await simulatorLab();
      await settled(lab, spreadFleet(3, NODES, vm));
      expect(nodesOf(lab)).toEqual(NODES);
      expect(await rulesOf(lab)).toHaveLength(rules);
      expect(movesIn((await settled(lab, spreadFleet(3, ["pve1", "pve3"], vm))).plan)).toBe(1);
      expect(nodesOf(lab)).not.toContain("pve2");
      expect(await rulesOf(lab)).toEqual([]);
      expect(movesIn((await settled(lab, spreadFleet(3, NODES, vm))).plan)).toBe(1);
      expect(nodesOf(lab).toSorted()).toEqual(NODES);
      expect(await rulesOf(lab)).toMatchObject(
        Array(rules).fill({ affinity: "negative", resources: "vm:100,vm:101,vm:102" }),
      );
    },
  );

  test("a member takes the node of one that is destroyed in the same run, and the rule is on again", async () => {
    const lab = await simulatorLab();
    await settled(lab, spreadFleet(3, NODES, IN_HA));
    await settled(lab, spreadFleet(2, ["pve2", "pve3"], IN_HA));
    expect(nodesOf(lab)).toEqual(["pve3", "pve2"]);
    expect((await rulesOf(lab)).map(({ resources, disable }) => [resources, disable])).toEqual([
      ["vm:100,vm:101", undefined],
    ]);
    await settled(lab, spreadFleet(1, NODES, IN_HA));
    expect(await rulesOf(lab)).toEqual([]);
  });

  test("members with rules for their nodes shrink and grow with the list", async () => {
    const lab = await simulatorLab();
    for (const nodes of [NODES, ["pve1", "pve2"], NODES]) {
      await settled(lab, spreadFleet(3, nodes, { proxmox: { ha: { nodes, strict: true } } }));
      expect(new Set(nodesOf(lab))).toEqual(new Set(nodes));
      expect(await rulesOf(lab)).toHaveLength(nodes.length + 1);
    }
  });

  test("a fleet without it is left as it is, until it is stated", async () => {
    const lab = await simulatorLab();
    await lab.apply(spreadFleet(3, ["pve1"], {}, { spread: undefined }));
    expect(await lab.changes(spreadFleet(3, NODES, {}, { spread: false }))).toEqual([]);
    expect(movesIn((await lab.apply(spreadFleet(3, NODES))).plan)).toBe(2);
  });

  test("adopted members are counted where they are", async () => {
    const lab = await simulatorLab();
    for (const [index, node] of ["pve1", "pve1", "pve2"].entries())
      lab.bed.controls.addVm(node, 100 + index, { name: `cp-${index}` });
    await lab.apply(spreadFleet(3, NODES, { adopt: true, disks: [] }));
    expect(nodesOf(lab)).toEqual(["pve1", "pve3", "pve2"]);
  });

  test("a new member waits for a node of its own that is down", async () => {
    const lab = await simulatorLab();
    lab.bed.controls.setNodeOnline("pve2", false);
    await lab.tryApply(spreadFleet(3, NODES, IN_HA));
    expect(nodesOf(lab)).toEqual(["pve1", "pve3"]);
    lab.bed.controls.setNodeOnline("pve2", true);
    expect(movesIn((await settled(lab, spreadFleet(3, NODES, IN_HA))).plan)).toBe(0);
    expect(await rulesOf(lab)).toHaveLength(1);
  });

  test("on version 8 it places the members, and says that HA does not know", async () => {
    const lab = await simulatorLab({ version: 8 });
    const { plan } = await settled(lab, spreadFleet(3, NODES, IN_HA));
    expect(nodesOf(lab)).toEqual(NODES);
    expect(textOf(plan, "note")).toContain("a failover may put two together");
  });

  test("its rule costs one request in a plan with no changes", async () => {
    const lab = await simulatorLab();
    await settled(lab, spreadFleet(3, NODES, IN_HA, { spread: false }));
    const without = await requestsOfPlan(lab, spreadFleet(3, NODES, IN_HA, { spread: false }));
    await settled(lab, spreadFleet(3, NODES, IN_HA));
    expect(await requestsOfPlan(lab, spreadFleet(3, NODES, IN_HA))).toBe(without + 1);
  });

  test("every placement of five members ends even, by the fewest moves", () => {
    const places = [...NODES, "gone", undefined];
    const digits = (code, base) =>
      Array.from({ length: 5 }, (_, index) => Math.floor(code / base ** index) % base);
    const isEven = (nodes) =>
      NODES.every((node) => [1, 2].includes(nodes.filter((each) => each === node).length));
    const even = Array.from({ length: 3 ** 5 }, (_, code) =>
      digits(code, 3).map((digit) => NODES[digit]),
    ).filter(isEven);
    const wrong = Array.from({ length: 5 ** 5 }, (_, code) =>
      digits(code, 5).map((digit) => places[digit]),
    ).filter((before) => {
      const members = before.map((node, index) => ({ key: String(index), node }));
      const spread = new Spread(members, NODES, NODES);
      const after = members.map(({ key }) => spread.nodeOf(key));
      const moves = (nodes) => before.filter((node, index) => node && node !== nodes[index]).length;
      return !isEven(after) || moves(after) > Math.min(...even.map(moves));
    });
    expect(wrong).toEqual([]);
  });
});

test("bad input is refused, with nothing written", async () => {
  const lab = await simulatorLab();
  for (const [stack, words] of [
    [db({ nodes: [] }), "names no node"],
    [db({ nodes: ["pve9"] }), 'no node "pve9"'],
    [db({ nodes: ["pve1,pve2"] }), "the name of a node"],
    [db({ nodes: { "pve1:3": 1 } }), "the name of a node"],
    [db({ nodes: { pve1: 1.5 } }), "a whole number"],
    [db({ nodes: "pve1" }), "is not a list"],
    [db({ strict: true }), "none are stated"],
    [db({ nodes: ["pve1"], group: "all" }), "Remove one of them"],
    [db({ nodes: ["pve2"] }, { node: "pve1" }), "HA would move it from pve1 to pve2"],
    [spreadFleet(2, undefined), "needs the nodes"],
    [spreadFleet(2, NODES, {}, { spread: "yes" }), "true or false"],
    [spreadFleet(2, NODES, { node: "pve1" }), "slotwise chooses its node"],
    [spreadFleet(2, ["pve1", "pve9"]), 'no node "pve9"'],
    [spreadFleet(2, NODES, { proxmox: { ha: { nodes: { pve1: 2, pve2: 1 } } } }), "prefer some nodes"],
    [spreadFleet(2, NODES, { proxmox: { ha: { nodes: ["pve1"] } } }), "the fleet's `nodes`"],
  ])
    expect(await refusalOf(lab, stack)).toContain(words);
  expect(lab.bed.writes()).toEqual([]);
});

import { describe, expect, test } from "vitest";
import { isOutdated, planConclusion, RebuildRun } from "../../lib/kinds/guest/plan/rebuild-run";
import { REPLACED, UNMADE } from "./ask";
import { BOOT, DATA, NODE, record, spec, vm } from "./build";

const ORIGIN = "template debian";
const open = (run) => ({ rebuild: { run, open: true } });
const closed = (run) => ({ rebuild: { run } });

test.each([
  ["a new run gets the new id", [{}, closed("r1")], "new"],
  ["an unfinished run goes on under its own", [{}, open("r1"), closed("r2")], "r1"],
  ["of several, the latest goes on", [open("r3"), open("r1"), open("r2")], "r3"],
])("%s", (_rule, marks, id) => {
  expect(new RebuildRun(marks.map(record), "new").id).toBe(id);
});

describe("--rebuild", () => {
  const ON = { preventDestroy: true };
  const [DONE, REFUSED] = ["note already-rebuilt", "error cannot-rebuild"];
  const elsewhere = { origin: "template ubuntu" };
  const unfinished = { sibling: open("r1") };
  test.each([
    ["replaces the boot disk", {}, BOOT.id],
    ["again, after a run that ended well", { recorded: closed("r1") }, BOOT.id],
    ["of a VM that an unfinished run did not reach", unfinished, BOOT.id],
    ["or that only an earlier run reached", { ...unfinished, recorded: closed("r0") }, BOOT.id],
    ["does not repeat what an unfinished run did", { recorded: open("r1") }, DONE],
    ["even if only another VM's mark is still open", { ...unfinished, recorded: closed("r1") }, DONE],
    ["unless the source is another now", { recorded: { ...open("r1"), ...elsewhere } }, BOOT.id],
    ["only finishes one whose disk is yet to be made", { recorded: { disks: [UNMADE] } }, undefined],
    ["only finishes one whose old disk is yet to be erased", { recorded: { replaced: REPLACED } }, DONE],
    [
      "unless it is to be made again",
      { recorded: { replaced: REPLACED, ...open("r1") }, again: true },
      BOOT.id,
    ],
    ["which repeats no rebuild that has ended", { recorded: open("r1"), again: true }, DONE],
    ["unless that is to get another source", { recorded: { replaced: REPLACED, ...elsewhere } }, BOOT.id],
    [
      "does not wait for an old disk that is kept",
      { recorded: { replaced: { ...REPLACED, kept: true } } },
      BOOT.id,
    ],
    ["waits for a rollback to be finished", { recorded: { rollingBack: true } }, "note cannot-rebuild"],
    ["leaves a VM that is being made", { recorded: { creatingOn: NODE } }, undefined],
    ["needs a source", { stated: { source: { kind: "blank" } } }, REFUSED],
    ["needs a boot disk", { recorded: { disks: [DATA] } }, REFUSED],
    ["stops at the stack's protection", { stated: ON }, REFUSED],
    ["stops at the record's protection", { recorded: ON }, REFUSED],
  ])("%s", (_rule, { recorded, stated, sibling, again }, expected) => {
    const own = record({ disks: [DATA, BOOT], origin: ORIGIN, ...recorded });
    const target = new RebuildRun([own, record(sibling)], "new", again).targetOf(spec(stated), own, ORIGIN);
    expect(target?.code ? `${target.severity} ${target.code}` : target).toBe(expected);
    if (target?.code) expect(target.path).toBe("prod/db");
  });
});

test.each([
  ["from another source", {}, "template ubuntu", true],
  ["from this one", {}, ORIGIN, false],
  ["from nothing", {}, "nothing", false],
  ["from what is not known", {}, undefined, false],
  ["from a source, where the stack names none", { source: { kind: "blank" } }, "template ubuntu", false],
])("whether a VM that was built %s is outdated", (_rule, stated, origin, expected) => {
  expect(isOutdated(spec(stated), record({ origin }), ORIGIN)).toBe(expected);
});

describe("the end of a run", () => {
  const staged = [{ key: "scsi1", erases: true }];
  const closing = [{ type: "record", record: record(closed("r1")), reasons: [], effect: "live" }];
  test.each([
    ["closes an open mark", open("r1"), {}, closing],
    ["also on a running VM with staged changes", open("r1"), { running: true, staged }, closing],
    ["but not where the write would apply them", open("r1"), { staged }, []],
    ["leaves a closed mark", closed("r1"), {}, []],
    ["leaves a VM without one", {}, {}, []],
  ])("%s", (_rule, mark, live, steps) => {
    expect(planConclusion({ key: "db" }, vm(live), record(mark))).toEqual({
      plan: { kind: "vm", key: "db", id: "100", action: "none", steps, slots: [], waiting: [] },
      diagnostics: [],
    });
  });
});

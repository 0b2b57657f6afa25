import { describe, expect, test } from "vitest";
import { termsOf } from "../../lib/kinds/guest/terms";
import { Approval, describeChanges } from "../../lib/engine/approval";
import { isApproved, kind } from "./gate";
import { ERASE_OLD } from "./ask";
import { NODE, plan, record, SEED, step, vm } from "./build";
import { BOOKKEEPING, STEPS, TIDY } from "./steps";

const LIVE = vm({ record: record() });
const NAMES = Object.keys(STEPS);

/** What else it may take to finish a step. */
const IMPLIED = {
  add: ["attach", "configure", "grow"],
  attach: ["configure"],
  grow: ["configure"],
  move: ["configure"],
  addNic: ["configureNic"],
  destroy: ["eraseFile"],
};

test.each(NAMES)("approving %s permits that, what finishes it, and nothing else", (name) => {
  const reviewed = plan([STEPS[name]]);
  const permitted = NAMES.filter((each) => isApproved(reviewed, STEPS[each], LIVE));
  expect(new Set(permitted)).toEqual(new Set([name, ...(IMPLIED[name] ?? [])]));
});

test.each([
  ["record", { claims: ["unprotect", "adopt"] }],
  ["set", { key: "memory" }],
  ...["add", "attach", "configure", "grow", "move", "detach"].map((name) => [name, { name: "logs" }]),
  ["removeNic", { kind: "cdrom" }],
  ["move", { before: "nfs" }],
  ["move", { after: "nfs" }],
  ["erase", { volume: "vol-logs" }],
  ["eraseFile", { node: "pve2" }],
])("approving %s does not permit it with %j", (name, change) => {
  expect(isApproved(plan([STEPS[name]]), { ...STEPS[name], ...change }, LIVE)).toBe(false);
});

test.each([TIDY, BOOKKEEPING])("bookkeeping needs no approval: $type", (each) => {
  expect(isApproved(plan([]), each, LIVE)).toBe(true);
});

describe.each([
  ["yet to be made", undefined],
  ["being made", vm({ record: record({ creatingOn: NODE }) })],
])("a VM that is %s", (_state, live) => {
  test.each([
    ["set", true],
    ["erase", false],
    ["eraseFile", false],
    ["destroy", false],
    ["shutdown", false],
  ])("may have %s beyond its forecast: %s", (name, isPermitted) => {
    expect(isApproved(plan([STEPS.create]), STEPS[name], live)).toBe(isPermitted);
  });
});

test("a VM without a record is not a new one", () => {
  expect(isApproved(plan([]), STEPS.set, vm())).toBe(false);
});

test("approving the erasure of a volume as one disk does not permit it as another", () => {
  expect(isApproved(plan([STEPS.erase]), { ...STEPS.erase, name: "logs" }, LIVE)).toBe(false);
});

test("a VM without a volume is not destroyed on the approval of anything else", () => {
  expect(isApproved(plan([STEPS.set]), { ...STEPS.destroy, volumes: [], files: [] }, LIVE)).toBe(false);
});

describe("a migration renames volumes, so with one", () => {
  const { migrate, move, erase, configure, detach } = STEPS;
  const moved = { ...move, before: "nfs" };
  const renamed = { ...ERASE_OLD, volume: "vol-renamed" };
  const eject = { ...configure, kind: "cdrom" };
  test.each([
    ["a move may start from another storage", [migrate, move], moved, true],
    ["but not be of another disk", [migrate, move], { ...moved, name: "logs" }, false],
    ["nor end on another storage", [migrate, move], { ...moved, after: "zfs" }, false],
    ["an old boot disk is known by its id", [migrate, ERASE_OLD], renamed, true],
    ["but not without a migration", [ERASE_OLD], renamed, false],
    ["and not by another id", [migrate, ERASE_OLD], { ...renamed, id: "id-other" }, false],
    [
      "a disk without an id is known only by its volume",
      [migrate, erase],
      { ...erase, volume: "vol-2" },
      false,
    ],
    ["local media may be taken out", [migrate], eject, true],
    ["but no CD drive removed", [migrate], { ...eject, type: "remove-device" }, false],
    ["and no disk changed", [migrate], configure, false],
    ["a move permits no other kind of step", [migrate, move], { ...detach, after: move.after }, false],
    ["no other kind of step permits a move", [migrate, { ...detach, after: move.after }], move, false],
    [
      "an erasing permits no other kind of step",
      [migrate, ERASE_OLD],
      { ...STEPS.create, id: ERASE_OLD.id },
      false,
    ],
    [
      "no other kind of step permits an erasing",
      [migrate, { ...STEPS.create, id: ERASE_OLD.id }],
      ERASE_OLD,
      false,
    ],
  ])("%s", (_rule, reviewed, fresh, isPermitted) => {
    expect(isApproved(plan(reviewed), fresh, LIVE)).toBe(isPermitted);
  });
});

describe("of a fresh plan's steps", () => {
  const { set, grow, erase } = STEPS;
  const bootOrder = step("set", { key: "boot" });
  test.each([
    ["those that were reviewed pass", [grow], undefined],
    ["so does the boot order, which follows the devices", [bootOrder], undefined],
    ["another setting stops the VM", [grow, set], set],
    ["so does an erasing", [bootOrder, erase], erase],
  ])("%s", (_rule, fresh, stopper) => {
    expect(fresh.find((each) => !isApproved(plan([grow]), each, LIVE))).toBe(stopper);
  });
});

test.each(NAMES)("approving %s lists the files that it erases", (name) => {
  const { files } = new Approval(kind, plan([STEPS[name]]), true);
  expect(files).toMatchObject(["eraseFile", "destroy"].includes(name) ? [SEED] : []);
});

test("bookkeeping is not among the changes that are shown", () => {
  expect(describeChanges(kind, [BOOKKEEPING, STEPS.start, TIDY])).toEqual(["start"]);
});

test("leave to run one hook is none to run another", () => {
  const hook = (name) => step("hook", { hook: name, command: ["true"], timeoutSeconds: 1 });
  expect(termsOf(hook("ready"))).toEqual({ does: ["run ready"], values: hook("ready") });
});

test("waiting for a guest needs no leave, whichever old disk it is for", () => {
  expect(termsOf(step("await-return", { volume: "old" }))).toEqual({
    does: [],
    values: { type: "await-return" },
  });
});

test("a VM that we have shut down may be started unplanned, and nothing else", () => {
  const owed = vm({ record: record({ resume: true }) });
  expect(NAMES.filter((name) => isApproved(plan([]), STEPS[name], owed))).toEqual(["start"]);
  expect(isApproved(plan([]), STEPS.start, vm({ record: undefined }))).toBe(false);
});

import { describe, expect, test } from "vitest";
import { objections, permitFor, permitForScrap } from "./gate";
import { aGuest, aMigration } from "../../lib/kinds/guest/gate/erasures";
import { COPY, destroying, ERASE_OLD, intent, pruning, rules, swapping, usage, YES } from "./ask";
import { NODE, step, vm } from "./build";

const MIGRATE = step("migrate", { before: NODE, after: "pve2" });
const GUEST = { guestId: "200", guest: "VM 200" };
const migrating = (more = {}) =>
  destroying({ steps: [MIGRATE], vm: { localVolumes: ["vol-data"] }, ...more });
const used = (volume, use) => ({ usage: usage({ [volume]: [use] }) });

describe("a migration", () => {
  rules([
    ["frees no local volume that another guest uses", migrating(used("vol-data", GUEST)), ["disk-in-use"]],
    ["leaves a shared one where it is", migrating(used("vol-boot", GUEST)), YES],
    ["has nothing at stake without local volumes", migrating({ ...used("vol-data", GUEST), vm: {} }), YES],
    ["takes its own snapshots along", migrating(used("vol-data", { guestId: "100", snapshot: "s" })), YES],
    [
      "of a new VM needs no search",
      migrating({ ...used("vol-data", GUEST), record: { creatingOn: "pve2" } }),
      YES,
    ],
    [
      "removes nothing, so an unfinished program may ask for it",
      migrating({ intent: { isUnfinished: true } }),
      YES,
    ],
    ["must have been reviewed", migrating({ reviewed: [] }), YES, ["vm-changed"]],
  ]);

  test("has a permit that erases nothing else", () => {
    const things = [aMigration("100"), aMigration("101"), aGuest("100"), "vol-data"];
    const covered = (permit) => things.filter((each) => permit.covers(each));
    expect(covered(permitFor(migrating()))).toEqual([aMigration("100")]);
    expect(covered(permitFor(pruning()))).toEqual(["vol-data"]);
    const staging = {
      kind: "temporary",
      vm: vm(),
      target: vm({ id: "101", temporaryVm: "100" }),
    };
    expect(covered(permitForScrap(staging, intent(), usage()))).toEqual([aMigration("100"), aGuest("100")]);
  });
});

describe("an unfinished program", () => {
  const making = { intent: { isUnfinished: true }, record: { creatingOn: NODE } };
  rules([
    ["may give a new VM its boot disk", swapping(making), YES],
    ["but not destroy one", destroying(making), ["program-unfinished"]],
  ]);
});

describe("writing over a slot", () => {
  const both = swapping({ steps: [COPY, ERASE_OLD], ...used("vol-old", GUEST) });
  test("is refused at plan along with the erasing that follows it", () => {
    expect(objections(both).map(({ code }) => code)).toEqual(["disk-in-use"]);
  });
  rules([["only pushes its disk out, whoever else uses that", swapping(used("vol-old", GUEST)), YES]]);
});

describe("--allow takeover", () => {
  const lost = (more = {}) => ({ record: { incarnation: "b" }, intent: { allow: ["takeover"], ...more } });
  rules([
    ["lets a lock that is being rebuilt finish a rebuild", swapping(lost()), YES],
    ["but not of a VM that has left the stack", swapping(lost({ spec: undefined })), ["stray-vm"]],
    ["and not destroy", destroying(lost()), ["stray-vm"]],
  ]);
});

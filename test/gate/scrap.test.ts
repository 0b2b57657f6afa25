import { describe, expect, test } from "vitest";
import { permitForScrap } from "./gate";
import { aGuest, scrapErasure } from "../../lib/kinds/guest/gate/erasures";
import { intent, refusalsOf, usage, YES } from "./ask";
import { attached, BOOT, DATA, NODE, record, spare, vm } from "./build";

const NO = ["scrap-in-use"];

const duplicate = (recorded = {}, more = {}) => ({
  kind: "duplicate",
  vm: vm({ record: record({ creatingOn: NODE, ...recorded }), disks: [attached(BOOT)], ...more }),
  kept: vm({ id: "101", record: record({ id: "101" }), disks: [attached(BOOT)] }),
});

const staging = (more = {}, temporaryVm = "100") => ({
  kind: "temporary",
  vm: vm({ disks: [attached(BOOT)], ...more }),
  target: vm({ id: "101", temporaryVm }),
});

describe("a VM that a driver made for itself", () => {
  test.each([
    ["goes if it is a bare duplicate", duplicate(), YES],
    ["stays if it runs", duplicate({}, { running: true }), NO],
    ["stays if it is finished", duplicate({ creatingOn: undefined }), NO],
    ["stays if a run has taken a step on it", duplicate({ origin: "template debian" }), NO],
    ["stays if it is another owner's", duplicate({ owner: "staging" }), NO],
    ["stays if it has another key", duplicate({ key: "web" }), NO],
    ["stays if it has no record", duplicate({}, { record: undefined }), NO],
    ["stays if its record is another VM's", duplicate({ id: "99" }), NO],
    ["stays if it has got a disk more", duplicate({}, { disks: [attached(BOOT), attached(DATA)] }), NO],
    [
      "stays if a volume's owner is unknown",
      staging({ disks: [attached(BOOT), attached(DATA, { ownerUnknown: "no" })] }),
      NO,
    ],
    [
      "stays if the one to keep is another owner's",
      { ...duplicate(), kept: { ...duplicate().kept, record: record({ id: "101", owner: "x" }) } },
      NO,
    ],
    ["stays if it is the one to keep", { ...duplicate(), kept: duplicate().vm }, NO],
    ["goes if it is the staging clone that the target's record names", staging(), YES],
    ["stays if that names another", staging({}, "102"), NO],
    ["stays if the staging clone runs", staging({ running: true }), NO],
    ["stays if the staging clone has got a record", staging({ record: record() }), NO],
    ["stays if the staging clone has got a spare volume", staging({ spareVolumes: [spare(DATA)] }), NO],
  ])("%s", (_rule, scrap, refusals) => {
    expect(refusalsOf(() => permitForScrap(scrap, intent(), usage()))).toEqual(refusals);
  });

  test.each([
    ["stays if another guest uses its volume", { guestId: "200" }, ["disk-in-use"]],
    ["goes with its own snapshots", { guestId: "100", snapshot: "s" }, YES],
  ])("%s", (_rule, use, refusals) => {
    expect(refusalsOf(() => permitForScrap(duplicate(), intent(), usage({ "vol-boot": [use] })))).toEqual(
      refusals,
    );
  });

  test("is all that its permit covers", () => {
    const permit = permitForScrap(duplicate(), intent(), usage());
    expect([aGuest("100"), aGuest("101")].map((thing) => permit.covers(thing))).toEqual([true, false]);
  });

  test("takes only its own volumes along", () => {
    const scrap = staging({ disks: [attached(BOOT), attached(DATA, { owned: false })] });
    expect(scrapErasure(scrap, "prod").targets).toEqual([{ volume: "vol-boot", node: NODE }]);
  });
});

describe("a volume that a destroy has left", () => {
  const remains = { kind: "remains", vm: vm(), volume: "vol-boot" };

  test.each([
    ["goes", [], YES],
    ["stays if another guest has taken it since", [{ guestId: "200" }], ["disk-in-use"]],
  ])("%s", (_rule, uses, refusals) => {
    expect(refusalsOf(() => permitForScrap(remains, intent(), usage({ "vol-boot": uses })))).toEqual(
      refusals,
    );
  });

  test("is looked for on the VM's node, and gets no permit of its own", () => {
    expect(scrapErasure(remains, "prod")).toMatchObject({
      targets: [{ volume: "vol-boot", node: NODE }],
      things: [],
    });
  });
});

describe("a root disk that a rebuild did not finish", () => {
  const unfinished = (...systemVolumes) => ({
    kind: "unfinished",
    vm: vm({ systemVolumes }),
    volume: "vol-data",
  });

  test.each([
    ["goes", unfinished(spare(BOOT), spare(DATA)), [{ guestId: "100" }], YES],
    ["stays if it is no longer that", unfinished(spare(BOOT)), [], ["vm-changed"]],
    ["stays if it is another guest's", unfinished(spare(DATA, { owned: false })), [], ["vm-changed"]],
    ["stays if another guest uses it", unfinished(spare(DATA)), [{ guestId: "200" }], ["disk-in-use"]],
    [
      "stays if a snapshot holds it",
      unfinished(spare(DATA)),
      [{ guestId: "100", snapshot: "s" }],
      ["disk-in-use"],
    ],
  ])("%s", (_rule, scrap, uses, refusals) => {
    expect(refusalsOf(() => permitForScrap(scrap, intent(), usage({ "vol-data": uses })))).toEqual(refusals);
  });

  test("is all that its permit covers", () => {
    expect(scrapErasure(unfinished(), "prod")).toMatchObject({
      targets: [{ volume: "vol-data", node: NODE }],
      things: ["vol-data"],
    });
  });
});

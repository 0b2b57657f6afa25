import { describe, expect, test } from "vitest";
import { isDisk, matchRecord } from "../../lib/kinds/guest/match";
import { OLD, REPLACED, UNMADE } from "./ask";
import { attached, DATA, GiB, LOGS, NODE, record, spare, vm } from "./build";

const [MISSING, KEPT, DOUBT] = ["missing", "kept", "in doubt"];
const LARGER = { sizeBytes: 20 * GiB };
const SMALLER = { sizeBytes: 5 * GiB };
const RENAMED = { volume: "vol-renamed" };
const ELSEWHERE = { slot: "scsi5" };
const THEIRS = { serial: "theirs" };

/** `data` and `logs` as they were adopted, without serials. */
const [ADOPTED, ADOPTED_LOGS] = [DATA, LOGS].map((each) => ({ ...each, unstamped: true }));
const stamped = (more = {}) => attached(DATA, more);
const plain = (more = {}) => attached(DATA, { serial: undefined, ...more });

/** Each row is a rule, the entries, the disks and spare volumes, and the slot at which each entry is found. */
function rules(rows, more = {}) {
  test.each(rows)("%s", (_rule, entries, found, expected) => {
    const live = vm({
      disks: found.filter(({ slot }) => slot),
      spareVolumes: found.filter(({ slot }) => !slot),
    });
    const { disks, foreign } = matchRecord(record({ disks: entries, ...more }), live);
    const outcome = (match) =>
      match.attached?.slot ?? (match.spare ? KEPT : match.isInDoubt ? DOUBT : MISSING);
    expect(disks.map(outcome)).toEqual(expected);
    expect(disks.map(({ entry }) => entry)).toEqual(entries);
    expect(foreign).toEqual(live.disks.filter(({ slot }) => !expected.includes(slot)));
  });
}

describe("a serial finds a disk", () => {
  const copy = { ...RENAMED, ...ELSEWHERE };
  const duplicates = [ADOPTED, ADOPTED_LOGS].map((each) => ({ ...each, serial: "S1" }));
  rules([
    ["under any name, in any slot", [DATA], [stamped(copy)], ["scsi5"]],
    ["that has grown", [DATA], [stamped({ ...copy, ...LARGER })], ["scsi5"]],
    ["but not a smaller one", [DATA], [stamped({ ...copy, ...SMALLER })], [MISSING]],
    ["before a name does", [DATA], [plain(), stamped(copy)], ["scsi5"]],
    ["by its name, if a copy has it too", [DATA], [stamped(RENAMED), stamped(ELSEWHERE)], ["scsi5"]],
    [
      "even in a missing disk's slot",
      [DATA, LOGS],
      [stamped(copy), stamped({ slot: "scsi2" })],
      ["scsi2", MISSING],
    ],
    [
      "but not one of two copies",
      [DATA],
      [stamped(RENAMED), stamped({ ...copy, volume: "vol-2" })],
      [MISSING],
    ],
    ["but not if two entries have it", duplicates, [plain({ ...copy, serial: "S1" })], [MISSING, MISSING]],
    [
      "not even with its name",
      duplicates,
      [plain({ slot: "scsi2", serial: "S1" }), attached(LOGS, { slot: "scsi1", serial: "S1" })],
      [DOUBT, DOUBT],
    ],
    [
      "among two that have swapped names",
      [
        { ...ADOPTED, serial: "S1" },
        { ...ADOPTED_LOGS, serial: "S2" },
      ],
      [plain({ serial: "S1", volume: LOGS.volume }), plain({ serial: "S2", slot: "scsi2" })],
      ["scsi1", "scsi2"],
    ],
  ]);
});

describe("a name finds a disk", () => {
  const off = { ...DATA, off: true };
  rules([
    ["that has lost its serial", [DATA], [plain()], ["scsi1"]],
    ["that has grown in its slot", [DATA], [plain(LARGER)], ["scsi1"]],
    ["in another slot", [DATA], [plain(ELSEWHERE)], ["scsi5"]],
    ["in its own slot before another", [DATA], [plain(ELSEWHERE), plain()], ["scsi1"]],
    ["but a slot alone does not", [DATA], [plain(RENAMED)], [MISSING]],
    ["but not with another serial", [DATA], [plain(THEIRS)], [MISSING]],
    ["but not a smaller one", [DATA], [plain(SMALLER)], [MISSING]],
    ["but not another VM's", [DATA], [plain({ owned: false })], [MISSING]],
    ["but not a larger one in another slot", [DATA], [plain({ ...LARGER, ...ELSEWHERE })], [MISSING]],
    ["but not a larger one after ours was taken off", [off], [plain(LARGER)], [MISSING]],
    ["with any serial, if it was adopted without one", [ADOPTED], [plain(THEIRS)], ["scsi1"]],
    ["with any serial, while it is being made", [{ ...DATA, isNew: true }], [plain(THEIRS)], ["scsi1"]],
    [
      "with any serial, if the stack states one",
      [{ ...DATA, managed: ["serial"] }],
      [plain(THEIRS)],
      ["scsi1"],
    ],
  ]);
  rules([["with any serial, while the VM is being made", [DATA], [plain(THEIRS)], ["scsi1"]]], {
    creatingOn: NODE,
  });
});

describe("a name in another slot", () => {
  const inLogsSlot = plain({ slot: "scsi2" });
  const moved = plain(ELSEWHERE);
  const standIn = (more = {}) => plain({ ...RENAMED, ...more });
  rules([
    [
      "is in doubt if two have swapped",
      [ADOPTED, ADOPTED_LOGS],
      [plain({ volume: LOGS.volume }), inLogsSlot],
      [DOUBT, DOUBT],
    ],
    ["is in doubt if that slot's own disk is not found", [DATA, LOGS], [inLogsSlot], [DOUBT, MISSING]],
    [
      "is ours if that one is found",
      [DATA, LOGS],
      [inLogsSlot, attached(LOGS, ELSEWHERE)],
      ["scsi2", "scsi5"],
    ],
    ["is ours if that one was taken off", [DATA, { ...LOGS, off: true }], [inLogsSlot], ["scsi2", MISSING]],
    ["is ours if the missing disk had another slot", [DATA, LOGS], [moved], ["scsi5", MISSING]],
    [
      "is no doubt about a disk that was taken off",
      [{ ...DATA, off: true }, LOGS],
      [inLogsSlot],
      [MISSING, MISSING],
    ],
    [
      "is no doubt once a serial has claimed it",
      [DATA, LOGS],
      [{ ...inLogsSlot, serial: LOGS.id }],
      [MISSING, "scsi2"],
    ],
    ["even for an adopted disk", [ADOPTED, LOGS], [{ ...inLogsSlot, serial: LOGS.id }], [MISSING, "scsi2"]],
    ["is in doubt if an equal disk is in its own", [ADOPTED], [moved, standIn()], [DOUBT]],
    ["is ours if that is larger", [ADOPTED], [moved, standIn(LARGER)], ["scsi5"]],
    ["is ours if that is another VM's", [ADOPTED], [moved, standIn({ owned: false })], ["scsi5"]],
    [
      "is ours if that is another of ours",
      [ADOPTED, LOGS],
      [moved, standIn({ serial: LOGS.id })],
      ["scsi5", "scsi1"],
    ],
    ["is ours if that lacks the serial that ours was given", [DATA], [moved, standIn()], ["scsi5"]],
    ["is ours if we had left that slot", [{ ...ADOPTED, off: true }], [moved, standIn()], ["scsi5"]],
    ["is ours if we had not filled that slot yet", [{ ...DATA, isNew: true }], [moved, standIn()], ["scsi5"]],
  ]);
});

describe("after a move of ours, the slot finds", () => {
  rules(
    [
      ["the renamed disk", [DATA], [plain(RENAMED)], ["scsi1"]],
      ["no disk with another serial", [DATA], [plain({ ...RENAMED, ...THEIRS })], [MISSING]],
      [
        "no disk for an entry that is yet to be made",
        [{ ...DATA, isNew: true }],
        [plain(RENAMED)],
        [MISSING],
      ],
      ["no disk for an entry of another slot", [LOGS], [plain(RENAMED)], [MISSING]],
      ["nothing in a slot that we did not move", [LOGS], [plain({ ...RENAMED, slot: "scsi2" })], [MISSING]],
    ],
    { moving: ["scsi1"] },
  );
});

describe("a host disk", () => {
  const host = { ...ADOPTED, hostDisk: true };
  const found = (more = {}) => plain({ hostDisk: true, owned: false, ...more });
  rules([
    ["is known by its path", [host], [found()], ["scsi1"]],
    [
      "in any slot, since paths are not renumbered",
      [host, LOGS],
      [found({ slot: "scsi2" })],
      ["scsi2", MISSING],
    ],
    ["even if the record does not call it one", [DATA], [found()], ["scsi1"]],
    ["is never a volume", [host], [plain()], [MISSING]],
  ]);
});

describe("a spare volume", () => {
  rules([
    ["is ours by name and size", [DATA], [spare(DATA)], [KEPT]],
    ["is not ours by size alone", [DATA], [spare(LOGS)], [MISSING]],
    ["is not ours if it is larger", [DATA], [spare(DATA, LARGER)], [MISSING]],
    ["is not ours if it is another VM's", [DATA], [spare(DATA, { owned: false })], [MISSING]],
    ["is in doubt if an equal disk is in the slot", [ADOPTED], [spare(DATA), plain(RENAMED)], [DOUBT]],
  ]);
});

describe("the old boot disk of a rebuild", () => {
  const unrecorded = { ...REPLACED, id: undefined };
  test.each([
    ["is found by its serial", REPLACED, RENAMED, true],
    ["or, grown, by its name in the boot slot", REPLACED, { ...LARGER, serial: undefined }, true],
    ["is not one with another serial", REPLACED, THEIRS, false],
    ["unless it was adopted without one", { ...REPLACED, unstamped: true }, THEIRS, true],
    ["or an older record has no id for it", unrecorded, THEIRS, true],
  ])("%s", (_rule, replaced, found, isFound) => {
    const disk = attached(OLD, found);
    const matches = matchRecord(record({ disks: [DATA, UNMADE], replaced }), vm({ disks: [disk] }));
    expect(matches.replaced).toBe(isFound ? disk : undefined);
  });
});

test("an old boot disk that is out of its slot is paired with its entry", () => {
  const matches = matchRecord(record({ replaced: REPLACED }), vm({ spareVolumes: [spare(OLD)] }));
  expect(matches.pushedOut).toEqual([{ entry: REPLACED, spare: spare(OLD) }]);
});

test("a CD drive is no disk", () => {
  expect([stamped(), { kind: "cdrom" }].map(isDisk)).toEqual([true, false]);
});

describe("what came with the template", () => {
  const disk = { slot: DATA.slot, volume: DATA.volume, sizeBytes: DATA.sizeBytes };
  const nic = { kind: "nic", slot: "net0" };
  const cdrom = { kind: "cdrom", slot: DATA.slot };
  test.each([
    ["is a disk of that name, with any serial", disk, plain(THEIRS), true],
    ["is not a larger one that no serial vouches for", disk, plain(LARGER), false],
    ["is not a disk of another name", disk, plain(RENAMED), false],
    ["is not a CD drive in that disk's slot", disk, cdrom, false],
    ["is a device in that slot", { slot: "net0" }, nic, true],
    ["is not a device in another", { slot: "net1" }, nic, false],
    [
      "is not a disk that has since got a device's slot",
      { slot: DATA.slot },
      plain({ serial: undefined }),
      false,
    ],
  ])("%s", (_rule, known, device, isInherited) => {
    const live = vm({ [device.kind === "disk" ? "disks" : "devices"]: [device] });
    const { inherited, foreign } = matchRecord(
      record({ inherited: [known], moving: known.volume ? [] : [known.slot] }),
      live,
    );
    expect([inherited, foreign]).toEqual(isInherited ? [[device], []] : [[], [device]]);
  });
});

describe("a NIC", () => {
  const nic = (slot, mac) => ({ kind: "nic", slot, mac });
  test.each([
    ["is found by its MAC before its slot", nic("net0", "A"), [nic("net0", "B"), nic("net1", "A")], "net1"],
    [
      "by both, if another has that MAC too",
      { ...nic("net0", "A"), off: true },
      [nic("net1", "A"), nic("net0", "A")],
      "net0",
    ],
    ["by its slot, if the MAC was changed", nic("net0", "A"), [nic("net1", "C"), nic("net0", "B")], "net0"],
    ["but not after it was taken off", { ...nic("net0"), off: true }, [nic("net0")], undefined],
    ["and not as a device of another kind", nic("net0"), [{ kind: "cdrom", slot: "net0" }], undefined],
  ])("%s", (_rule, entry, devices, slot) => {
    expect(matchRecord(record({ devices: [entry] }), vm({ devices })).devices).toEqual([
      { entry, attached: devices.find((each) => each.slot === slot) },
    ]);
  });
});

describe("while its recorded volume is still there, a serial on another", () => {
  const other = stamped(RENAMED);
  rules([
    ["is the disk, moved, if that is in its slot", [DATA], [other, spare(DATA)], ["scsi1"]],
    [
      "leaves doubt in any other slot",
      [DATA],
      [{ ...other, ...ELSEWHERE }, attached(LOGS), spare(DATA)],
      [DOUBT],
    ],
    ["is a copy, if the disk was off the VM", [{ ...DATA, off: true }], [other, spare(DATA)], [KEPT]],
  ]);
  describe("and a move of ours has not renamed it", () => {
    rules(
      [["for a stranger in its slot", [ADOPTED], [plain({ ...RENAMED, ...LARGER }), spare(DATA)], [KEPT]]],
      { moving: ["scsi1"] },
    );
  });
});

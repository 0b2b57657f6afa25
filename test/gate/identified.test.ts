import { describe, expect, test } from "vitest";
import { objections } from "./gate";
import { erasesOldBootDisk } from "../../lib/kinds/guest/gate/question";
import {
  COPY,
  deletingSeed,
  destroy,
  destroying,
  erase,
  ERASE_OLD,
  finishing,
  KEPT,
  MOVE,
  moving,
  OLD,
  pruning,
  REPLACED,
  rules,
  swapping,
  UNMADE,
  YES,
} from "./ask";
import { attached, BOOT, DATA, entry, GiB, LOGS, record, SEED, spare, step } from "./build";

const CHANGED = ["vm-changed"];
const DOUBT = ["disk-in-doubt"];
const FOREIGN = ["foreign-disk"];
const OTHER = entry("other", "scsi9");
const LARGER = { sizeBytes: 20 * GiB };
const UNKNOWN_OWNER = { owned: false, ownerUnknown: "no privilege" };

const lock = (incarnations, devices = [BOOT, DATA]) => ({ locked: { incarnations, devices } });

describe("the record must be", () => {
  rules([
    ["this owner's", destroying({ record: { owner: "staging" } }), CHANGED],
    ["this project's", destroying({ record: { project: "p2" } }), CHANGED],
    ["this VM's, not that of the one it was copied from", destroying({ record: { id: "99" } }), CHANGED],
    ["ours for a move too", moving({ record: { owner: "staging" } }), CHANGED],
  ]);
});

describe("a disk that the record has as lent", () => {
  const lent = { ...DATA, hostDisk: true };
  const having = (disk) => destroying({ entries: [BOOT, lent], disks: [attached(BOOT), disk] });
  rules([
    ["survives its VM", having({ ...attached(DATA), owned: false }), YES],
    ["is not erased once a copy that the VM owns has its place", having(attached(DATA)), DOUBT],
  ]);
});

describe("a lock may remove only the incarnation that it knows", () => {
  const another = { record: { incarnation: "b" }, intent: lock(["a"]) };
  const disk = (kept, incarnations) => ({
    entries: [BOOT, { ...kept, incarnation: "b" }],
    intent: lock(undefined, [BOOT, { ...DATA, incarnations }]),
  });
  const declared = { spec: { disks: [{ name: "data" }] } };
  const unlocked = { intent: lock(undefined, [BOOT]) };
  rules([
    ["of a VM", destroying(another), ["stray-vm"]],
    ["of a kept disk's VM", pruning(another), ["stray-vm"]],
    ["of a VM whose boot disk is written over", swapping(another), ["stray-vm"]],
    ["of an old boot disk's VM", finishing(another), ["stray-vm"]],
    ["which is any of those it lists", destroying({ ...another, intent: lock(["a", "b"]) }), YES],
    ["of a kept disk", pruning(disk(KEPT, ["a"])), ["stray-disk"]],
    ["which is erased if it is listed", pruning(disk(KEPT, ["b"])), YES],
    ["of a destroyed VM's disk", destroying(disk(DATA, ["a"])), ["stray-disk"]],
    ["even one that the stack declares", destroying({ ...disk(DATA, ["a"]), ...declared }), ["stray-disk"]],
    [
      "or that is kept",
      destroying({ ...disk(KEPT, ["a"]), disks: [attached(BOOT)], spares: [spare(DATA)] }),
      ["stray-disk"],
    ],
    ["and no kept disk that it does not list", pruning(unlocked), ["stray-disk"]],
    ["and no attached one", destroying(unlocked), ["stray-disk"]],
    ["unless that is declared, and from before incarnations", destroying({ ...unlocked, ...declared }), YES],
    [
      "or has no volume left",
      destroying({ ...unlocked, steps: [destroy(["vol-boot"])], disks: [attached(BOOT)] }),
      YES,
    ],
  ]);
});

describe("a VM is not destroyed with", () => {
  const withData = (found, known = {}) =>
    destroying({ entries: [BOOT, { ...DATA, ...known }], disks: [attached(BOOT), attached(DATA, found)] });
  const withOther = (more) => destroying({ disks: [attached(BOOT), attached(DATA), attached(OTHER, more)] });
  const rebuilding = (old) =>
    swapping({
      steps: [destroy(["vol-logs", "vol-old"])],
      reviewed: undefined,
      disks: [attached(LOGS), attached(OLD, old)],
    });
  const [first, second] = [BOOT, DATA].map((each) => ({ ...each, unstamped: true }));
  rules([
    ["a disk that someone else added", withOther(), FOREIGN],
    ["a spare volume that the record does not name", destroying({ spares: [spare(OTHER)] }), FOREIGN],
    ["a volume whose owner the storage does not tell", withOther(UNKNOWN_OWNER), ["owner-unknown"]],
    ["a disk of our name and another serial", withData({ serial: "theirs" }), FOREIGN],
    ["a smaller disk of our name", withData({ serial: undefined, sizeBytes: 5 * GiB }), FOREIGN],
    ["a larger disk of our name and no serial", withData({ ...LARGER, serial: undefined }), DOUBT],
    [
      "a kept disk's name in a slot again, with no serial",
      withData({ serial: undefined }, { off: true }),
      DOUBT,
    ],
    ["a smaller disk, though it has our serial and name", withData({ sizeBytes: GiB }), DOUBT],
    [
      "an old boot disk that has grown and has no serial",
      rebuilding({ ...LARGER, serial: undefined }),
      DOUBT,
    ],
    ["a volume that the step does not list", destroying({ steps: [destroy(["vol-boot"])] }), CHANGED],
    [
      "firmware state that the step does not list",
      destroying({ vm: { systemVolumes: [spare(OTHER)] } }),
      CHANGED,
    ],
    [
      "two disks without serials that have swapped names",
      destroying({
        entries: [first, second],
        disks: [
          attached(first, { serial: undefined, volume: second.volume }),
          attached(second, { serial: undefined, volume: first.volume }),
        ],
      }),
      [...DOUBT, ...DOUBT],
    ],
  ]);
  describe("but it is with", () => {
    rules([
      ["another VM's volume, which survives", withOther({ owned: false }), YES],
      ["a larger disk whose serial matches", withData(LARGER), YES],
      ["a disk that has lost its serial", withData({ serial: undefined }), YES],
      ["a kept disk that is back in a slot with its serial", withData({}, { off: true }), YES],
      ["a kept disk", pruning({ steps: [destroy(["vol-boot", "vol-data"])] }), YES],
    ]);
  });
});

describe("a kept disk is not erased", () => {
  const found = (more) => pruning({ spares: [spare(DATA, more)] });
  rules([
    ["if its volume is larger", found(LARGER), CHANGED],
    ["if its volume is another VM's", found({ owned: false }), CHANGED],
    ["if the storage does not tell its owner", found(UNKNOWN_OWNER), CHANGED],
    ["if it is attached", pruning({ disks: [attached(BOOT), attached(DATA)], spares: [] }), CHANGED],
    ["under another disk's name", pruning({ steps: [erase("logs", "vol-data")] }), CHANGED],
    ["under another volume's name", pruning({ steps: [erase("data", "vol-other")] }), CHANGED],
    ["while the stack declares it", pruning({ spec: { disks: [{ name: "data" }] } }), CHANGED],
    ["while the stack renames it", pruning({ spec: { disks: [{ name: "db", formerly: "data" }] } }), CHANGED],
    [
      "by a step that does not own up to data loss",
      pruning({ steps: [erase("data", "vol-data", { hazard: undefined })] }),
      CHANGED,
    ],
  ]);
});

describe("a volume that an earlier run made", () => {
  const made = (known, found) =>
    pruning({
      steps: [erase("data", "vol-data", { hazard: undefined })],
      entries: [BOOT, { ...DATA, ...known }],
      spares: [spare(DATA, found)],
      spec: { disks: [{ name: "data" }] },
      hasConsent: false,
    });
  const loose = { reference: undefined };
  rules([
    ["holds no data if it was never attached", made({ isNew: true }, loose), YES],
    ["may hold some if the config refers to it", made({ isNew: true }, {}), CHANGED],
    ["may hold some once the record no longer calls it new", made({}, loose), CHANGED],
  ]);
});

describe("a copy is not written", () => {
  const cdrom = { kind: "cdrom", slot: "scsi0", options: {} };
  const empty = { disks: [attached(LOGS)], record: { replaced: undefined } };
  const old = (more) => swapping({ disks: [attached(OLD, more)] });
  rules([
    ["over a disk with another serial", old({ serial: "theirs" }), YES, CHANGED],
    ["over a larger disk with no serial", old({ ...LARGER, serial: undefined }), DOUBT],
    [
      "over a disk, where no rebuild is recorded",
      swapping({ record: { replaced: undefined } }),
      YES,
      CHANGED,
    ],
    ["over a disk whose owner the storage does not tell", old(UNKNOWN_OWNER), ["owner-unknown"]],
    ["over a CD drive", swapping({ ...empty, vm: { devices: [cdrom] } }), YES, CHANGED],
    ["over an earlier copy that has been attached", swapping({ spares: [spare(BOOT)] }), CHANGED],
  ]);
  describe("but it is", () => {
    rules([
      ["into an empty slot", swapping(empty), YES],
      ["into the slot that the old disk has left", swapping({ disks: [], spares: [spare(OLD)] }), YES],
      ["into that slot while the old disk is in another", old({ slot: "scsi5" }), YES],
      ["before the record has an entry for it", swapping({ ...empty, entries: [LOGS] }), YES],
      ["over a larger disk whose serial matches", old(LARGER), YES],
      [
        "over an earlier copy that never was",
        swapping({ spares: [spare(BOOT, { reference: undefined })] }),
        YES,
      ],
    ]);
  });
});

test("doubt about an old boot disk shows its evidence, not the new one's", () => {
  const [{ summary }] = objections(swapping({ disks: [attached(OLD, { ...LARGER, serial: undefined })] }));
  expect(summary).toContain('"boot" as vol-old (10G, serial id-old), but the VM has vol-old (scsi0, 20G)');
});

test("attaching an old boot disk again does not erase it", () => {
  expect(erasesOldBootDisk(step("attach-disk", OLD), record({ replaced: REPLACED }))).toBe(false);
});

describe("an old boot disk", () => {
  const inSlot = (more, steps = [ERASE_OLD]) =>
    swapping({ steps, reviewed: steps, disks: [attached(OLD, more)] });
  const earlier = { record: { replacedEarlier: [{ volume: OTHER.volume }] } };
  const notYet = [...CHANGED, "not-back-up"];
  rules([
    ["is not a volume of another size", finishing({ spares: [spare(OLD, LARGER)] }), CHANGED],
    ["is not another VM's volume", finishing({ spares: [spare(OLD, { owned: false })] }), CHANGED],
    ["is not vouched for by an earlier one", finishing({ ...earlier, spares: [spare(OTHER)] }), CHANGED],
    ["is erased beside an earlier one", finishing({ ...earlier, spares: [spare(OLD), spare(OTHER)] }), YES],
    ["may be planned for while in its slot, but is not erased there", inSlot(), YES, notYet],
    ["is not planned for if it is another VM's", inSlot({ owned: false }), CHANGED, notYet],
    ["is not planned for under a name that it has lost", inSlot({ volume: OTHER.volume }), CHANGED, notYet],
    [
      "is not a volume that a disk of the record has too",
      finishing({ entries: [BOOT, { ...KEPT, volume: REPLACED.volume }], disks: [attached(BOOT)] }),
      CHANGED,
    ],
    [
      "is the one that the plan's own record names",
      destroying({
        steps: [COPY, ERASE_OLD],
        entries: [{ ...BOOT, ...REPLACED }],
        disks: [attached(OLD)],
        planned: { disks: [UNMADE], replaced: REPLACED },
      }),
      YES,
      CHANGED,
    ],
  ]);
});

describe("a move does not free", () => {
  const source = (more) => moving({ disks: [attached(BOOT), attached(DATA, more)] });
  rules([
    ["another VM's volume", source({ owned: false }), FOREIGN],
    ["a volume whose owner the storage does not tell", source(UNKNOWN_OWNER), ["owner-unknown"]],
    ["a disk that is not ours", source({ serial: "theirs" }), CHANGED],
    ["a disk that the record does not name", moving({ steps: [{ ...MOVE, name: "logs" }] }), CHANGED],
    ["a slot that the disk has yet to reach", source({ slot: "scsi5" }), YES, CHANGED],
    ["a kept disk before it is attached again", pruning({ steps: [MOVE] }), YES, CHANGED],
  ]);
});

describe("a file is not planned for", () => {
  // Just before the call, a refused file is only left out of the permit.
  const files = (more) => deletingSeed({ vm: { files: [{ ...SEED, ...more }] } });
  rules([
    ["unless it is this VM's", files({ volume: "another.iso" }), CHANGED, YES],
    ["unless it is on that node", files({ node: "pve2" }), CHANGED, YES],
    ["but it is while the steps before it have yet to free it", files({ needed: true }), YES],
  ]);
});

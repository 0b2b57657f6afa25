import { describe, expect, test } from "vitest";
import { describeEvidence, looksDifferent } from "../../lib/kinds/guest/evidence";
import { erasuresOf } from "../../lib/kinds/guest/gate/erasures";
import { holdingsOf } from "../../lib/kinds/guest/holdings";
import { matchRecord } from "../../lib/kinds/guest/match";
import { intent } from "./ask";
import { attached, entry, GiB, record, spare, step, vm } from "./build";

/* A container's mount has no serial, and has a path. */

const A = entry("a", "mp0", { path: "/a", unstamped: true });
const B = entry("b", "mp1", { path: "/b", unstamped: true });
const mounted = (known, more = {}) =>
  attached(known, { serial: undefined, options: { path: known.path }, ...more });
const renamed = (known, more = {}) => mounted(known, { volume: "vol-new", ...more });

describe("a mount whose volume has another name", () => {
  test.each([
    ["is found at its slot, path and size", [A], { disks: [renamed(A)] }, "vol-new"],
    ["is not found at another slot", [A], { disks: [renamed(A, { slot: "mp5" })] }, undefined],
    ["is not found at another path", [A], { disks: [renamed(A, { options: { path: "/x" } })] }, undefined],
    ["is not found with another size", [A], { disks: [renamed(A, { sizeBytes: 11 * GiB })] }, undefined],
    ["is not found in another guest's volume", [A], { disks: [renamed(A, { owned: false })] }, undefined],
    ["is not found once it is known to be off", [{ ...A, off: true }], { disks: [renamed(A)] }, undefined],
    [
      "is not found without a recorded path",
      [{ ...A, path: undefined }],
      { disks: [renamed(A, { options: {} })] },
      undefined,
    ],
    [
      "is not found while its old name is unused",
      [A],
      { disks: [renamed(A)], spareVolumes: [spare(B), spare(A)] },
      undefined,
    ],
    [
      "is found beside another unused volume",
      [A],
      { disks: [renamed(A)], spareVolumes: [spare(B)] },
      "vol-new",
    ],
    ["is found beside a stranger's mount", [A], { disks: [renamed(A), mounted(B)] }, "vol-new"],
    ["is not found for a host's folder", [{ ...A, hostDisk: true }], { disks: [renamed(A)] }, undefined],
    [
      "is not found if two of ours have swapped names",
      [A, B],
      { disks: [mounted(A, { volume: "vol-b" }), mounted(B, { volume: "vol-a" })] },
      undefined,
    ],
    [
      "is found if another of ours has its old name",
      [A, B],
      { disks: [renamed(A), mounted(B, { volume: "vol-a" })] },
      "vol-new",
    ],
    [
      "is not found if a stranger's mount has its old name",
      [A],
      { disks: [renamed(A), mounted(B, { volume: "vol-a" })] },
      undefined,
    ],
  ])("%s", (_rule, disks, live, volume) => {
    expect(matchRecord(record({ disks }), vm(live)).disks[0].attached?.volume).toBe(volume);
  });
});

test.each([
  [A, "/a", false],
  [A, "/x", true],
  [A, undefined, false],
  [{ ...A, path: undefined }, "/x", false],
])("a path is evidence where both sides have one (%#)", (known, path, isDifferent) => {
  expect(looksDifferent(known, mounted(A, { options: { path } }))).toBe(isDifferent);
});

test("a mount is described with its path", () => {
  expect([A, mounted(A)].map(describeEvidence)).toEqual(["vol-a (mp0, /a, 10G)", "vol-a (mp0, /a, 10G)"]);
});

test("a container's only volume without a name is its next root disk", () => {
  const live = vm({ isContainer: true, systemVolumes: [spare(A)] });
  expect(holdingsOf(live, matchRecord(record(), live)).map(({ label }) => label)).toEqual([
    "unfinished root disk",
  ]);
});

test.each([
  ["a host's folder", { hostDisk: true, owned: true }, true],
  ["another guest's volume", { owned: false }, true],
  ["a volume of its own", {}, false],
])("what is not its own by the record may be %s: %#", (_what, found, isMatched) => {
  const [{ attached: disk }] = matchRecord(
    record({ disks: [{ ...A, hostDisk: true }] }),
    vm({ disks: [mounted(A, { ...found, slot: "mp5" })] }),
  ).disks;
  expect(disk !== undefined).toBe(isMatched);
});

test.each([
  ["mp0", "/x", true],
  ["mp5", "/x", false],
])("a host's folder at %s and %s is ours: %s", (slot, path, isMatched) => {
  const live = vm({ disks: [mounted(A, { hostDisk: true, owned: false, slot, options: { path } })] });
  expect(matchRecord(record({ disks: [{ ...A, hostDisk: true }] }), live).foreign).toHaveLength(
    Number(!isMatched),
  );
});

test.each([
  [{ isContainer: true, temporaryVm: "101" }, ["vol-b"]],
  [{ isContainer: true }, ["vol-a", "vol-b"]],
  [{ temporaryVm: "101" }, ["vol-a", "vol-b"]],
])("only the volume that a scratch container is filling is left for the next look (%#)", (more, volumes) => {
  const live = vm({
    ...more,
    record: record(),
    systemVolumes: [spare(A), spare(entry("c", "mp2"))],
    localVolumes: ["vol-a", "vol-b"],
  });
  const [{ targets }] = erasuresOf([step("migrate")], { live, record: record(), intent: intent() });
  expect(targets.map(({ volume }) => volume)).toEqual(volumes);
});

import { describe, expect, test } from "vitest";
import { objections, permitFor, targetsOf } from "./gate";
import { labelOf } from "../../lib/engine/observed";
import { aGuest, aSlot } from "../../lib/kinds/guest/gate/erasures";
import {
  DELETE_SEED,
  deletingSeed,
  destroy,
  destroying,
  erase,
  finishing,
  KEPT,
  MOVE,
  moving,
  pruning,
  refusalsOf,
  swapping,
  usage,
} from "./ask";
import { BOOT, DATA, LOGS, NODE, SEED, spare, step } from "./build";

const FILE = labelOf(SEED);
const EVERYTHING = [
  ...["100", "200"].map(aGuest),
  ...["scsi0", "scsi1", undefined].map(aSlot),
  "vol-old",
  "vol-boot",
  "vol-data",
  "vol-logs",
  SEED.volume,
  FILE,
  labelOf({ ...SEED, node: "pve2" }),
];

const VOLUMES = ["vol-boot", "vol-data"];
const withSeed = (more = {}) => deletingSeed({ steps: [destroy(VOLUMES, [SEED])], ...more });
const seedUsedBy = (use) => ({ usage: usage({ [SEED.volume]: [use] }) });

describe("a permit covers no more than", () => {
  const copy = { spares: [spare(BOOT, { reference: undefined })] };
  const wholeVm = [aGuest("100"), ...VOLUMES];
  test.each([
    ["the destroyed VM, its volumes and its files", withSeed(), [...wholeVm, FILE]],
    ["those, less a file that another guest names", withSeed(seedUsedBy({ guestId: "200" })), wholeVm],
    [
      "those, with a file that its own snapshot names",
      withSeed(seedUsedBy({ guestId: "100", snapshot: "s" })),
      [...wholeVm, FILE],
    ],
    [
      "those, less what the VM does not have",
      destroying({ steps: [destroy([...VOLUMES, "vol-logs"], [SEED])] }),
      wholeVm,
    ],
    [
      "those, less a file that it has only on another node",
      withSeed({ vm: { files: [{ ...SEED, node: "pve2" }] } }),
      wholeVm,
    ],
    [
      "those, less what is not its own",
      destroying({ steps: [destroy([...VOLUMES, "vol-logs"])], spares: [spare(LOGS, { owned: false })] }),
      wholeVm,
    ],
    ["the kept disk", pruning(), ["vol-data"]],
    ["the slot that is written over, and what is in it", swapping(), [aSlot("scsi0"), "vol-old"]],
    ["those, and an unfinished copy", swapping(copy), [aSlot("scsi0"), "vol-old", "vol-boot"]],
    ["the old boot disk", finishing(), ["vol-old"]],
    ["the move's source", moving(), ["vol-data"]],
    ["the seed, for which approving the plan is the consent", deletingSeed({ hasConsent: false }), [FILE]],
    ["what each of its steps erases", deletingSeed({ steps: [DELETE_SEED, MOVE] }), ["vol-data", FILE]],
  ])("%s", (_rule, asked, covered) => {
    const permit = permitFor(asked);
    expect(EVERYTHING.filter((thing) => permit.covers(thing))).toEqual(covered);
  });
});

describe("a permit covers nothing", () => {
  test.each([
    ["for steps that erase nothing", moving({ steps: [step("detach-disk", DATA)] })],
    ["of a seed that the VM still needs", deletingSeed({ vm: { files: [{ ...SEED, needed: true }] } })],
    ["of a seed that is not the VM's", deletingSeed({ vm: { files: [] } })],
    ["of a seed that another guest names", deletingSeed(seedUsedBy({ guestId: "200" }))],
    ["of a seed that was not reviewed", deletingSeed({ reviewed: [] })],
    ["of a seed, for a program that did not end", deletingSeed({ intent: { isUnfinished: true } })],
  ])("%s", (_rule, asked) => {
    const permit = permitFor(asked);
    expect(EVERYTHING.filter((thing) => permit.covers(thing))).toEqual([]);
  });
});

test("a call may not go beyond its permit", () => {
  const permit = permitFor(pruning());
  expect(() => permit.demand(["vol-data"])).not.toThrow();
  expect(() => permit.demand(["vol-data", "vol-boot"])).toThrow("vol-boot");
});

test("a VM that has lost its record gets no permit", () => {
  expect(refusalsOf(() => permitFor(destroying({ vm: { record: undefined } })))).toEqual(["vm-changed"]);
});

test("one refused step leaves the others without a permit", () => {
  const asked = pruning({
    steps: [erase("data", "vol-data"), erase("logs", "vol-logs")],
    entries: [BOOT, KEPT, { ...LOGS, off: true, preventDestroy: true }],
    spares: [spare(DATA), spare(LOGS)],
  });
  expect(refusalsOf(() => permitFor(asked))).toEqual(["prevent-destroy"]);
});

test("a reason is given once, however many steps it stops", () => {
  const asked = deletingSeed({ steps: [DELETE_SEED, MOVE], record: { owner: "staging" } });
  expect(objections(asked).map(({ code }) => code)).toEqual(["vm-changed"]);
});

describe("users are looked for", () => {
  test.each([
    ["of a destroyed VM's volumes and files", withSeed(), [...VOLUMES, SEED.volume]],
    ["of a kept disk that is to be attached and moved", pruning({ steps: [MOVE] }), ["vol-data"]],
    [
      "of what the erasing steps erase",
      deletingSeed({ steps: [step("detach-disk", DATA), DELETE_SEED] }),
      [SEED.volume],
    ],
    ["only by a plan that erases", moving({ steps: [step("start")] }), []],
  ])("%s", (_rule, asked, volumes) => {
    expect(targetsOf(asked)).toEqual(volumes.map((volume) => ({ volume, node: NODE })));
  });
});

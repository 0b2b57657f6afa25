import { describe, expect, test } from "vitest";
import { objections } from "./gate";
import { isProtected, protectedDisks } from "../../lib/kinds/guest/gate/unprotected";
import {
  COPY,
  deletingSeed,
  destroy,
  destroying,
  erase,
  finishing,
  KEPT,
  MOVE,
  moving,
  OLD,
  pruning,
  rules,
  swapping,
  UNMADE,
  YES,
} from "./ask";
import { attached, BOOT, DATA, LOGS, spare, spec } from "./build";

const NO = ["prevent-destroy"];
const ON = { preventDestroy: true };
const OFF = { preventDestroy: false };

const midRebuild = { steps: [destroy(["vol-logs", "vol-old"])], reviewed: undefined };

describe("a VM is not destroyed", () => {
  rules([
    ["if the stack protects it, though that was never applied", destroying({ spec: ON }), NO],
    ["if the stack protects its boot disk", destroying({ spec: { bootDisk: { name: "boot", ...ON } } }), NO],
    ["if the stack protects another disk", destroying({ spec: { disks: [{ name: "data", ...ON }] } }), NO],
    ["if the record protects it", destroying({ record: ON }), NO],
    [
      "if the record does, and it has left the stack",
      destroying({ record: ON, intent: { spec: undefined } }),
      NO,
    ],
    ["if the stack's false is not applied yet", destroying({ record: ON, spec: OFF, planned: OFF }), NO],
    ["if the record protects a disk", destroying({ entries: [BOOT, { ...DATA, ...ON }] }), NO],
    [
      "if the record protects a boot disk that is being swapped",
      swapping({ ...midRebuild, entries: [LOGS, { ...UNMADE, ...ON }] }),
      NO,
    ],
    [
      "or has been pushed out",
      swapping({
        ...midRebuild,
        entries: [LOGS, { ...UNMADE, ...ON }],
        disks: [attached(LOGS)],
        spares: [spare(OLD)],
      }),
      NO,
    ],
    [
      "if the record protects a kept disk",
      pruning({ steps: [destroy(["vol-boot", "vol-data"])], entries: [BOOT, { ...KEPT, ...ON }] }),
      NO,
    ],
    [
      "and each protected disk is named once",
      destroying({
        entries: [
          { ...BOOT, ...ON },
          { ...DATA, ...ON },
        ],
        spec: { disks: [{ name: "data", ...ON }] },
      }),
      [...NO, ...NO],
    ],
  ]);
  describe("but it is", () => {
    const withoutData = { steps: [destroy(["vol-boot"])], entries: [BOOT, { ...DATA, ...ON }] };
    rules([
      [
        "in a rebuild, if only a disk that is gone is protected",
        swapping({ ...midRebuild, entries: [LOGS, UNMADE, { ...DATA, ...ON }] }),
        YES,
      ],
      [
        "if its protected boot disk is gone",
        destroying({
          steps: [destroy(["vol-data"])],
          entries: [{ ...BOOT, ...ON }, DATA],
          disks: [attached(DATA)],
        }),
        YES,
      ],
      ["once false is applied", destroying({ record: OFF, spec: OFF }), YES],
      ["once it has left the stack", destroying({ intent: { spec: undefined } }), YES],
      ["if the protected disk is gone", destroying({ ...withoutData, disks: [attached(BOOT)] }), YES],
      [
        "if the protected disk is another VM's, and survives",
        destroying({ ...withoutData, disks: [attached(BOOT), attached(DATA, { owned: false })] }),
        YES,
      ],
    ]);
  });
});

describe.each([
  ["written over", swapping, UNMADE],
  ["erased after a rebuild", finishing, BOOT],
])("a boot disk is not %s", (_what, asking, boot) => {
  rules([
    ["if the stack protects the VM", asking({ spec: ON }), NO],
    ["if the stack protects the disk", asking({ spec: { bootDisk: ON } }), NO],
    ["if the record protects the VM", asking({ record: ON }), NO],
    ["if the record protects the disk", asking({ entries: [LOGS, { ...boot, ...ON }] }), NO],
    ["if the stack's false is not applied yet", asking({ record: ON, spec: OFF, planned: OFF }), NO],
    ["but another disk's protection does not count", asking({ entries: [{ ...LOGS, ...ON }, boot] }), YES],
  ]);
});

describe("a kept disk", () => {
  rules([
    ["is not erased if the record protects it", pruning({ entries: [BOOT, { ...KEPT, ...ON }] }), NO],
    ["is erased if only another is protected", pruning({ entries: [{ ...BOOT, ...ON }, KEPT] }), YES],
    [
      "is erased during the rebuild of a VM whose boot disk is protected",
      swapping({
        steps: [erase("data", "vol-data")],
        reviewed: undefined,
        entries: [{ ...UNMADE, ...ON }, KEPT],
        disks: [attached(OLD)],
        spares: [spare(DATA)],
      }),
      YES,
    ],
  ]);
});

describe("where no data is lost, protection does not stop", () => {
  const all = {
    spec: ON,
    record: ON,
    entries: [
      { ...BOOT, ...ON },
      { ...DATA, ...ON },
    ],
  };
  rules([
    ["a move", moving(all), YES],
    [
      "a move beside an old boot disk",
      finishing({ ...all, steps: [MOVE], disks: [attached(BOOT), attached(DATA)] }),
      YES,
    ],
    ["the deleting of a seed", deletingSeed(all), YES],
    ["the first boot disk", destroying({ ...all, steps: [COPY], entries: [UNMADE], disks: [] }), YES],
    [
      "the erasing of a volume that was never attached",
      pruning({
        entries: [BOOT, { ...DATA, ...ON, isNew: true }],
        spares: [spare(DATA, { reference: undefined })],
      }),
      YES,
    ],
  ]);
});

test("the refusal names the protected disk", () => {
  const [{ summary }] = objections(destroying({ entries: [BOOT, { ...DATA, ...ON }] }));
  expect(summary).toContain('disk "data"');
});

test("the stack protects volumes, and a host disk is none", () => {
  const disks = [{ name: "data", ...ON }, { name: "logs" }, { name: "raw", device: "/dev/sdb", ...ON }];
  expect(protectedDisks(spec({ disks }))).toEqual(["data"]);
});

test.each([
  ["nothing", {}, undefined, false],
  ["the VM", ON, undefined, true],
  ["a disk", { disks: [{ name: "data", ...ON }] }, undefined, true],
  ["the platform's own guard", {}, "guard", true],
])("a stack that protects %s", (_what, props, guard, expected) => {
  expect(isProtected(spec(props), { guardingProp: () => guard })).toBe(expected);
});

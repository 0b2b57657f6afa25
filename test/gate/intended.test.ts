import { describe, expect, test } from "vitest";
import { permitFor } from "./gate";
import {
  COPY,
  deletingSeed,
  destroy,
  destroying,
  erase,
  ERASE_OLD,
  finishing,
  MOVE,
  moving,
  pruning,
  rules,
  swapping,
  UNMADE,
  YES,
} from "./ask";
import { plan, SEED, step } from "./build";

const CHANGED = ["vm-changed"];

describe("with all five conditions met", () => {
  rules([
    ["a VM may be destroyed", destroying(), YES],
    ["a kept disk may be erased", pruning(), YES],
    ["a boot disk may be written over", swapping(), YES],
    ["an old boot disk may be erased", finishing(), YES],
    ["a move may free its source", moving(), YES],
    ["a seed may be deleted", deletingSeed(), YES],
  ]);
});

describe("a program that did not run to its end", () => {
  const unfinished = { intent: { isUnfinished: true } };
  const NO = ["program-unfinished"];
  rules([
    ["destroys no VM", destroying(unfinished), NO],
    ["erases no kept disk", pruning(unfinished), NO],
    ["writes over no boot disk", swapping(unfinished), NO],
    ["erases no old boot disk", finishing(unfinished), NO],
    ["frees no move's source", moving(unfinished), NO],
    ["may add a blank disk", moving({ ...unfinished, steps: [{ ...COPY, source: undefined }] }), YES],
    ["may start a VM", moving({ ...unfinished, steps: [step("start")] }), YES],
    [
      "is refused for one step among harmless ones",
      moving({ ...unfinished, steps: [step("start"), MOVE] }),
      NO,
    ],
  ]);
});

describe("the reviewed plan must have listed", () => {
  const backup = step("update-device", { kind: "disk", name: "data", changes: [] });
  const volumes = ["vol-boot", "vol-data"];
  rules([
    ["the destroy", destroying({ reviewed: volumes.map((each) => erase("data", each)) }), YES, CHANGED],
    ["each volume that it erases", destroying({ reviewed: [destroy(["vol-boot"])] }), YES, CHANGED],
    [
      "each file that it deletes",
      deletingSeed({ steps: [destroy(volumes, [SEED])], reviewed: [destroy(volumes)] }),
      YES,
      CHANGED,
    ],
    ["this kept disk, not another", pruning({ reviewed: [erase("logs", "vol-logs")] }), YES, CHANGED],
    ["the copy that is written over a slot", swapping({ reviewed: [ERASE_OLD] }), YES, CHANGED],
    ["the erasing of what is in that slot", swapping({ reviewed: [COPY] }), YES, CHANGED],
    [
      "that erasing, under the volume's name before a migration",
      swapping({ reviewed: [step("migrate"), COPY, { ...ERASE_OLD, volume: "vol-before" }] }),
      YES,
    ],
    [
      "that erasing, even on a VM that is not finished",
      swapping({ reviewed: [COPY], record: { creatingOn: "pve1" } }),
      YES,
      CHANGED,
    ],
    ["the move, not just a change to that disk", moving({ reviewed: [backup] }), YES, CHANGED],
  ]);
});

test("the refusal names what the plan did not list", () => {
  expect(() => permitFor(swapping({ reviewed: [COPY] }))).toThrow('erase vol-old (disk "boot")');
});

describe("without consent", () => {
  const without = { hasConsent: false };
  const NO = ["consent-missing"];
  rules([
    ["no VM is destroyed", destroying(without), YES, NO],
    ["no kept disk is erased", pruning(without), YES, NO],
    ["no boot disk is written over", swapping(without), YES, NO],
    ["no old boot disk is erased", finishing(without), YES, NO],
    ["a move goes ahead, since approving the plan is the consent", moving(without), YES],
    [
      "so does a move during a rebuild",
      swapping({ ...without, steps: [{ ...MOVE, name: "logs", slot: "scsi2" }], reviewed: undefined }),
      YES,
    ],
    [
      "so does a copy into an empty slot",
      destroying({ ...without, steps: [COPY], entries: [UNMADE], disks: [] }),
      YES,
    ],
  ]);
});

describe("the gate does not take a step's word for it", () => {
  const unmarked = (each) => ({ steps: [{ ...each, hazard: undefined }], hasConsent: false });
  const reviewedFor = (more) => ({
    ...destroying(),
    review: { plan: plan(destroying().steps, more), hasConsent: true },
  });
  rules([
    [
      "a destroy needs consent",
      destroying(unmarked(destroy(["vol-boot", "vol-data"]))),
      YES,
      ["consent-missing"],
    ],
    ["so does an old boot disk", finishing(unmarked(ERASE_OLD)), YES, ["consent-missing"]],
    ["the review must be of this VM", reviewedFor({ id: "101" }), YES, CHANGED],
    ["but a new VM may have got another id", reviewedFor({ id: "101", action: "create" }), YES],
  ]);
});

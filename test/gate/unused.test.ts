import { describe, expect, test } from "vitest";
import { objections } from "./gate";
import {
  DELETE_SEED,
  deletingSeed,
  destroying,
  finishing,
  moving,
  pruning,
  rules,
  swapping,
  usage,
  YES,
} from "./ask";
import { BOOT, NODE, SEED, spare } from "./build";

const NO = ["disk-in-use"];
const GUEST = { guestId: "200", guest: 'VM 200 ("web")' };
const OWN_SNAPSHOT = { guestId: "100", snapshot: "before" };

const used = (volume, use, more) => ({ usage: usage({ [volume]: [use] }, more) });

describe("what another guest refers to is not", () => {
  const earlierCopy = { spares: [spare(BOOT, { reference: undefined })] };
  rules([
    ["destroyed with its VM", destroying(used("vol-data", GUEST)), NO],
    ["pruned", pruning(used("vol-data", GUEST)), NO],
    ["written over as an unfinished copy", swapping({ ...earlierCopy, ...used("vol-boot", GUEST) }), NO],
    ["erased after a rebuild", finishing(used("vol-old", GUEST)), NO],
    ["freed by a move", moving(used("vol-data", GUEST)), NO],
    ["planned for, if it is a seed", deletingSeed(used("seed.iso", GUEST)), NO, YES],
    ["in the way of moving another disk", moving(used("vol-boot", GUEST)), YES],
  ]);
});

describe("a use counts", () => {
  const doomed = { doomed: new Set(["200"]) };
  rules([
    ["if it is a linked clone's", destroying(used("vol-boot", { ...GUEST, isClone: true })), NO],
    ["if it is another guest's snapshot", destroying(used("vol-data", { ...GUEST, snapshot: "s" })), NO],
    ["if it is the VM's own snapshot", pruning(used("vol-data", OWN_SNAPSHOT)), NO],
    ["even one without a name", pruning(used("vol-data", { ...OWN_SNAPSHOT, snapshot: "" })), NO],
    ["but not if that goes with the VM", destroying(used("vol-data", OWN_SNAPSHOT)), YES],
    ["nor if it is the VM's own config", pruning(used("vol-data", { guestId: "100" })), YES],
    ["nor if this run destroys that guest first", destroying(used("vol-data", GUEST, doomed)), YES],
    ["which excuses no other guest", destroying(used("vol-data", { guestId: "300" }, doomed)), NO],
    ["and nothing but a destroy", pruning(used("vol-data", GUEST, doomed)), NO],
  ]);
});

describe("where the gate cannot tell", () => {
  const here = { volume: "vol-data", node: NODE };
  const unreadable = (...reaches) => ({
    usage: usage({}, { unreadable: ["200", "201"].map((id) => ({ id, reason: "node down", reaches })) }),
  });
  const allowing = (...allow) => ({ intent: { allow } });
  const BLOCKED = ["guest-unreadable"];
  const elsewhere = { ...SEED, node: "pve2" };
  rules([
    [
      "a volume that nobody looked for stays",
      pruning({ usage: { uses: new Map(), unreadable: [] } }),
      ["vm-changed"],
    ],
    ["an unreadable guest blocks what it can reach", pruning(unreadable(SEED, here)), BLOCKED],
    ["but no other volume", pruning(unreadable(SEED)), YES],
    ["nor a namesake on another node", pruning(unreadable({ ...here, node: "pve2" })), YES],
    [
      "a file is on its own node, not the VM's",
      deletingSeed({
        ...unreadable(elsewhere),
        steps: [{ ...DELETE_SEED, ...elsewhere }],
        vm: { files: [elsewhere] },
      }),
      BLOCKED,
      YES,
    ],
    ["--allow unreadable lifts that", pruning({ ...unreadable(here), ...allowing("unreadable") }), YES],
    ["--allow data-loss does not", pruning({ ...unreadable(here), ...allowing("data-loss") }), BLOCKED],
    ["and it lifts no known use", pruning({ ...used("vol-data", GUEST), ...allowing("unreadable") }), NO],
  ]);
});

test.each([
  [GUEST, 'by VM 200 ("web")'],
  [{ ...GUEST, isClone: true }, "a linked clone"],
  [OWN_SNAPSHOT, 'the snapshot "before"'],
])("the refusal names what uses it: %j", (use, words) => {
  expect(objections(pruning(used("vol-data", use)))[0].summary).toContain(words);
});

test("a first draft asks all but who uses it", () => {
  const draft = { ...destroying({ record: { preventDestroy: true } }), usage: undefined };
  expect(objections(draft).map(({ code }) => code)).toEqual(["prevent-destroy"]);
});

import { describe, expect, test } from "vitest";
import { clusterDifference, differences, termsText } from "../../lib/engine/approval";
import { destroy } from "./ask";
import { GiB, LOGS, plan, record, SEED } from "./build";
import { kind } from "./gate";
import { BOOKKEEPING, STEPS, TIDY } from "./steps";

const { start, set, create } = STEPS;

/** Saved plans compare the plans, and the bridge their texts. Both must give one answer. */
function stands(reviewed, fresh) {
  const [was, is] = [{ resources: reviewed }, { resources: fresh }];
  const isSame = differences(() => kind, was, is).length === 0;
  expect(termsText(() => kind, was) === termsText(() => kind, is)).toBe(isSame);
  return isSame;
}

const standsWith = (name, change) => stands([plan([STEPS[name]])], [plan([{ ...STEPS[name], ...change }])]);

test.each([
  ["create", { node: "pve2" }],
  ["create", { template: { name: "ubuntu" } }],
  ["record", { reasons: ["adopt"] }],
  ["set", { before: "4" }],
  ["add", { sizeBytes: 2 * GiB }],
  ["attach", { volume: "vol-logs" }],
  ["configure", { changes: [{ key: "backup" }, { key: "cache" }] }],
  ["grow", { afterBytes: 3 * GiB }],
  ["move", { before: "nfs" }],
  ["detach", { volume: "vol-logs" }],
  ["erase", { volume: "vol-logs" }],
  ["erase", { sizeBytes: GiB }],
  ["eraseFile", { node: "pve2" }],
  ["migrate", { after: "pve3" }],
  ["destroy", destroy(["vol-boot", "vol-data", "vol-logs"], [SEED])],
  ["destroy", { files: [] }],
])("a plan to %s is another one with %j", (name, change) => {
  expect(standsWith(name, change)).toBe(false);
});

test.each([
  ["create", { id: "101", record: record({ id: "101" }) }],
  ["create", { template: { id: "9001", name: "debian" } }],
  ["record", { record: record({ revision: "2" }) }],
  ["add", { slot: "scsi2", entry: LOGS }],
  ["attach", { slot: "scsi2" }],
  ["addNic", { options: { mtu: "9000", bridge: "vmbr0", tag: "7" } }],
  ["configure", { changes: [{ key: "ssd" }, { key: "backup" }] }],
  ["erase", { id: "id-data" }],
  ["destroy", destroy(["vol-data", "vol-boot"], [SEED])],
  ["destroy", { survivors: [{ volume: "vol-csi" }] }],
])("a plan to %s still stands with %j", (name, change) => {
  expect(standsWith(name, change)).toBe(true);
});

describe("a reviewed plan", () => {
  const made = (id) => plan([create], { action: "create", id });
  const idle = (id) => plan([TIDY, BOOKKEEPING], { key: "web", id });
  const db = (more = {}) => plan([STEPS.destroy], { uuid: "u1", ...more });
  test.each([
    ["stands with its steps in another order", [plan([set, start])], [plan([start, set])], true],
    ["stands with more bookkeeping", [db()], [db(), idle("101")], true],
    ["stands if a VM that it leaves alone is replaced", [idle("101")], [idle("102")], true],
    ["stands if a new VM gets another id", [made("100")], [made("101")], true],
    ["falls with one more step", [plan([set])], [plan([set, start])], false],
    ["falls with one less", [plan([set, start])], [plan([set])], false],
    ["falls with one more VM", [], [db()], false],
    ["falls with one less VM", [db()], [], false],
    ["falls if the steps are for another key", [db()], [db({ key: "web" })], false],
    ["falls if the key has another id", [db()], [db({ id: "101" })], false],
    ["falls if another VM has that id", [db()], [db({ uuid: "u2" })], false],
  ])("%s", (_rule, reviewed, fresh, isSame) => {
    expect(stands(reviewed, fresh)).toBe(isSame);
  });

  test.each([
    [db({ uuid: "u2" }), ["db: VM 100 is now another VM"]],
    [db({ id: "101" }), ["db: it is now VM 101, not 100"]],
    [db({ steps: [start] }), ['db: now needs "start"', 'db: no longer needs "destroy the VM"']],
  ])("says how it differs: %#", (fresh, words) => {
    expect(differences(() => kind, { resources: [db()] }, { resources: [fresh] })).toEqual(words);
  });
});

describe("the reviewed cluster", () => {
  const at = (path, ...marks) => ({ endpoint: `https://gw/${path}`, marks });
  test.each([
    ["is one with a node in common", at("prod", "a", "b"), at("prod", "b", "c"), undefined],
    ["is any at that address, for a plan from before marks", at("prod"), at("prod", "a"), undefined],
    [
      "is not at another path",
      at("staging", "a"),
      at("prod", "a"),
      "https://gw/staging, not https://gw/prod",
    ],
    [
      "is not another at the same address",
      at("prod", "a"),
      at("prod", "b"),
      "now answers at https://gw/prod",
    ],
    ["is not one that does not say who it is", at("prod", "a"), at("prod"), "another cluster"],
  ])("%s", (_rule, reviewed, fresh, words) => {
    expect(clusterDifference(reviewed, fresh)).toEqual(words && expect.stringContaining(words));
  });
});

import { randomBytes } from "node:crypto";
import { chmodSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { Changes, hazardsOf, lastChanges } from "../../lib/cli/bridge/changes";
import { leaveInInbox } from "../../lib/cli/bridge/inbox";
import { shownProps } from "../../lib/cli/bridge/props";
import { selectionOf, targetingProblem } from "../../lib/cli/bridge/targets";
import { BridgeNames } from "../../lib/terraform/bridge";
import { groupInputs, inputsByKey, sourcesOf } from "../../lib/terraform/bridge-inputs";
import { readRevision, writeRevision } from "../../lib/terraform/bridge-revision";
import { simulatorLab } from "../support/proxmox-bed";

const input = (name: string) => ({ $input: name, type: "text" });

describe("a revision", () => {
  const change = { revision: "r1", action: "update", hazards: "detach,waiting", changes: 'a: "-->" → b\nc' };

  test("reads back as written, from text that any comment takes", () => {
    expect(writeRevision(change)).toMatch(/^[\w:,-]+$/);
    expect(readRevision(writeRevision(change))).toEqual(change);
  });

  test("gives up lines for room, and never its hazards", () => {
    const changes = Array.from({ length: 40 }, () => randomBytes(10).toString("hex")).join("\n");
    const short = writeRevision({ ...change, changes }, 200);
    expect(short.length).toBeLessThanOrEqual(200);
    expect(readRevision(short).changes).toMatch(/^(?:\w{20}\n)+and \d+ more$/);
    expect(readRevision(writeRevision(change, 0))).toEqual({ ...change, changes: "" });
  });

  test.each([
    ["0a1b2c3d", "0a1b2c3d", "none"],
    ["r1:update::damaged", "r1", "update"],
    [undefined, "", "none"],
  ])("%s says what it can", (stored, revision, action) =>
    expect(readRevision(stored)).toEqual({ revision, action, hazards: "", changes: "" }),
  );
});

test("an edit that can only wait shows as that, although nothing is written", () => {
  const resources = [{ key: "db", revision: "r0:create", isPostponed: true, steps: [] }];
  expect(lastChanges({ resources }, { revision: "r1" }).get("db")).toMatchObject({
    revision: "r0",
    hazards: "waiting",
  });
});

describe("props", () => {
  const shown = (props, added?) =>
    shownProps({ props, added }, { input0: "4G" }, new Map([["input1", "(hidden)"]]));

  test("read the same after an edit that changes nothing", () => {
    const [a, b] = [{ name: "a" }, { name: "b" }];
    expect(shown({ cores: 1, disks: [{ ...b, formerly: "c" }, a], adopt: true })).toBe(
      shown({ disks: [a], cores: 1 }, { disks: [b], nics: [] }),
    );
    expect(shown({ rules: [a, b] })).not.toBe(shown({ rules: [b, a] }));
  });

  test("show tokens' values and constructs' keys, and nothing that grants access", () => {
    const props = {
      memory: input("input0"),
      description: { $join: ["key ", input("input1")] },
      template: { $vm: "golden" },
      url: "https://me:pw@example.com/a.iso?sig=1",
      hooks: { ready: ["curl", "https://example.com/up?token=1"] },
      password: { $secret: { from: "command", command: ["echo", "pw"] } },
      vsphere: { ignition: { key: "pw" }, extra: { "guestinfo.key": "pw" } },
    };
    expect(JSON.parse(shown(props))).toEqual({
      memory: "4G",
      description: "key (hidden)",
      template: "golden",
      url: "https://example.com/a.iso",
      hooks: { ready: ["curl", "https://example.com/up"] },
      password: "(secret)",
      vsphere: { ignition: "(not shown)", extra: { "guestinfo.key": "(not shown)" } },
    });
  });
});

describe("inputs", () => {
  test.each([
    ['${format("%s.example.com", var.a.b)}', []],
    ["${plantimestamp()}", []],
    ["${timestamp()}", ["timestamp("]],
    ['${join("a", [module.m.ips[0], local.x])}', ["local.x", "module.m.ips[0]"]],
  ])("%s may be unknown by way of %j", (expression, sources) =>
    expect(sourcesOf(expression)).toEqual(sources),
  );

  const declaration = {
    props: { defaults: { memory: input("input0") } },
    images: [{ key: "debian", props: { url: input("input1") } }],
    fleets: [{ key: "web", props: { nodes: input("input2") } }],
    vms: [
      { key: "db", props: { memory: "1G", image: { $image: "debian" }, name: input("input3") } },
      { key: "web-0", fleet: "web", props: {} },
    ],
    resources: [{ kind: "role", key: "role", props: {} }],
  };

  test("reach a resource by its image, its fleet and the defaults that it does not override", () =>
    expect(Object.fromEntries(inputsByKey(declaration))).toEqual({
      db: ["input3", "input1"],
      "web-0": ["input0", "input2"],
      role: [],
    }));

  test("go together where the same resources need them", () => {
    const sources = new Map([0, 1, 2, 3].map((index) => [`input${index}`, ["local.x"]]));
    expect(groupInputs(declaration, sources)).toEqual([
      ["input0", "input2"],
      ["input1", "input3"],
    ]);
  });
});

test.each([
  [["null_resource.dns", 'terraform_data.slotwise_other_resource["db"]'], false, undefined],
  [['terraform_data.slotwise_lab_resource[ "db" ]'], false, ["db"]],
  [['terraform_data.slotwise_lab_resource["db"]'], true, ["db/job", "web"]],
  [["terraform_data.slotwise_lab_resource"], false, ["db", "db/job", "web"]],
  [["terraform_data.slotwise_lab_resource[0]"], false, []],
])("%j, excluded %s, selects %j", (addresses, isExclusion, keys) => {
  const isSelected = selectionOf({ addresses, isExclusion }, new BridgeNames("lab"));
  expect(isSelected && ["db", "db/job", "web"].filter(isSelected)).toEqual(keys);
});

const addressOf = (spelt: string) => `terraform_data.slotwise_lab_resource["${spelt}"]`;

test.each([
  ["cafe\u0301", "caf\u00e9"],
  ["a\u00a0b", String.raw`a\u00a0b`],
  ["\u{1F600}", String.raw`\U0001f600`],
  ['${a}"%{\\', String.raw`$$` + String.raw`{a}\"%%{\\`],
])("the key %j is found as Terraform spells it", (key, spelt) => {
  const isSelected = selectionOf(
    { addresses: [addressOf(spelt)], isExclusion: true },
    new BridgeNames("lab"),
  );
  expect([key, "db"].filter(isSelected)).toEqual(["db"]);
});

test.each([
  [{ addresses: [addressOf("db"), "null_resource.dns"] }, /two runs/],
  [{ addresses: [addressOf("bd")], isExclusion: true }, /Correct the address/],
  [{ addresses: [addressOf("db"), "null_resource.dns"], isExclusion: true }, /^$/],
  [{ addresses: ["null_resource.dns", "null_resource.other"] }, /^$/],
])("%j is told %s", (targeting, fix) =>
  expect(targetingProblem(targeting, new BridgeNames("lab"), ["db"])?.fix ?? "").toMatch(fix),
);

test("no input is left in a folder that others can read", () => {
  const inbox = mkdtempSync(join(tmpdir(), "inbox-"));
  const leave = (group) => leaveInInbox({ values: { inbox, group, input0: "pw" }, sensitive: [] });
  leave("0");
  chmodSync(inbox, 0o755);
  leave("1");
  expect(readdirSync(inbox)).toEqual(["0.json"]);
  rmSync(inbox, { recursive: true });
});

test("changes show no earlier free text and no login, and a migration or a replug is a hazard", async () => {
  const lab = await simulatorLab();
  const db = (props = {}) => ({
    db: { node: "pve1", description: "planted", nics: [{ name: "lan" }], ...props },
  });
  await lab.apply(db());
  const plan = await lab.plan(db({ description: "postgres://app:planted@db/x?password=planted" }));
  const file = { declaration: { vms: [] } };
  expect(new Changes(file, plan, { inputs: {}, revision: "r1" }).of(plan.resources[0]).changes).toBe(
    "description: (earlier value) → postgres://db/x",
  );
  const hazards = async (props) => hazardsOf((await lab.plan(db(props))).resources[0]);
  expect(await hazards({ node: "pve2" })).toEqual(["move"]);
  expect(await hazards({ nics: [{ name: "lan", model: "e1000" }] })).toEqual(["detach"]);
});

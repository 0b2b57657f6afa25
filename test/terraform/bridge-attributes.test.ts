import { randomBytes } from "node:crypto";
import { describe, expect, test } from "vitest";
import { lastChanges } from "../../lib/cli/bridge/changes";
import { shownProps } from "../../lib/cli/bridge/props";
import { selectionOf } from "../../lib/cli/bridge/targets";
import { BridgeNames } from "../../lib/terraform/bridge";
import { groupInputs, inputsByKey, sourcesOf } from "../../lib/terraform/bridge-inputs";
import { readRevision, writeRevision } from "../../lib/terraform/bridge-revision";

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

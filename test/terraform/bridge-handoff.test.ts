import { randomBytes } from "node:crypto";
import { describe, expect, test } from "vitest";
import { occasionOf } from "../../lib/cli/bridge/occasion";
import { fingerprintOf, readHandoff, triggerOf, writeHandoff } from "../../lib/cli/bridge/handoff";

const grow = { type: "grow-disk", name: "data", slot: "scsi1", afterBytes: 2 };
const settled = (key, revision) => ({ key, id: "100", action: "none", steps: [], revision });
const changed = (key, revision, steps = [grow]) => ({ ...settled(key, revision), action: "update", steps });
const destroyed = (key, revision) => ({
  ...changed(key, revision, [{ type: "destroy", volumes: [], files: [] }]),
  action: "destroy",
});

describe("the trigger", () => {
  const trigger = (fresh, ...vms) => triggerOf({ resources: vms }, fresh);
  const inState = trigger("r1", settled("a", "r0"), changed("b"));

  test("stays once the work is done", () => {
    expect(trigger("r2", settled("a", "r0"), settled("b", "r1"))).toBe(inState);
    expect(trigger("r2", settled("a", "r0"), settled("b", "r1:update:detach"))).toBe(inState);
    for (const going of [destroyed("b", "r1"), destroyed("b"), { ...changed("b", "r1"), action: "release" }])
      expect(trigger("r2", settled("a", "r0"), going)).toBe(trigger("r3", settled("a", "r0")));
  });

  test.each([
    ["drift", [changed("b", "r1")]],
    ["a removal", [destroyed("b", "r1")]],
    ["a blocked VM", [{ ...settled("b", "r1"), blocked: {} }]],
  ])("moves for %s", (_what, vms) => expect(trigger("r2", settled("a", "r0"), ...vms)).not.toBe(inState));
});

describe("the fingerprint", () => {
  const fingerprint = (...vms) =>
    fingerprintOf({ platform: "proxmox", resources: vms.map((vm) => ({ kind: "vm", ...vm })) });
  const add = (slot, options) => changed("a", "r", [{ type: "add-disk", name: "wal", slot, options }]);

  test("overlooks a slot or vmid that was taken since, and the order of keys", () => {
    expect(fingerprint(add("scsi1", { a: 1, b: 2 }))).toBe(fingerprint(add("scsi2", { b: 2, a: 1 })));
    const create = (id) => ({ ...changed("a", undefined, [{ type: "create", id }]), action: "create", id });
    expect(fingerprint(create("100"))).toBe(fingerprint(create("101")));
  });

  test("notices any other work, and another VM", () => {
    const fingerprints = [
      fingerprint(changed("a")),
      fingerprint(changed("a", "r", [{ ...grow, afterBytes: 3 }])),
      fingerprint(changed("a"), destroyed("b")),
      fingerprint({ ...changed("a"), id: "101" }),
      fingerprint({ ...changed("a"), uuid: "another" }),
    ];
    expect(new Set(fingerprints).size).toBe(fingerprints.length);
  });
});

test("a handoff holds a large fleet's inputs, and refuses what no variable can hold", () => {
  const script = randomBytes(4000).toString("hex");
  const inputs = Object.fromEntries(Array.from({ length: 1000 }, (_, i) => [`input${i}`, `${script}${i}`]));
  expect(readHandoff(writeHandoff({ inputs })).inputs).toEqual(inputs);
  expect(() => writeHandoff({ inputs: { input0: randomBytes(200_000).toString("hex") } })).toThrow(
    "the limit is 120K",
  );
});

test.each([
  ["terraform destroy -auto-approve", "destroy"],
  ["tofu -chdir=x apply -destroy", "destroy"],
  ["terraform apply -replace=null_resource.x", "replacement"],
  ["terraform apply -destroy=false --replace null_resource.x", "replacement"],
  ["terraform apply plan.out", "saved-plan"],
])("%s is taken for a %s", (command, occasion) => expect(occasionOf(command.split(" "))).toBe(occasion));

import { Vm } from "slotwise";
import { describe, expect, onTestFinished, test } from "vitest";
import { plansJson } from "../../lib/cli/json";
import { planLines } from "../../lib/cli/render/plan";
import { print } from "../../lib/cli/render/text";
import { PlatformError } from "../../lib/engine/faults";
import { platformOf, PLATFORMS } from "../../lib/platforms";
import { formatLock, parseLock } from "../../lib/slots/lock-format";
import { Lab } from "../support/lab";
import { simulatorLab } from "../support/proxmox-bed";
import { Note, notesOn, Wall, wallPlatform } from "./wall";

/* A kind and a platform that the engine has never heard of get its promises, with one line in a registry each. */

function register(list, entry) {
  list.push(entry);
  onTestFinished(() => void list.pop());
}

function wallLab() {
  const wall = { notes: new Map(), log: [] };
  register(PLATFORMS, wallPlatform(wall));
  return { wall, lab: new Lab({ env: {}, pace: 0, cluster: (stack) => new Wall(stack, "wall") }) };
}

const notes = (byKey) => (cluster) =>
  Object.entries(byKey).map(([key, props]) => new Note(cluster, key, props));

describe("a platform of its own", () => {
  test("makes, changes, renames and removes, in the order of dependencies", async () => {
    const { wall, lab } = wallLab();
    await lab.apply(notes({ a: { text: "1", after: "b" }, b: { text: "2" } }));
    await lab.apply(notes({ a: { text: "3" }, c: { text: "2", formerly: "b" } }));
    await lab.apply(notes({ c: { text: "2" } }));
    expect(wall.log).toEqual(["create b", "create a", "write a", "write c", "destroy a"]);
    expect([...lab.lock.read("lab-wall").resources.keys()]).toEqual(["c"]);
  });

  test("refuses bad props, and what is not ours until it is adopted", async () => {
    const { wall, lab } = wallLab();
    expect(() => lab.specOf(notes({ a: { txt: "1" } }))).toThrow('Did you mean "text"?');
    wall.notes.set("7", { id: "7", name: "a", text: "theirs", version: "" });
    expect(await lab.refusal(notes({ a: { text: "1" } }))).toContain(
      'note 7 ("a") already exists, and has no slotwise record.',
    );
    await lab.apply(notes({ a: { text: "1", adopt: true } }));
    expect(wall.log).toEqual(["write a"]);
  });

  test("erases only what the gate permits", async () => {
    const { wall, lab } = wallLab();
    const guarded = notes({ a: { text: "1", preventDestroy: true } });
    await lab.apply(guarded);
    expect(await lab.refusal(guarded, { mode: "destroy" })).toContain("marked preventDestroy");
    const between = () => (wall.uses = { a: [{ guestId: "9", guest: "note 9" }] });
    expect((await lab.tryApply({}, { between })).problems).toContain("a is in use by note 9");
    wall.uses = {};
    const { resources } = await lab.withRun({}, async (run) => run.apply(await run.plan()));
    expect(resources[0].problems.map(({ code }) => code)).toEqual(["consent-missing"]);
    expect(wall.notes.size).toBe(1);

    wall.notes.clear();
    expect(await lab.refusal(guarded)).toContain("It was note 1, and has vanished although it is protected.");
  });

  test("looks again after a lost reply, and repeats nothing", async () => {
    const { wall, lab } = wallLab();
    await lab.apply(notes({ a: { text: "1" } }));
    wall.afterWrite = () =>
      Promise.reject(new PlatformError("uncertain", { code: "internal", summary: "Lost." }));
    await lab.apply(notes({ a: { text: "2" } }));
    expect(wall.log).toEqual(["create a", "write a"]);
  });
});

test("a second kind beside VMs is planned, shown, locked and put out with them", async () => {
  const wall = { notes: new Map(), log: [] };
  register(platformOf("proxmox").kinds, notesOn(wall));
  const lab = await simulatorLab();
  const stack = (cluster) => [
    new Vm(cluster, "db"),
    new Note(cluster, "memo", { text: "hello", after: "db" }),
  ];
  const events = [];
  const { plan } = await lab.apply(stack, { onEvent: ({ type, key }) => events.push(`${key} ${type}`) });
  expect(events.indexOf("memo started")).toBeGreaterThan(events.indexOf("db finished"));

  expect(print(planLines([plan]))).toContain('+ memo: create\n    write "hello"\n\nPlan: 2 to create.');
  expect(plansJson([plan]).clusters[0]).toMatchObject({
    vms: [{ key: "db" }],
    resources: [{ kind: "note", key: "memo", changes: ['write "hello"'] }],
  });
  const stored = parseLock(formatLock(new Map([["lab-pve", lab.lock.read("lab-pve")]])), "lock");
  expect([...stored.get("lab-pve").resources].map(([key, { kind }]) => [key, kind])).toEqual([
    ["db", undefined],
    ["memo", "note"],
  ]);
  expect((await lab.withRun(stack, (run) => run.outputs())).get("note").get("memo")).toEqual({
    text: "hello",
  });

  const swapped = (cluster) => [
    new Note(cluster, "db", { text: "x" }),
    new Note(cluster, "memo", { text: "hello" }),
  ];
  expect(() => lab.specOf(swapped)).toThrow(/the VM "db", and that cannot turn into this \w+/);
});

import fc from "fast-check";
import { spawnSync } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { fileLock, findLockPath } from "../../lib/slots/lock-file";
import { formatLock, parseLock } from "../../lib/slots/lock-format";
import { scratchDir } from "../constructs/support";

const disk = (name, slot) => ({ kind: "disk", name, slot });
const cluster = (vms) => ({ project: "c0ffee", route: "bridge", resources: new Map(Object.entries(vms)) });
const textOf = (vms) => formatLock(new Map([["lab-pve", cluster(vms)]]));
const read = (text) => parseLock(text, "slotwise.lock.json").get("lab-pve");

const VMS = {
  "worker-10": { devices: [] },
  "worker-2": { id: "102", devices: [{ ...disk("wal", "scsi2"), removed: true }, disk("data", "scsi1")] },
};
const TEXT = `{
  "version": 1,
  "entries": [
    {"owner":"lab-pve","project":"c0ffee","route":"bridge"},
    {"owner":"lab-pve","vm":"worker-2","id":"102"},
    {"owner":"lab-pve","vm":"worker-2","kind":"disk","name":"data","slot":"scsi1"},
    {"owner":"lab-pve","vm":"worker-2","kind":"disk","name":"wal","slot":"scsi2","removed":true},
    {"owner":"lab-pve","vm":"worker-10"}
  ]
}
`;

describe("the format", () => {
  test("is sorted, with one line for each device", () => expect(textOf(VMS)).toBe(TEXT));

  test("keeps any names as they are", () => {
    const name = fc.oneof(
      fc.string({ unit: "binary", minLength: 1 }),
      fc.constantFrom("__proto__", '}\n{"a":', '":"'),
    );
    fc.assert(
      fc.property(name, name, name, (owner, key, device) => {
        const vms = new Map([[key, { devices: [disk(device, "scsi1")] }]]);
        const contents = new Map([[owner, { ...cluster({}), resources: vms }]]);
        expect(parseLock(formatLock(contents), "lock")).toEqual(contents);
      }),
      { seed: 1 },
    );
  });

  test.each([
    ["a byte-order mark and CRLF", `\uFEFF${TEXT.replaceAll("\n", "\r\n")}`],
    ["a formatter's layout", JSON.stringify(JSON.parse(TEXT), undefined, 4)],
    ["a comma after the last line", TEXT.replace('"worker-10"}', '"worker-10"},')],
    ["a line twice", TEXT.replace(/.*"data".*\n/, "$&$&")],
  ])("reads %s", (_what, text) => expect(read(text)).toEqual(read(TEXT)));

  test.each([
    [TEXT.replace(/.*"data".*\n/, "<<<<<<< HEAD\n$&"), "merge conflict marker on line 6"],
    [TEXT.slice(0, 100), "not JSON"],
    ["", "it is empty"],
    ['{ "name": "my-project" }', "not a slotwise lock"],
    ['{ "version": 3 }', "Upgrade slotwise"],
    [TEXT.replace('"scsi1"', "1"), "Entry 3 of the lock is damaged (slot"],
    [TEXT.replace('"slot":"scsi1"', '"slot":"scsi1","slot":"scsi3"'), 'the key "slot" twice'],
    [TEXT.replace('"wal"', '"data"').replace("bridge", "telmate"), 'two lines for disk "data" of "worker-2"'],
    [
      TEXT.replace(/.*c0ffee.*\n/, (line) => line + line.replace("bridge", "telmate")),
      "two lines for the cluster",
    ],
    [TEXT.replace(/.*c0ffee.*\n/, ""), "no line with its project id"],
  ])("refuses damage %#", (text, words) => expect(() => read(text)).toThrow(words));

  test("survives a merge that keeps both sides", () => {
    const dir = scratchDir();
    const base = { db: { devices: [disk("a", "scsi1")] } };
    const sides = {
      ours: { db: { devices: [disk("a", "scsi1"), disk("b", "scsi2")] } },
      base,
      theirs: { ...base, web: { devices: [disk("c", "scsi1")] } },
    };
    for (const [name, vms] of Object.entries(sides)) writeFileSync(join(dir, name), textOf(vms));
    const merged = spawnSync("git", ["merge-file", "--union", "-p", ...Object.keys(sides)], { cwd: dir });
    expect(read(merged.stdout.toString())).toEqual(cluster({ ...sides.theirs, ...sides.ours }));
  });
});

describe("the file", () => {
  const lockWith = (text) => {
    const path = join(scratchDir(), "slotwise.lock.json");
    writeFileSync(path, text);
    return path;
  };

  test("is found beside the nearest project file", () => {
    const dir = scratchDir();
    mkdirSync(join(dir, "infra/stacks"), { recursive: true });
    writeFileSync(join(dir, "package.json"), "{}");
    writeFileSync(join(dir, "infra/cdktf.json"), "{}");
    expect(findLockPath(join(dir, "infra/stacks"))).toBe(join(dir, "infra/slotwise.lock.json"));
  });

  test("is not rewritten when nothing changes", () => {
    const path = lockWith(TEXT.replaceAll("\n", "\r\n"));
    const { ino } = statSync(path);
    fileLock(path).write("lab-pve", cluster(VMS));
    expect(statSync(path).ino).toBe(ino);
  });

  test("keeps what another process has written for another owner", () => {
    const path = lockWith(TEXT);
    const lock = fileLock(path);
    lock.read("lab-pve");
    fileLock(path).write("other", cluster({}));
    lock.write("lab-pve", cluster({}));
    expect([...parseLock(readFileSync(path, "utf8"), path).keys()]).toEqual(["lab-pve", "other"]);
  });

  test("is written even if a killed writer left its mark", () => {
    const path = lockWith(TEXT);
    mkdirSync(`${path}.writing`);
    utimesSync(`${path}.writing`, 0, 0);
    fileLock(path).write("lab-pve", cluster({}));
    expect(fileLock(path).read("lab-pve").resources.size).toBe(0);
    expect(readdirSync(join(path, ".."))).toEqual(["slotwise.lock.json"]);
  });

  test("is left as it is when it is damaged", () => {
    const path = lockWith("{");
    expect(() => fileLock(path).write("lab-pve", cluster({}))).toThrow(path);
    expect(readFileSync(path, "utf8")).toBe("{");
  });

  test("when frozen, overlooks ids and gone VMs, and refuses the rest", () => {
    const path = lockWith(TEXT);
    const write = (vms) => fileLock(path, { frozen: true }).write("lab-pve", cluster(vms));
    write({ "worker-2": { ...VMS["worker-2"], id: "555" } });
    expect(() => write({ ...VMS, web: { devices: [] } })).toThrow(/frozen.*"vm":"web"/);
    expect(() => write({ "worker-2": { devices: [disk("data", "scsi1")] } })).toThrow(/frozen.*"wal"/);
    expect(readFileSync(path, "utf8")).toBe(TEXT);

    const missing = join(scratchDir(), "slotwise.lock.json");
    expect(() => fileLock(missing, { frozen: true }).write("lab-pve", cluster(VMS))).toThrow("frozen");
    expect(existsSync(missing)).toBe(false);
  });
});

import { expect, test } from "vitest";
import { Board } from "../../lib/cli/progress/board";
import { plainProgress } from "../../lib/cli/progress/plain";
import { planLines } from "../../lib/cli/render/plan";
import { resultLines } from "../../lib/cli/render/result";
import { print } from "../../lib/cli/render/text";
import { note, warning } from "../../lib/spec/diagnostic";
import { GiB } from "../../lib/spec/size";

const vm = (key, fields = {}) => ({
  kind: "vm",
  key,
  action: "none",
  id: "100",
  node: "pve1",
  steps: [],
  slots: [],
  waiting: [],
  ...fields,
});
const disk = (index, status = "ours") => ({
  kind: "disk",
  slot: `scsi${index}`,
  name: status === "foreign" ? undefined : `data-${index}`,
  status,
  volume: `ceph:disk-${index}`,
  sizeBytes: GiB,
});
const render = (fields, color = false) =>
  print(
    planLines([
      {
        path: "lab/pve",
        platform: "proxmox",
        options: { mode: "apply" },
        resources: [],
        strays: [],
        diagnostics: [],
        ...fields,
      },
    ]),
    { color },
  );
const range = (count) => Array.from({ length: count }, (_, index) => index);

test("an empty plan is one line, even with bookkeeping", () => {
  const steps = [{ type: "record", reasons: [], effect: "live" }];
  expect(render({ resources: [vm("db", { steps })] })).toBe("No changes.\n");
});

test("a count says VMs only while all that it counts are VMs", () => {
  const done = (kind) => ({ kind, key: kind, status: "done", problems: [], warnings: [], waiting: [] });
  expect(print(resultLines([done("vm"), done("vm")], true))).toBe("Done: 2 VMs.\n");
  expect(print(resultLines([done("vm"), done("pool")], true))).toBe("Done: 2 resources.\n");
});

test("a plan with some of everything", async () => {
  const nas = vm("nas", {
    action: "update",
    steps: [
      { type: "set", key: "memory", before: "4G", after: "8G", effect: "staged" },
      { type: "detach-disk", name: "data-1", slot: "scsi1", volume: "ceph:disk-1", effect: "live" },
      { type: "shutdown", reason: "to apply the memory", effect: "live", hazard: "downtime" },
      { type: "start", effect: "live" },
    ],
    slots: [
      disk(0, "inherited"),
      disk(1, "kept"),
      ...range(12).map((index) => disk(index + 2)),
      disk(20, "foreign"),
    ],
  });
  const volumes = [{ label: 'disk "boot"', volume: "ceph:vm-101-disk-0", sizeBytes: 20 * GiB }];
  const survivors = [{ volume: "ceph:vm-9999-pvc-1" }];
  const old = vm("old", {
    action: "destroy",
    id: "101",
    steps: [{ type: "destroy", volumes, survivors, files: [], effect: "live", hazard: "data-loss" }],
  });
  const away = vm("away", {
    action: "blocked",
    blocked: warning({ code: "down", summary: "Node pve2 is down." }),
  });
  const workers = range(40).map((index) => vm(`worker-${index}`, { waiting: ["balloon: unset → 0"] }));
  const text = render({
    resources: [away, nas, old, ...workers],
    strays: [{ kind: "vm", key: "theirs", id: "140", name: "theirs", node: "pve3" }],
    diagnostics: workers.map(({ key }) =>
      note({ code: "image", path: key, summary: "Its image is older.", fix: "Use --rebuild." }),
    ),
  });
  await expect(text).toMatchFileSnapshot("golden/everything.txt");
});

test("users' text cannot move the cursor, or forge a line", () => {
  const hostile = "\u001b[2J\u009b1A\r\u202e\nNo changes.";
  const steps = [{ type: "set", key: "description", after: hostile, effect: "live" }];
  const plan = {
    resources: [
      vm(hostile, { action: "update", steps, slots: [{ ...disk(0), name: hostile }], waiting: [hostile] }),
    ],
    diagnostics: [note({ code: "note", path: hostile, summary: hostile, fix: hostile })],
  };
  expect(render(plan).replaceAll("\n", "")).not.toMatch(/[\p{Cc}\p{Bidi_Control}]/u);
  expect(render(plan)).not.toMatch(/^No changes/m);
  expect(render(plan, true)).not.toContain("\u001b[2J");
});

test("the live view of 1,000 VMs is a few lines, with a bar for a transfer", () => {
  const board = new Board(1000);
  for (const index of range(1000)) board.record({ type: "started", key: `vm-${index}` });
  for (const index of range(500)) {
    board.record({
      type: "finished",
      key: `vm-${index}`,
      result: { status: index === 0 ? "failed" : "done" },
    });
  }
  board.record({
    type: "transfer",
    key: "vm-500",
    transfer: { label: "upload", doneBytes: GiB, totalBytes: 4 * GiB },
  });
  expect(board.title).toBe("██████████░░░░░░░░░░ 499 of 1000 done, 1 failed");
  expect(board.lines(2)).toEqual([
    "vm-500  █████░░░░░░░░░░░░░░░ 1G of 4G  upload",
    "vm-501  starting",
    "and 498 more",
  ]);
});

test("a log gets a line for each tenth of a transfer", () => {
  const lines = [];
  const progress = plainProgress((text) => lines.push(text));
  for (const doneBytes of range(1001)) {
    progress.onEvent({
      type: "transfer",
      key: "db",
      transfer: { label: "upload", doneBytes, totalBytes: 1000 },
    });
  }
  expect(lines).toHaveLength(11);
  expect(lines.at(-1)).toBe("db: upload: 1000B of 1000B");
});

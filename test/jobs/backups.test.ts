import { BackupJob, VmFleet } from "slotwise";
import { describe, expect, test } from "vitest";
import { tokenWithout } from "../cluster/support";
import { idsOf } from "../day-two/support";
import { textOf } from "../support/lab";
import { simulatorLab } from "../support/proxmox-bed";
import {
  backUpAndDelete,
  jobsOf,
  NIGHTLY,
  refusalOf,
  requestsOfPlan,
  SHARED_DISK,
  warningsOf,
  withJob,
} from "./support";

const BOTH = { db: { vmid: 100 }, dns: { vmid: 101 } };
const theirJob = (lab, job) =>
  lab.bed.api.write("POST", "/cluster/backup", { id: "theirs", ...NIGHTLY, ...job });

const EVERYTHING = {
  keep: { last: 2, daily: 7, weekly: 0 },
  mode: "stop",
  compression: "none",
  enabled: false,
  repeatMissed: true,
  node: "pve1",
  notes: "{{guestname}}\nC:\\new",
  protectBackups: true,
  bandwidthKiBPerSecond: 0,
  fleecingStorage: "local-lvm",
  mailTo: ["ops@example.com", "root"],
  mailWhen: "failure",
  description: 'a, b=c & "d" 100% é',
};

test("every option is applied, drafted back, and dropped, and other people's stay", async () => {
  const lab = await simulatorLab();
  const stack = withJob(BOTH, { guests: ["db", "dns"], ...EVERYTHING });
  await lab.apply(stack);
  await lab.bed.api.write("PUT", "/cluster/backup/nightly", { ionice: 3 });
  expect(await jobsOf(lab)).toMatchObject([
    {
      vmid: "100,101",
      "prune-backups": { "keep-daily": "7" },
      "notes-template": "{{guestname}}\\nC:\\\\new",
    },
  ]);
  const draft = await lab.withRun(stack, async (_, driver) => {
    const { store } = (await driver.load("backup-job")).driver;
    return store.draft(await store.read("nightly"));
  });
  expect(draft.props).toEqual({
    name: "nightly",
    guests: [100, 101],
    ...NIGHTLY,
    ...EVERYTHING,
    keep: { last: 2, daily: 7 },
  });
  expect(draft.remarks.join()).toContain("ionice");
  expect(await lab.changes(withJob(BOTH, draft.props))).toEqual([]);

  await lab.apply(withJob(BOTH, { guests: ["dns", "db"] }));
  const [{ comment, "next-run": _next, ...job }] = await jobsOf(lab);
  expect(job).toEqual({ id: "nightly", type: "vzdump", enabled: 1, vmid: "100,101", ionice: 3, ...NIGHTLY });
  expect(comment).toMatch(/^slotwise:/);
});

test("a job goes from guests to a new pool, to all, and back", async () => {
  const lab = await simulatorLab();
  const pooled = { ...BOTH, db: { vmid: 100, proxmox: { pool: "team" } } };
  for (const [vms, job, expected] of [
    [BOTH, { guests: ["db", 9000] }, { vmid: "100,9000" }],
    [pooled, { pool: "team", keep: "all" }, { pool: "team" }],
    [BOTH, { all: true, exclude: ["dns"], keep: "all" }, { all: 1, exclude: "101" }],
    [BOTH, { all: true }, { all: 1 }],
    [BOTH, { guests: ["dns"] }, { vmid: "101" }],
  ]) {
    await lab.apply(withJob(vms, job));
    const [{ vmid, pool, all, exclude }] = await jobsOf(lab);
    expect({ vmid, pool, all, exclude }).toEqual(expected);
  }
  await lab.apply(withJob(BOTH, { guests: ["dns"] }), { mode: "destroy" });
  expect(await jobsOf(lab)).toEqual([]);
});

test("a fleet's members join with the ids that they really get, and leave before they are destroyed", async () => {
  const lab = await simulatorLab();
  const stack = (count) => (pve) =>
    new BackupJob(pve, "nightly", {
      ...NIGHTLY,
      guests: [new VmFleet(pve, "web", { count, vm: { power: "stopped" } })],
    });
  const { next, changes } = await lab.apply(stack(2), {
    between: () => lab.bed.controls.addVm("pve2", 100, { name: "theirs" }),
  });
  expect(changes).toContain("vmid: unset → web-0 (new), web-1 (new)");
  const ids = idsOf(next);
  expect(await jobsOf(lab)).toMatchObject([{ vmid: `${ids["web-0"]},${ids["web-1"]}` }]);
  await lab.apply(stack(1));
  expect(
    lab.bed
      .writes()
      .slice(-2)
      .map(({ method }) => method),
  ).toEqual(["PUT", "DELETE"]);
});

test("a job that exists needs `adopt`, and keeps its comment", async () => {
  const lab = await simulatorLab();
  await theirJob(lab, { all: true, comment: "by hand" });
  expect(await lab.refusal(withJob(BOTH, { name: "theirs", guests: ["db"] }))).toContain("adopt: true");
  await lab.apply(withJob(BOTH, { name: "theirs", guests: ["db"], adopt: true }));
  expect(await jobsOf(lab)).toMatchObject([
    { vmid: "100", comment: expect.stringMatching(/^by hand slotwise:/) },
  ]);
});

test("a long revision gives way to a comment that needs its room", async () => {
  const lab = await simulatorLab();
  await lab.apply(withJob(BOTH, { guests: ["db"] }), { revision: "r".repeat(200) });
  await lab.apply(withJob(BOTH, { guests: ["db"], description: "x".repeat(200) }));
  expect(await jobsOf(lab)).toMatchObject([{ comment: expect.stringMatching(/^x{200} slotwise:(?!.*rrr)/) }]);
});

test("jobs cost one request in a plan with no changes, however many", async () => {
  const lab = await simulatorLab();
  await lab.apply(withJob(BOTH));
  const without = await requestsOfPlan(lab, withJob(BOTH));
  const stack = (pve) => {
    withJob(BOTH, { guests: ["db"] })(pve);
    for (const id of ["a", "b/c", "7"]) new BackupJob(pve, id, { ...NIGHTLY, all: true });
  };
  await lab.apply(stack);
  expect(await requestsOfPlan(lab, stack)).toBe(without + 1);
});

test("bad input is refused, with nothing written", async () => {
  const lab = await simulatorLab();
  for (const [job, words] of [
    [{ schedule: "25:00" }, 'does not take "25:00"'],
    [{ schedule: "1999-01-01" }, "never comes round"],
    [{ schedule: "02:30\nall 1" }, "is not a schedule"],
    [{ schedule: undefined }, "required"],
    [{ storage: "pbs" }, 'There is no storage "pbs"'],
    [{ storage: "local-lvm" }, "holds no backups. Use one of local."],
    [{ fleecingStorage: "a,b=c" }, "the name of a storage"],
    [{ guests: [] }, "no job without a guest"],
    [{ guests: undefined }, "exactly one of"],
    [{ all: true }, "It states guests and all"],
    [{ exclude: ["dns"] }, "Only a job for all"],
    [{ guests: [555] }, "There is no guest 555"],
    [{ guests: ["nobody"] }, "a guest or fleet of this cluster"],
    [{ guests: undefined, pool: "none" }, 'There is no pool "none"'],
    [{ node: "pve9" }, 'no node "pve9"'],
    [{ keep: { daily: -1 } }, "keep.daily"],
    [{ keep: { days: 7 } }, 'no prop "days"'],
    [{ notes: "{{host}}" }, "cannot fill in {{host}}"],
    [{ name: "1st" }, 'does not take "1st"'],
    [{ mailTo: "a b" }, "email address"],
    [{ description: "x".repeat(400) }, "longer than the 512"],
    [{ description: 'slotwise:{"v":1}' }, "starts the record"],
  ])
    expect(await refusalOf(lab, withJob(BOTH, { guests: ["db"], ...job }))).toContain(words);
  expect(lab.bed.writes()).toEqual([]);
});

test.each([
  [/Sys.Modify/, "Sys.Modify on /"],
  [/Datastore.Allocate$/, "Datastore.Allocate on /storage/local"],
  [/VM.Backup/, "VM.Backup on /pool/team"],
])("a login without %s is refused at plan", async (lacking, words) => {
  const lab = await simulatorLab({ world: { pools: ["team"] } });
  await tokenWithout(lab, lacking);
  expect(await lab.refusal(withJob({}, { pool: "team" }))).toContain(words);
});

describe("what a job skips", () => {
  const scratch = {
    vmid: 100,
    proxmox: { pool: "team" },
    disks: [SHARED_DISK, { name: "tmp", size: "1G", backup: false }],
  };

  test.each([{ guests: ["db"] }, { pool: "team" }, { all: true }])(
    "is warned of for %j, also with no change",
    async (job) => {
      const lab = await simulatorLab();
      const { plan, next } = await lab.apply(withJob({ db: scratch }, job));
      for (const each of [plan, next])
        expect(textOf(each, "warning")).toContain('of "db" leave out "tmp" (backup is off).');
      const included = { ...scratch, disks: [SHARED_DISK, { name: "tmp", size: "1G" }] };
      expect(await warningsOf(lab, withJob({ db: included }, job))).toBe("");
      expect(await warningsOf(lab, withJob({ db: scratch }, { all: true, exclude: ["db"] }))).toBe("");
    },
  );

  test("includes other people's disks, and guests on another node", async () => {
    const lab = await simulatorLab();
    await lab.apply(withJob(BOTH, { guests: ["db"] }));
    const { slot } = await lab.bed.attachForeignDisk("100");
    expect(await warningsOf(lab, withJob(BOTH, { guests: ["db"] }))).toContain(`leave out ${slot}`);
    expect(await warningsOf(lab, withJob(BOTH, { guests: ["db"], node: "pve2" }))).toContain(
      'skips "db", which is on pve1',
    );
  });
});

describe("an earlier guest's backups", () => {
  test("keep a new guest off that id, for our job and for someone's", async () => {
    const lab = await simulatorLab();
    await backUpAndDelete(lab, 100);
    expect(idsOf(await lab.plan(withJob({ db: {} }, { guests: ["db"] }))).db).toBe(101);
    await theirJob(lab, { vmid: "101" });
    expect(idsOf(await lab.plan(withJob({ db: {} }))).db).toBe(102);
  });

  test("refuse a stated id, unless nothing prunes or that is allowed", async () => {
    const lab = await simulatorLab();
    await backUpAndDelete(lab, 100);
    const stack = withJob(BOTH, { guests: ["db"], keep: { last: 1 } });
    expect(await lab.refusal(stack)).toMatch(/holds 1 backup of an earlier guest 100.*--allow data-loss/);
    expect(await lab.refusal(stack, { allow: ["data-loss"] })).toBe("");
    expect(await lab.refusal(withJob(BOTH, { guests: ["db"], keep: "all" }))).toBe("");
    expect(await lab.refusal(withJob(BOTH, { guests: ["dns"] }))).toBe("");
    await theirJob(lab, { all: true });
    expect(await lab.refusal(withJob(BOTH))).toContain('the job "theirs" would prune');
  });

  test("refuse a stated id while the run leaves out the change that would spare them", async () => {
    const lab = await simulatorLab();
    await backUpAndDelete(lab, 100);
    await lab.apply(withJob({}, { all: true, keep: { last: 1 } }));
    const stack = withJob(BOTH, { guests: ["dns"], keep: { last: 1 } });
    expect(await lab.refusal(stack, { only: ["db"] })).toContain('the job "nightly" would prune');
    expect(await lab.refusal(stack)).toBe("");
  });

  test("are warned of when a job that kept all starts to prune", async () => {
    const lab = await simulatorLab();
    await backUpAndDelete(lab, 100);
    await lab.apply(withJob(BOTH, { guests: ["db"], keep: "all" }));
    const pruning = withJob(BOTH, { guests: ["db"], keep: { last: 1 } });
    expect(await warningsOf(lab, pruning)).toContain("This job prunes them too");
  });

  test.each([{ all: true }, { guests: [500] }])(
    "of other people's guests are warned of for %j",
    async (job) => {
      const lab = await simulatorLab();
      await backUpAndDelete(lab, 500);
      lab.bed.controls.addVm("pve1", 500, { name: "theirs" });
      expect(await warningsOf(lab, withJob({}, { ...job, keep: "all" }))).toBe("");
      const { plan, next } = await lab.apply(withJob({}, { ...job, keep: { last: 1 } }));
      expect(textOf(plan, "warning")).toContain("holds backups of 500. This job prunes them too");
      expect(textOf(next, "warning")).toBe("");
    },
  );

  test("are warned of when a guest that has the id joins a job", async () => {
    const lab = await simulatorLab();
    await backUpAndDelete(lab, 100);
    await lab.apply(withJob(BOTH));
    expect(await warningsOf(lab, withJob(BOTH, { guests: ["db"] }))).toContain(
      "already holds 1 backup under the id 100",
    );
  });
});

describe("destroying a job's last guest", () => {
  test("leaves someone's job, even where two go at once and one is in HA", async () => {
    const lab = await simulatorLab();
    await lab.apply(withJob({ ...BOTH, db: { vmid: 100, proxmox: { ha: true } } }));
    await theirJob(lab, { vmid: "100,101" });
    const { plan } = await lab.apply({});
    expect(textOf(plan, "warning")).toContain('The backup job "theirs" is left with no guest');
    expect(await jobsOf(lab)).toMatchObject([{ id: "theirs", vmid: "100,101" }]);
  });

  test("is not needed to take a guest out of someone's job that has others", async () => {
    const lab = await simulatorLab();
    await lab.apply(withJob(BOTH));
    await theirJob(lab, { vmid: "100,101" });
    await lab.apply(withJob({ dns: BOTH.dns }));
    expect(await jobsOf(lab)).toMatchObject([{ vmid: "101" }]);
  });

  test("leaves ours, when another takes its place and when the run leaves the job out", async () => {
    const lab = await simulatorLab();
    await lab.apply(withJob({ db: BOTH.db }, { guests: ["db"] }));
    const stack = withJob({ dns: BOTH.dns }, { guests: ["dns"] });
    expect(textOf((await lab.apply(stack)).plan, "warning")).toBe("");
    await lab.apply(stack, { mode: "destroy", only: ["dns"] });
    expect(await jobsOf(lab)).toMatchObject([{ id: "nightly", vmid: "101" }]);
    expect(lab.bed.writes().filter(({ path }) => path === "/cluster/backup")).toHaveLength(1);
  });

  test("is refused where only a purge would end its replication", async () => {
    const lab = await simulatorLab();
    lab.bed.controls.setStorage("zfs", { type: "zfspool" });
    await lab.apply(withJob({ db: { vmid: 100, disks: [{ ...SHARED_DISK, storage: "zfs" }] } }));
    lab.bed.controls.addReplication(100, "pve2");
    await theirJob(lab, { vmid: "100" });
    expect(await lab.refusal({})).toContain("First delete the replication or the job");
  });
});

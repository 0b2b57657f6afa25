import { describe, expect, it } from "vitest";
import { clientOf, qemu, simulate } from "./support/api";

describe("a schedule", () => {
  /** A Thursday. */
  const starttime = Date.UTC(2026, 0, 1, 12) / 1000;

  it.each([
    ["daily", "2026-01-02T00:00:00", "2026-01-03T00:00:00"],
    ["weekly UTC", "2026-01-05T00:00:00", "2026-01-12T00:00:00"],
    ["quarterly", "2026-04-01T00:00:00", "2026-07-01T00:00:00"],
    ["*/15", "2026-01-01T12:15:00", "2026-01-01T12:30:00"],
    ["21", "2026-01-01T12:21:00", "2026-01-01T13:21:00"],
    ["2,22:30:05", "2026-01-01T22:30:05", "2026-01-02T02:30:05"],
    ["mon..fri 8..17/4:00", "2026-01-01T16:00:00", "2026-01-02T08:00:00"],
    ["Sunday..mon", "2026-01-04T00:00:00", "2026-01-05T00:00:00"],
    ["sat *-1..7 15:00", "2026-01-03T15:00:00", "2026-02-07T15:00:00"],
    ["02-29", "2028-02-29T00:00:00", "2032-02-29T00:00:00"],
  ])("%s runs at %s and %s", async (schedule, ...times) => {
    const { data } = await simulate();
    const runs = await data("GET /cluster/jobs/schedule-analyze", { schedule, starttime, iterations: 2 });
    expect(runs.map(({ timestamp }) => timestamp)).toEqual(
      times.map((time) => Date.parse(`${time}Z`) / 1000),
    );
  });

  it("may run out", async () => {
    const { data } = await simulate();
    const analyze = (schedule: string) => data("GET /cluster/jobs/schedule-analyze", { schedule, starttime });
    expect(await analyze("2026-03-01")).toMatchObject([{ utc: "Sun Mar  1 00:00:00 2026" }]);
    expect(await analyze("02-30")).toEqual([]);
  });

  it.each([
    "",
    "24:00",
    "Daily",
    "daily 02:00",
    "mon-fri",
    "5..1",
    "*/0",
    "*-13-01",
    "tues",
    "2:00 ",
    "@daily",
  ])("%j is refused", async (schedule) => {
    const { call } = await simulate();
    const { body } = await call("POST /cluster/backup", { schedule, all: 1 });
    expect(body.errors.schedule).toContain("invalid calendar event");
  });
});

describe("a backup job", () => {
  const job = { id: "job", schedule: "daily" };

  it.each([
    [{}, "vmid: property is missing"],
    [{ vmid: 100, all: 1 }, "conflicts with option 'vmid'"],
    [{ pool: "nowhere" }, "pool 'nowhere' does not exist"],
    [{ all: 1, "notes-template": "x" }, "missing property required by 'notes-template'"],
    [{ all: 1, storage: "local", "notes-template": "{{name}}" }, "variable 'name'"],
    [{ all: 1, "prune-backups": "keep-all=1,keep-last=1" }, "keep-all cannot be set together"],
    [{ all: 1, fleecing: "1" }, "'storage' parameter is required"],
  ])("with %j is refused", async (params, complaint) => {
    const { call } = await simulate();
    expect(JSON.stringify((await call("POST /cluster/backup", { ...job, ...params })).body)).toContain(
      complaint,
    );
  });

  it("has one way of choosing guests after each update", async () => {
    const { data } = await simulate({ world: { pools: ["lab"] } });
    const after = async (params: object) => {
      await data("PUT /cluster/backup/job", params);
      const { vmid, pool, all, exclude } = await data("GET /cluster/backup/job");
      return { vmid, pool, all, exclude };
    };
    await data("POST /cluster/backup", { ...job, vmid: 100 });
    expect(await after({ pool: "lab" })).toEqual({ pool: "lab" });
    expect(await after({ exclude: 100 })).toEqual({ all: 1, exclude: "100" });
    expect(await after({ vmid: 101 })).toEqual({ vmid: "101" });
    await expect(after({ vmid: "" })).rejects.toThrow("500 400");
  });

  it("loses a guest only to a destroy with purge, and goes with its last one", async () => {
    const { data, task, controls } = await simulate();
    for (const vmid of [100, 101]) controls.addVm("pve1", vmid, {});
    await data("POST /cluster/backup", { ...job, id: "both", vmid: "100,101" });
    await data("POST /cluster/backup", { ...job, id: "only", vmid: "101" });
    await data("POST /cluster/backup", { ...job, id: "rest", exclude: "101" });
    await task(`DELETE ${qemu(100)}`);
    await task(`DELETE ${qemu(101)}`, { purge: 1 });
    const jobs = await data("GET /cluster/backup");
    expect(jobs.map(({ id, vmid, exclude }) => [id, vmid ?? exclude])).toEqual([
      ["both", "100"],
      ["rest", undefined],
    ]);
  });

  it("can be edited only with Datastore.Allocate on the storage that it has", async () => {
    const { simulator, controls, data } = await simulate();
    controls.setStorage("vault", { type: "pbs" });
    expect(await data("GET /storage/vault")).toMatchObject({ type: "pbs", content: "backup", shared: 1 });
    await data("POST /cluster/backup", { ...job, all: 1, storage: "vault" });
    const acl = { "/": ["Sys.Modify"], "/storage/local": ["Datastore.Allocate"] };
    const { call } = clientOf(simulator, controls.addToken("jobs", acl));
    expect((await call("PUT /cluster/backup/job", { storage: "local" })).reason).toContain("/storage/vault");
  });
});

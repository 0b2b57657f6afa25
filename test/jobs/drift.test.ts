import { IpSet, SecurityGroup, UsbMapping } from "slotwise";
import { expect, test } from "vitest";
import { planLines } from "../../lib/cli/render/plan";
import { hasDrifted } from "../../lib/engine/plan";
import { simulatorLab } from "../support/proxmox-bed";
import { jobsOf, withJob } from "./support";

const stack = (job = {}, vms = ["db"]) =>
  withJob(Object.fromEntries(vms.map((key) => [key, {}])), { guests: vms, mode: "stop", ...job });

test("a job that was changed outside slotwise is told apart from an edit", async () => {
  const lab = await simulatorLab();
  await lab.apply(stack());
  const repairs = async (wanted) => {
    const job = (await lab.plan(wanted)).resources.find(({ key }) => key === "nightly");
    return [hasDrifted(job), job.drift.map((index) => job.steps[index].key)];
  };
  expect(await repairs(stack({ schedule: "03:00" }))).toEqual([false, []]);
  expect(await repairs(stack({}, ["db", "web"]))).toEqual([false, []]);

  const [{ id }] = await jobsOf(lab);
  await lab.bed.api.write("PUT", `/cluster/backup/${id}`, { mode: "suspend" });
  expect(await repairs(stack({ schedule: "03:00" }))).toEqual([true, ["mode"]]);
});

test("an edit of a set that has failed halfway is still an edit", async () => {
  const lab = await simulatorLab();
  const set = (addresses) => (pve) => new IpSet(pve, "office", { addresses });
  await lab.apply(set(["192.0.2.1"]));
  lab.bed.controls.intercept(({ method, path }) =>
    method === "POST" && path.endsWith("/ipset/office")
      ? { type: "refuse", status: 403, message: "Permission check failed" }
      : undefined,
  );
  const edited = set(["192.0.2.1", "192.0.2.2"]);
  expect((await lab.tryApply(edited)).problems).not.toBe("");
  expect((await lab.plan(edited)).resources).toMatchObject([{ action: "update", drift: [] }]);
});

test("a plan speaks of settings in their props", async () => {
  const lab = await simulatorLab();
  const plan = await lab.plan((pve) => {
    stack({ keep: { daily: 7, weekly: 2 }, repeatMissed: true })(pve);
    const source = new IpSet(pve, "office", { addresses: ["192.0.2.1"] });
    new SecurityGroup(pve, "admin", {
      rules: [{ name: "ssh", protocol: "tcp", port: 22, source, comment: "a dport=1" }],
    });
    new UsbMapping(pve, "key", { devices: [{ node: "pve1", id: "1234:5678" }] });
  });
  expect(planLines([plan]).map(({ text }) => text.trim())).toEqual(
    expect.arrayContaining([
      "guests: db (new)",
      "keep: daily 7, weekly 2",
      "repeatMissed: true",
      'rule "ssh": in ACCEPT protocol=tcp port=22 source=office # a dport=1',
      "devices: 1234:5678 on pve1",
    ]),
  );
});

import { expect, test } from "vitest";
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

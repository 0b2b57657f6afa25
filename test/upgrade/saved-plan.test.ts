import { expect, test } from "vitest";
import { connectedProject, fixture, simulatedProject } from "./project";

const PENDING = "more-cores,no-wal,no-db-2";

/** The simulator has a new port in each run, so that alone is changed. */
const aimedAt = (endpoint: string) =>
  fixture("endpoint.plan.json").replace(/http:\/\/127\.0\.0\.1:\d+/, endpoint);

test("a plan that was saved against an endpoint applies, with its removals", async () => {
  const { project, vmid, config, volumeIn, erased, controls } = await connectedProject();
  const wal = volumeIn("db", "scsi4");
  const doomed = [volumeIn("db-2", "scsi0"), volumeIn("db-2", "scsi1")].toSorted();
  project.write("plan.json", aimedAt(project.env.PROXMOX_VE_ENDPOINT));
  await project.succeeds("apply --plan plan.json --yes", { EDITS: PENDING });
  expect([vmid("db-2"), erased()]).toEqual([undefined, doomed]);
  expect(config("db").unused1).toBe(wal);
  expect(controls.pending(vmid("db")).cores).toBe("4");
});

test("it is refused at another endpoint, and once the stack removes more", async () => {
  const { project, writes } = await connectedProject();
  project.write("plan.json", aimedAt("https://pve.invalid:8006"));
  expect(await project.fails("apply --plan plan.json --yes", { EDITS: PENDING })).toContain("pve.invalid");
  project.write("plan.json", aimedAt(project.env.PROXMOX_VE_ENDPOINT));
  const EDITS = `${PENDING},fewer-workers`;
  expect(await project.fails("apply --plan plan.json --yes", { EDITS })).toContain("worker-2");
  expect(writes()).toEqual([]);
});

test.each([
  ["simulated.plan.json", PENDING],
  ["images.plan.json", "more-images"],
])("%s applies under --simulate", async (name, EDITS) => {
  const project = simulatedProject();
  project.env.EDITS = EDITS;
  project.write("plan.json", fixture(name));
  expect(await project.succeeds("apply --plan plan.json --simulate --yes")).not.toContain("No changes");
  await project.succeeds("plan main.ts --simulate --detailed-exitcode");
});

test("a plan with images is refused once a URL's query names another image", async () => {
  const project = simulatedProject();
  project.write("main.ts", fixture("main.ts").replace("?version=2", "?version=3"));
  project.write("plan.json", fixture("images.plan.json"));
  const refusal = await project.fails("apply --plan plan.json --simulate --yes", { EDITS: "more-images" });
  expect(refusal).toContain("from-trixie");
  expect(refusal).not.toMatch(/from-noble|made-up/);
});

import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { GiB } from "../../lib/spec/size";
import { disks, Lab, Sandbox, stackWith, vm } from "./sandbox";

/** Every file with its text, in the simulation's folder or outside it. */
function filesOf(lab: Sandbox, isSimulated: boolean) {
  const names = readdirSync(lab.folder, { recursive: true, encoding: "utf8" })
    .filter((name) => name.startsWith(".slotwise") === isSimulated)
    .filter((name) => statSync(join(lab.folder, name)).isFile());
  return Object.fromEntries(names.map((name) => [name, lab.read(name)]));
}

const withTokens = (names: string[], body: string, clusterProps = "") =>
  stackWith(
    `const user = new User(pve, "ci", { name: "ci@pve" });
${names.map((name) => `new ApiToken(pve, "${name}", { user, secretFile: "secrets/${name}.token" });`).join("\n")}
${body}`,
    clusterProps,
  ).replace("{ CloudImage,", "{ ApiToken, User,");

test("a rehearsal plans as the cluster does, and writes nothing outside .slotwise", async () => {
  const lab = await Lab.start();
  const { endpoint, controls } = lab.simulator;
  const connection = `endpoint: "${endpoint}"`;
  delete lab.env.PROXMOX_VE_ENDPOINT;
  lab.write("main.ts", withTokens(["one"], vm("db", { disks: disks("data", "wal") }), connection));
  await lab.succeeds("apply main.ts --yes");
  lab.write("main.ts", withTokens(["one", "two"], vm("db", { disks: disks("data") }), connection));
  const real = [await lab.succeeds("plan main.ts"), await lab.json("plan main.ts")];
  const outside = filesOf(lab, false);
  const before = controls.requests.length;

  expect(await lab.succeeds("sim --from-cluster main.ts")).toContain(
    "with the lock: 3 nodes, 3 storages, 2 VMs",
  );
  expect(new Set(controls.requests.slice(before).map(({ method }) => method))).toEqual(new Set(["GET"]));
  expect(JSON.stringify(filesOf(lab, true))).not.toContain(
    lab.read("secrets/one.token").trim().split("=")[1],
  );
  const copied = controls.requests.length;
  expect([await lab.succeeds("plan main.ts --simulate"), await lab.json("plan main.ts --simulate")]).toEqual(
    real,
  );
  await lab.succeeds("apply main.ts --simulate --yes");
  expect(lab.read(".slotwise/secrets/secrets%2Ftwo.token")).toMatch(/^ci@pve!two=/);
  await lab.succeeds("destroy main.ts --simulate --yes");
  expect(filesOf(lab, false)).toEqual(outside);
  expect(controls.requests).toHaveLength(copied);
});

test("with no stack it asks the environment, and a failure leaves the earlier world whole", async () => {
  const lab = await Lab.start();
  lab.declare(vm("db"));
  await lab.succeeds("apply main.ts --simulate --yes");
  const earlier = filesOf(lab, true);
  const mend = lab.simulator.controls.intercept(({ path }) =>
    path === "/access/acl" ? { type: "refuse", status: 404, message: "broken" } : undefined,
  );
  expect(await lab.fails("sim --from-cluster")).toContain("GET /access/acl failed");
  expect(filesOf(lab, true)).toEqual(earlier);
  mend();
  expect(await lab.succeeds("sim --from-cluster")).toContain("no lock yet");
  expect(Object.keys(filesOf(lab, true)).toSorted()).toEqual([
    ".slotwise/.gitignore",
    ".slotwise/simulator.json",
  ]);
});

test("what cannot be copied is refused", async () => {
  const lab = await Lab.start();
  expect(await lab.fails("sim --from-cluster --state x.json")).toContain("cannot be used with");
  expect(await lab.fails("sim main.ts")).toContain("Add --from-cluster");
  lab.declare(`new ProxmoxCluster(stack, "other", { endpoint: "http://127.0.0.1:1" });`);
  expect(await lab.fails("sim --from-cluster main.ts")).toContain("the stack leads to several");
  expect(lab.has(".slotwise")).toBe(false);
});

test("status --orphans, in text and JSON", async () => {
  const lab = await Lab.start();
  lab.declare(vm("db"));
  lab.simulator.controls.addVolume("pve1", "ceph:vm-555-disk-0", 2 * GiB);
  expect(await lab.succeeds("status main.ts --orphans")).toMatch(
    /ceph:vm-555-disk-0 +shared +2G +orphan\n\n1 orphan\./,
  );
  expect((await lab.json("status main.ts --orphans")).orphans).toEqual([
    { cluster: "lab/pve", volume: "ceph:vm-555-disk-0", node: null, sizeBytes: 2 * GiB, doubt: null },
  ]);
});

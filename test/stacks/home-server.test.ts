import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { seen } from "../containers/support";
import { actionsOf, idsOf, serveFiles, volumeAt } from "../day-two/support";
import { textOf } from "../support/lab";
import { edited, example, exampleLab } from "./example";

const byNumber = (a, b) => a - b;

async function runningServer() {
  const lab = await exampleLab();
  const { controls, api } = lab.bed;
  await api.write("PUT", "/cluster/firewall/options", { enable: 1 });
  const server = await serveFiles({ "debian-12.tar.gz": gzipSync("12"), "debian-13.tar.gz": gzipSync("13") });
  const stack = edited(example("home-server"), /"http:.*"/, JSON.stringify(server.url("debian-12.tar.gz")));
  const { plan, next } = await lab.apply(stack);
  const ids = idsOf(next);
  const reaches = (key, protocol, port, source) =>
    controls.firewallVerdict(ids[key] ?? key, { direction: "in", protocol, port, source }).accepted;
  const backedUp = async () =>
    (await lab.bed.get("/cluster/backup"))[0].vmid.split(",").map(Number).toSorted(byNumber);
  return { lab, controls, stack, plan, ids, reaches, backedUp };
}

test("two containers and a VM run behind the firewall, and are backed up", async () => {
  const { controls, plan, ids, reaches, backedUp } = await runningServer();
  const guests = [ids.dns, ids.photos, ids["postgres-16"]];
  expect(guests.map((id) => controls.isRunning(id))).toEqual([true, true, true]);
  expect(await backedUp()).toEqual(guests.toSorted(byNumber));
  expect(textOf(plan, "warning") + textOf(plan, "note")).toContain("thumbnails");
  expect([
    reaches("dns", "udp", 53, "192.0.2.9"),
    reaches("dns", "udp", 53, "198.51.100.9"),
    reaches("photos", "tcp", 443, "198.51.100.9"),
    reaches("photos", "tcp", 22, "198.51.100.9"),
    reaches("postgres-16", "tcp", 5432, "192.0.2.20"),
    reaches("postgres-16", "tcp", 5432, "192.0.2.9"),
  ]).toEqual([true, false, true, false, true, false]);
});

test("the database's volume survives its VM's replacement, and the new VM is backed up and guarded", async () => {
  const { lab, controls, stack, ids, reaches, backedUp } = await runningServer();
  const data = volumeAt(lab.bed, ids["postgres-16"], "scsi1");
  const { plan, next } = await lab.apply(edited(stack, "postgres-16", "postgres-17"));
  expect(actionsOf(plan)).toEqual({ "postgres-16": "destroy", "postgres-17": "create", nightly: "update" });
  const id = idsOf(next)["postgres-17"];
  expect(volumeAt(lab.bed, id, "scsi1")).toEqual(data);
  expect(controls.vmids()).not.toContain(ids["postgres-16"]);
  expect(await backedUp()).toEqual([ids.dns, ids.photos, id].toSorted(byNumber));
  expect([reaches(id, "tcp", 5432, "192.0.2.20"), reaches(id, "tcp", 5432, "192.0.2.9")]).toEqual([
    true,
    false,
  ]);
});

test("a container is rebuilt from a newer template, with its mounts and rules", async () => {
  const { lab, stack, reaches } = await runningServer();
  const before = seen(lab, "photos").data;
  const newer = edited(stack, "debian-12.tar", "debian-13.tar");
  await lab.apply(newer, { rebuild: ["photos"] });
  const after = seen(lab, "photos").data;
  expect(after).toEqual({ ...before, "/": expect.not.stringMatching(`^${before["/"]}$`) });
  expect(reaches("photos", "tcp", 22, "198.51.100.9")).toBe(false);
  await lab.apply(newer, { mode: "prune" });
  const files = lab.bed.controls.volumes().filter(({ volid }) => volid.includes("vztmpl/slotwise-"));
  expect(files).toHaveLength(1);
});

test("a second network and more room are live, and touch nothing else", async () => {
  const { lab, controls, stack, ids, reaches } = await runningServer();
  const larger = edited(edited(stack, '"50G"', '"80G"'), '"20G"', '"30G"');
  const { plan } = await lab.apply(edited(larger, '["192.0.2.0/24"]', '["192.0.2.0/24", "10.8.0.0/24"]'));
  expect(Object.keys(actionsOf(plan)).toSorted()).toEqual(
    expect.arrayContaining(["home", "photos", "postgres-16"]),
  );
  expect(actionsOf(plan)).not.toHaveProperty("dns");
  expect(reaches("dns", "tcp", 22, "10.8.0.2")).toBe(true);
  expect(volumeAt(lab.bed, ids["postgres-16"], "scsi1").size).toBe(30 * 2 ** 30);
  expect([ids.photos, ids["postgres-16"]].map((id) => controls.startCount(id))).toEqual([1, 1]);
});

test("the library and the database stop a destroy, until they are no longer protected", async () => {
  const { lab, controls, stack } = await runningServer();
  expect(await lab.refusal(stack, { mode: "destroy" })).toMatch(/pgdata[^]*library|library[^]*pgdata/);
  const unprotected = edited(stack, /preventDestroy: true/g, "preventDestroy: false");
  await lab.apply(unprotected);
  await lab.apply(unprotected, { mode: "destroy" });
  expect(controls.vmids()).toEqual([9000]);
  expect(await lab.bed.get("/cluster/firewall/groups")).toEqual([]);
  expect(await lab.bed.get("/cluster/backup")).toEqual([]);
});

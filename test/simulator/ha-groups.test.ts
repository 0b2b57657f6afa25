import { expect, it } from "vitest";
import { simulate } from "./support/api";

it("a group of version 8 places its members, and cannot go while it has any", async () => {
  const { call, data, controls } = await simulate({ version: 8 });
  controls.addVm("pve1", 100, { scsi0: "ceph:1" }, { running: true });
  await data("POST /cluster/ha/groups", { group: "near", nodes: "pve3:1,pve2:2", restricted: 1 });
  await data("POST /cluster/ha/resources", { sid: "vm:100", group: "near" });
  await controls.waitForTasks();
  expect(controls.nodeOf(100)).toBe("pve2");

  const { digest, ...group } = await data("GET /cluster/ha/groups/near");
  expect(group).toEqual({ group: "near", type: "group", nodes: "pve2:2,pve3:1", restricted: 1 });
  await data("PUT /cluster/ha/groups/near", { nodes: "pve2,pve3:9", nofailback: 1, digest });
  await controls.waitForTasks();
  expect(controls.nodeOf(100)).toBe("pve2");
  expect((await call("PUT /cluster/ha/groups/near", { comment: "x", digest })).reason).toContain(
    "detected modified",
  );
  expect((await call("DELETE /cluster/ha/groups/near")).reason).toContain("used by service 'vm:100'");
});

it("a missing group passes the creation of a resource, and not an update", async () => {
  const { call, data } = await simulate({ version: 8 });
  await data("POST /cluster/ha/resources", { sid: "vm:9000", state: "ignored", group: "gone" });
  expect(await data("GET /cluster/ha/resources")).toMatchObject([
    { errors: { group: "group 'gone' does not exist" } },
  ]);
  expect((await call("PUT /cluster/ha/resources/vm:9000", { group: "gone" })).status).toBe(500);
});

it.each([
  [{ nodes: "" }, "no nodes were specified"],
  [{ delete: "affinity" }, "no such option 'affinity'"],
  [{ delete: "nodes" }, "unable to delete required option"],
  [{ delete: "strict", strict: 1 }, "cannot set and delete"],
])("an update of a rule with %j is refused", async (params, complaint) => {
  const { call, data, controls } = await simulate();
  const type = "node-affinity";
  controls.addVm("pve1", 100, {});
  await data("POST /cluster/ha/resources", { sid: "vm:100", state: "stopped" });
  await data("POST /cluster/ha/rules", { rule: "pin", type, resources: "vm:100", nodes: "pve1" });
  expect((await call("PUT /cluster/ha/rules/pin", { type, ...params })).reason).toContain(complaint);
});

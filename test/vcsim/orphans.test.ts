import { expect, test } from "vitest";
import { GiB } from "../../lib/spec/size";
import { startLab, TEMPLATE } from "./support/lab";
import { Refusal } from "./support/xml";

test("a disk that nothing names is an orphan, unless someone else may keep it", async () => {
  const { lab, admin, datastores, vcenter, proxy } = await startLab();
  await lab.apply({ db: { template: TEMPLATE, disks: [{ name: "kept", size: "1G" }] } });
  await lab.apply({ db: { template: TEMPLATE } });
  for (const path of ["db/left", "fcd/pvc", "contentlib-1/item/disk", "hidden/hidden"]) {
    datastores.describe(`[LocalDS_0] ${path}.vmdk`, { capacityKb: GiB / 1024, uuid: "" });
  }
  datastores.write("[LocalDS_0] hidden/hidden.vmx", "");
  // vcsim goes on listing a detached disk among its VM's files, and vSphere does not.
  const isOfFiles = (request) => request.value("specSet.propSet.pathSet") === "layoutEx.file";
  const rewrite = (request) => request.get("specSet.propSet").set({ pathSet: "config.files.vmPathName" });
  proxy.intercept(isOfFiles, { rewrite }, Infinity);
  const search = () => lab.withRun({}, (_, driver) => driver.connection.findOrphans());

  const writes = proxy.writes.length;
  expect(await search()).toEqual({
    orphans: [
      { volume: "[LocalDS_0] db/left.vmdk", sizeBytes: GiB },
      { volume: "[LocalDS_0] fcd/pvc.vmdk", sizeBytes: GiB, doubt: expect.stringContaining("Kubernetes") },
      {
        volume: "[LocalDS_0] hidden/hidden.vmdk",
        sizeBytes: GiB,
        doubt: expect.stringContaining("not registered"),
      },
    ],
    gaps: [],
  });
  expect(proxy.writes).toHaveLength(writes);

  vcenter.connectionStates.set((await admin.addVm("lost")).text, "orphaned");
  const isOfSecond = (request) => request.value("datastorePath") === "[LocalDS_1]";
  proxy.intercept(isOfSecond, { fault: new Refusal("NoPermission") });
  const { orphans, gaps } = await search();
  expect([orphans[0].doubt, gaps]).toEqual([
    "the VM lost cannot be read",
    [expect.stringContaining('"LocalDS_1"')],
  ]);
});

import { expect, test } from "vitest";
import { Sandbox } from "./sandbox";

const DECLARATIONS = `
  import { IsoImage, Volume } from "slotwise";
  const volume = new Volume(pve, "data", { size: "2G", storage: "ceph" });
  const iso = new IsoImage(pve, "tools", { url: "https://files.invalid/tools.iso" });
  new Vm(pve, "db", { disks: [{ name: "data", volume }], cdroms: [{ name: "cd", iso }] });
`;

test("a Volume and a file go through every command, from a saved plan to their destroy", async () => {
  const sandbox = new Sandbox();
  sandbox.declare(DECLARATIONS);
  const run = (command) => sandbox.succeeds(`${command} --simulate`);
  expect(await run("plan main.ts --out plan.json")).toContain(
    "fetch https://files.invalid/tools.iso as local:iso/",
  );
  await run("apply --plan plan.json --yes");
  expect(await run("plan main.ts")).toContain("No changes.");
  expect(await run("status main.ts")).toMatch(/data .*up to date[^]*tools .*up to date/);
  const { resources, vms } = JSON.parse(await run("output main.ts"));
  expect(resources.data).toMatchObject({ volume: vms.db.disks.data.volume, holder: 100 });
  expect(resources.tools.nodes).toEqual([vms.db.node]);
  expect(await run("destroy main.ts --yes")).toContain("Data loss: 1 volume (2G)");
});

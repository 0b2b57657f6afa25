import { Secret } from "slotwise";
import { expect, test } from "vitest";
import { textOf } from "../support/lab";
import { startLab, TEMPLATE } from "./support/lab";
import { Refusal } from "./support/xml";

const env = { ADMIN: "admin <pass>", JOINER: "joiner & pass" };
const windows = { os: "windows", adminPassword: Secret.fromEnv("ADMIN") };
const web = (customize: object = windows, props = {}) => ({
  web: { template: TEMPLATE, vsphere: { customize }, ...props },
});

test("an apply ends, and a ready hook runs, only once the guest's customization has", async () => {
  const { lab, admin, vcenter } = await startLab({ env });
  const seen: boolean[] = [];
  lab.runProgram = async () => {
    seen.push(vcenter.events.isCustomizing((await admin.vm("web")).ref));
    return { how: "succeeded" };
  };
  await lab.apply(web(windows, { hooks: { ready: ["true"] } }));
  expect(seen).toEqual([false]);
});

test("a failure is reported by every apply, until it is accepted", async () => {
  const { lab, problemsOf, warningsOf, guests, admin } = await startLab({ env });
  guests.script("web", { customization: "CustomizationSysprepFailed" });
  const words = /customization failed: Sysprep did not run\..*C:\/guestcust\.log.*--rebuild/s;
  expect(await problemsOf(web())).toMatch(words);
  expect(await warningsOf(web())).toContain("No run has seen its guest customization succeed");
  expect(await problemsOf(web())).toMatch(words);

  await lab.apply(web(), { allow: ["no-answer"] });
  expect([await problemsOf(web()), await warningsOf(web())]).toEqual(["", ""]);
  expect((await admin.vm("web")).customizations).toHaveLength(1);
});

test("accepting one guest's failure does not hide that of a guest which the same run starts", async () => {
  const { problemsOf, guests } = await startLab({ env });
  for (const name of ["web", "app"]) guests.script(name, { customization: "CustomizationSysprepFailed" });
  await problemsOf(web());
  const problems = await problemsOf({ ...web(), app: web().web }, { allow: ["no-answer"] });
  expect(problems.match(/\w+(?=: The guest's customization failed)/g)).toEqual(["app"]);
});

test("stopping a guest whose rebuild has failed does not erase its old boot disk", async () => {
  const { lab, problemsOf, guests, admin, datastores } = await startLab({ env });
  await lab.apply(web());
  const { file } = (await admin.vm("web")).disks["scsi0:0"];
  guests.script("web", { customization: "CustomizationUnknownFailure" });
  expect(await problemsOf(web(), { rebuild: ["web"] })).toMatch(/slotwise rollback.*--allow recreate/);
  expect(await problemsOf(web(windows, { power: "stopped" }))).toContain("is kept");
  expect(datastores.exists(file)).toBe(true);
});

test("nor does --allow no-answer, in the run that starts the guest", async () => {
  const { lab, problemsOf, guests, admin, datastores } = await startLab({ env });
  await lab.apply(web());
  const { file } = (await admin.vm("web")).disks["scsi0:0"];
  guests.script("web", { customization: "CustomizationUnknownFailure" });
  const allow = ["no-answer", "data-loss"];
  expect(await problemsOf(web(), { rebuild: ["web"], allow })).toContain("customization failed");
  expect(datastores.exists(file)).toBe(true);
  await lab.apply(web(), { allow });
  expect(datastores.exists(file)).toBe(false);
});

test("a stopped guest is rebuilt with no wait for its customization", async () => {
  const { lab, admin, datastores } = await startLab({ env });
  await lab.apply(web());
  const { file } = (await admin.vm("web")).disks["scsi0:0"];
  await lab.apply(web(windows, { power: "stopped" }), { rebuild: ["web"] });
  expect(datastores.exists(file)).toBe(false);
});

test("one that never begins ends in a time-out that says why", async () => {
  const { problemsOf, guests } = await startLab({ env });
  guests.script("web", { hasTools: false });
  expect(await problemsOf(web())).toContain("has not begun (VMware Tools is not running");
});

test("an earlier success does not pass for a rebuild's, and a rollback leaves the old guest's identity alone", async () => {
  const { lab, problemsOf, guests, admin, datastores } = await startLab({ env });
  await lab.apply(web());
  const { file } = (await admin.vm("web")).disks["scsi0:0"];
  guests.script("web", { customization: "CustomizationUnknownFailure" });
  expect(await problemsOf(web(), { rebuild: ["web"] })).toContain("customization failed");
  expect(datastores.exists(file)).toBe(true);

  await lab.apply(web(), { rollback: true, only: ["web"] });
  const { disks, customizations } = await admin.vm("web");
  expect([disks["scsi0:0"].file, customizations.length]).toEqual([file, 2]);
});

test("a blank Administrator password is announced, as long as it is yet to be set", async () => {
  const { lab, warningsOf } = await startLab({ env });
  expect(await warningsOf(web())).toBe("");
  const { plan, next } = await lab.apply(web({ os: "windows" }));
  expect(textOf(plan, "warning")).toMatch(/adminPassword: .* gets a blank one/);
  expect(textOf(next, "warning")).toBe("");
});

test("NICs are listed by rising PCI slot", async () => {
  const { lab, admin } = await startLab();
  const stack = web({ os: "linux" }, { nics: [{ name: "a" }, { name: "b" }] });
  await lab.apply(stack);
  for (const [unit, pciSlotNumber] of [
    [7, 224],
    [8, 192],
  ])
    await admin.editNic("web", unit, { slotInfo: { $type: "VirtualDevicePciBusSlotInfo", pciSlotNumber } });
  await lab.apply(stack, { rebuild: ["web"] });
  const { customizations, nics } = await admin.vm("web");
  const macs = customizations[1].all("nicSettingMap").map((entry) => entry.value("macAddress"));
  expect(macs).toEqual([nics.ethernet1.mac, nics.ethernet0.mac]);
});

test("Windows joins a domain, whose password shows in no plan, record or error", async () => {
  const { lab, problemsOf, admin, proxy } = await startLab({ env });
  const domainPassword = Secret.fromEnv("JOINER");
  const stack = web({ ...windows, domain: "corp.example.com", domainUser: "joiner", domainPassword });
  proxy.intercept("CustomizeVM_Task", { fault: new Refusal("CustomizationFault", `Bad ${env.JOINER}`) });
  expect(await problemsOf(stack)).toContain("Bad ***");
  const { plan } = await lab.apply(stack);
  const { customizations, extraConfig } = await admin.vm("web");
  const fields = ["joinWorkgroup", "joinDomain", "domainAdmin", "domainAdminPassword.value"];
  expect(fields.map((field) => customizations[0].value(`identity.identification.${field}`))).toEqual([
    undefined,
    "corp.example.com",
    "joiner",
    env.JOINER,
  ]);
  expect(JSON.stringify([plan, extraConfig])).not.toContain(env.JOINER);
});

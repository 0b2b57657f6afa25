import { expect, test } from "vitest";
import { Lab } from "./sandbox";

const CHAIN = `const first = new Vm(pve, "first");
  const second = new Vm(pve, "second", { dependsOn: [first], waitFor: "addresses", nics: [{ name: "lan", ipv4: "dhcp" }], template: "debian-12" });
  new Vm(pve, "third", { dependsOn: [second] });`;

test("Ctrl-C starts no new step, says where things stand, and the next apply finishes", async () => {
  const lab = await Lab.start({ latencyMs: 100 });
  lab.declare(CHAIN);
  const { child, ended, sees } = lab.start("apply main.ts --yes");
  await sees(/^second: clone/m);
  child.kill("SIGINT");

  const { code, stdout } = await ended;
  expect(code).toBe(1);
  expect(stdout).toMatch(
    /Finished \(1\): first\n.*Stopped between two steps \(1\): second\n.*Never started \(1\): third/,
  );
  expect(await lab.names()).toEqual(["first", "second"]);
  await lab.apply();
  expect(await lab.names()).toEqual(["first", "second", "third"]);
});

test("a second Ctrl-C leaves at once", async () => {
  const lab = await Lab.start({ latencyMs: 700 });
  lab.declare(CHAIN);
  const { child, ended, sees } = lab.start("apply main.ts --yes");
  await sees(/^first: create/m);
  const impatience = setInterval(() => child.kill("SIGINT"), 50);
  const { code, stderr } = await ended.finally(() => clearInterval(impatience));
  expect(code).toBe(130);
  expect(stderr).toMatch(/Stopping[^]*Left at once/);
});

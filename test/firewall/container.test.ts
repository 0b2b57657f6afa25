import { Container, IpSet } from "slotwise";
import { expect, test } from "vitest";
import { DEBIAN } from "../containers/support";
import { SourceLab } from "../import/support";
import { textOf } from "../support/lab";
import { accepts, DC, firewallLab, strayVerdicts, tcp } from "./support";

const stack =
  (port: number, more = {}) =>
  (pve) => {
    const source = new IpSet(pve, "office", { addresses: ["192.0.2.0/24"] });
    const firewall = { inbound: "drop", rules: [tcp("ssh", port, { source }), tcp("dns", 53)] };
    new Container(pve, "dns", { vmid: 100, template: DEBIAN, firewall, ...more });
  };
const OFFICE = { source: "192.0.2.7" };

test.each([{}, { nics: [{ name: "lan" }] }])("a container has a firewall as a VM does: %j", async (more) => {
  const lab = await firewallLab();
  const open = () => [22, 53, 2222].filter((port) => accepts(lab, port, OFFICE));
  let atStart;
  lab.bed.controls.intercept(({ path }) => {
    if (path.endsWith("/status/start")) atStart = open();
  });
  await lab.apply(stack(22, more));
  expect(atStart).toEqual([22, 53]);

  const packets = [22, 23, 53, 2222].map((port) => ({ direction: "in", protocol: "tcp", port, ...OFFICE }));
  expect(await strayVerdicts(lab, packets, () => lab.apply(stack(2222, more)))).toEqual([]);
  expect([open(), lab.bed.controls.startCount(100)]).toEqual([[53, 2222], 1]);

  await lab.apply(stack(2222, more), { rebuild: ["dns"] });
  expect(atStart).toEqual([53, 2222]);
  expect(await lab.refusal(stack(22, more), { mode: "destroy", only: ["office"] })).toContain(
    "container 100",
  );
  await lab.apply(stack(2222, more), { mode: "destroy" });
});

test("its rules are checked and imported, and the datacenter's switch is told of once", async () => {
  const lab = await firewallLab();
  const withRule = (rule) => stack(22, { firewall: { inbound: "drop", rules: [{ name: "r", ...rule }] } });
  expect(await lab.refusal(withRule({ group: "admin" }))).toContain('There is no security group "admin"');
  await expect(lab.plan(withRule({ port: 22 }))).rejects.toThrow("A port needs a protocol");

  await lab.bed.api.write("PUT", `${DC}/options`, { enable: 0 });
  const { plan } = await lab.apply(stack(22));
  expect(textOf(plan, "warning").match(/nothing is filtered/g)).toHaveLength(1);
  const { stdout } = await new SourceLab(lab.bed).import("100");
  expect(stdout).toContain('source: "+dc/office"');
});

import { expect, test } from "vitest";
import { createProject, SLOW, succeeds } from "./project";

const stack = (port: number) => `
  import { IpSet, SecurityGroup } from "slotwise";
  const pve = new ProxmoxCluster(stack, "pve", { defaults });
  const office = new IpSet(pve, "office", { addresses: ["192.0.2.0/24"] });
  const rules = [{ name: "ssh", protocol: "tcp", port: ${port}, source: office }];
  const group = new SecurityGroup(pve, "admin", { rules });
  new Vm(pve, "db", { vmid: 100, firewall: { inbound: "drop", rules: [{ name: "admin", group }] } });
`;

test("a firewall and what it names are made, changed and destroyed through the bridge", SLOW, async () => {
  const project = await createProject("terraform");
  const { api, controls, get } = project.bed;
  await api.write("PUT", "/cluster/firewall/options", { enable: 1 });
  const accepts = (port: number) =>
    controls.firewallVerdict(100, { direction: "in", protocol: "tcp", port, source: "192.0.2.7" }).accepted;
  for (const port of [22, 2222]) {
    await project.synth(stack(port));
    await succeeds(project.apply());
    expect([22, 2222].filter(accepts)).toEqual([port]);
  }
  await project.expectNoChanges();
  await succeeds(project.apply(["-destroy"], { SLOTWISE_ALLOW: "data-loss" }));
  expect([await get("/cluster/firewall/groups"), await get("/cluster/firewall/ipset")]).toEqual([[], []]);
});

/* The stack files that are measured, as a user would write them. */

export const STACK_FILE = "stack.ts";

export const keyOf = (index: number): string => `vm-${index}`;
export const nodeOf = (index: number): string => `pve${(index % 3) + 1}`;
/** In the range that is reserved for benchmarks. */
export const addressOf = (index: number): string =>
  `198.18.${Math.floor(index / 250)}.${(index % 250) + 2}/15`;

/** Running clones on three nodes, each with a boot disk, four data disks, a static address and cloud-init. */
export const fleetStack = (count: number): string =>
  stackOf(
    count,
    `template: "debian-12",
    node: "pve" + ((i % 3) + 1),
    cores: 2,
    memory: "4G",
    tags: ["web"],
    disks: [
      { name: "data", size: "100G" },
      { name: "wal", size: "20G" },
      { name: "logs", size: "10G" },
      { name: "scratch", size: "10G" },
    ],
    nics: [{ name: "lan", ipv4: "198.18." + Math.floor(i / 250) + "." + ((i % 250) + 2) + "/15", gateway4: "198.18.0.1" }],
    cloudInit: { user: "ops" },`,
  );

/** Each costs two tasks, a clone and a start, on the template's node and storage. */
export const clonesStack = (count: number): string =>
  stackOf(count, `template: "debian-12", node: "pve1", cores: 2, memory: "4G",`);

/** Running VMs from no template, on three nodes, each with four blank disks and a NIC. */
export const blankStack = (count: number): string =>
  stackOf(
    count,
    `node: "pve" + ((i % 3) + 1),
    bootDisk: { size: "10G" },
    disks: ["data", "wal", "logs"].map((name) => ({ name, size: "10G" })),
    nics: [{ name: "lan" }],`,
  );

const stackOf = (count: number, props: string): string => `
import { App, TerraformStack } from "cdktf";
import { ProxmoxCluster, Vm } from "slotwise";

const app = new App();
const pve = new ProxmoxCluster(new TerraformStack(app, "bench"), "pve", {
  defaults: { storage: "local-lvm", network: "vmbr0" },
});
for (let i = 0; i < ${count}; i++) {
  new Vm(pve, "vm-" + i, {
    ${props}
  });
}
app.synth();
`;

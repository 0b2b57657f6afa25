import { setTimeout as delay } from "node:timers/promises";
import type { VmProps } from "slotwise";
import { expect, test } from "vitest";
import { CONCURRENCY } from "../../lib/proxmox/client/limits";
import type { LoggedRequest } from "../../lib/simulator";
import type { Lab } from "../support/lab";
import { simulatorLab, type SimulatorBed } from "../support/proxmox-bed";

const NODES = ["pve1", "pve2", "pve3"];
const CLUSTER_REQUESTS = 20;

const disks = (...names: string[]) =>
  names.map((name, index) => ({ name, size: "1G", storage: index % 2 ? "ceph" : "local-lvm" }));

const fleet = (count: number, props: VmProps, nodes = NODES) =>
  Object.fromEntries(
    Array.from({ length: count }, (_, index) => [
      `vm-${index}`,
      { template: "debian-12", node: nodes[index % nodes.length], ...props },
    ]),
  );

async function requestsOfEmptyPlan(lab: Lab<SimulatorBed>, stack) {
  const { requests } = lab.bed.controls;
  const before = requests.length;
  expect(await lab.changes(stack)).toEqual([]);
  return requests.slice(before).map(({ path }) => path);
}

const SEEDED = { cloudInit: { userData: "#cloud-config\npackages: [git]\n" } };
const WAITING = { nics: [{ name: "lan", ipv4: "dhcp" }], waitFor: "addresses" } as const;
const IN_HA = { bootDisk: { storage: "ceph" }, proxmox: { ha: true, pool: "web" } };

test.each<{ name: string; props: VmProps; earlier?: VmProps }>([
  { name: "disks", props: { disks: disks("a", "b", "c", "d") } },
  { name: "kept disks", props: {}, earlier: { disks: disks("a", "b") } },
  { name: "seeds", props: SEEDED },
  { name: "HA and a pool", props: IN_HA },
  { name: "a wait for addresses", props: WAITING },
  { name: "all of these", props: { ...SEEDED, ...WAITING, ...IN_HA }, earlier: { disks: disks("a", "b") } },
])(
  "a plan of unchanged VMs with $name reads each one once, and no guest",
  async ({ props, earlier }) => {
    const lab = await simulatorLab();
    // More than the allowance, so that no second request for each VM can hide in it.
    const count = CLUSTER_REQUESTS + 1;
    if (earlier) await lab.apply(fleet(count, { ...props, ...earlier }));
    const stack = fleet(count, props);
    await lab.apply(stack);

    const paths = await requestsOfEmptyPlan(lab, stack);
    const toVms = paths.filter((path) => /\/qemu\/\d+/.test(path));
    expect(toVms.map((path) => path.split("/").slice(5).join("/"))).toEqual(Array(count).fill("pending"));
    expect(paths.length - count).toBeLessThanOrEqual(CLUSTER_REQUESTS);
  },
  120_000,
);

test("other people's VMs cost an unchanged plan nothing", async () => {
  const lab = await simulatorLab();
  const stack = fleet(3, {});
  await lab.apply(stack);
  const alone = await requestsOfEmptyPlan(lab, stack);

  for (let vmid = 500; vmid < 530; vmid++)
    lab.bed.controls.addVm(NODES[vmid % 3], vmid, { name: `other-${vmid}` });
  expect((await requestsOfEmptyPlan(lab, stack)).toSorted()).toEqual(alone.toSorted());
});

/** Holds each request that `groupOf` names for a moment, and notes the most that each group had open at once. */
function watchOverlap({ controls }: SimulatorBed, groupOf: (request: LoggedRequest) => string[]) {
  const open = new Map<string, number>();
  const most: Record<string, number> = {};
  controls.intercept(async (request) => {
    const groups = groupOf(request);
    if (groups.length === 0) return;
    for (const group of groups) {
      open.set(group, (open.get(group) ?? 0) + 1);
      most[group] = Math.max(most[group] ?? 0, open.get(group));
    }
    await delay(20);
    for (const group of groups) open.set(group, open.get(group) - 1);
  });
  return most;
}

test("an apply and a plan stay within the limits of a node and of a storage", async () => {
  const lab = await simulatorLab();
  const most = watchOverlap(lab.bed, ({ method, path }) => {
    if (!path.startsWith("/nodes/pve1/")) return [];
    if (method === "GET" || (method === "PUT" && path.endsWith("/config"))) return ["reads"];
    return path.endsWith("/clone") ? ["writes", "clones"] : ["writes"];
  });
  await lab.apply(fleet(24, { cores: 2 }, ["pve1"]));

  expect(most.reads).toBeLessThanOrEqual(CONCURRENCY.readsPerNode);
  expect(most.writes).toBeLessThanOrEqual(CONCURRENCY.writesPerNode);
  expect(most.clones).toBeLessThanOrEqual(CONCURRENCY.allocationsPerStorage);
  expect(most.reads).toBeGreaterThan(1);
}, 120_000);

import { Vm } from "slotwise";
import { simulatorLab } from "../support/proxmox-bed";

export const DC = "/cluster/firewall";
export const GUEST = "/nodes/pve1/qemu/100/firewall";
export const NAMES = ["a", "b", "c", "d", "e"];

/** A cluster whose firewall is on. */
export async function firewallLab(options?) {
  const lab = await simulatorLab(options);
  await lab.bed.api.write("PUT", `${DC}/options`, { enable: 1 });
  return lab;
}

export const tcp = (name: string, port, more = {}) => ({ name, protocol: "tcp", port, ...more });

/** VM 100, with nothing but a NIC. */
export const guest = (firewall, more = {}) => ({ vmid: 100, power: "stopped", firewall, ...more });

export const declareGuest = (pve, firewall, more = {}) => new Vm(pve, "db", guest(firewall, more));

/** As a person would, on top of the list. */
export const addRule = ({ bed }, path: string, rule) =>
  bed.api.write("POST", path, { type: "in", action: "ACCEPT", enable: 1, ...rule });

export const commentsAt = async ({ bed }, path: string) =>
  (await bed.get(path)).map(({ comment }) => comment);

export const accepts = ({ bed }, port: number, more = {}, vmid = 100) =>
  bed.controls.firewallVerdict(vmid, { direction: "in", protocol: "tcp", port, ...more }).accepted;

/** Runs `work`, and returns the packets that at some moment had neither their first verdict nor their last. */
export async function strayVerdicts({ bed }, packets, work: () => Promise<unknown>) {
  const verdicts = () => packets.map((packet) => bed.controls.firewallVerdict(100, packet).action);
  const moments = [];
  const stop = bed.controls.intercept(({ method, path }) => {
    if (method !== "GET") moments.push({ before: `${method} ${path}`, verdicts: verdicts() });
  });
  const first = verdicts();
  await work().finally(stop);
  const last = verdicts();
  return moments.flatMap((moment) =>
    packets.flatMap((packet, index) =>
      [first[index], last[index]].includes(moment.verdicts[index])
        ? []
        : `${JSON.stringify(packet)}: ${moment.verdicts[index]} before ${moment.before}`,
    ),
  );
}

/** Repeatable choices. */
export function dice(seed: number) {
  let state = seed * 7919 + 1;
  const below = (count: number) =>
    Math.floor(((state = (state * 48_271) % 2_147_483_647) / 2_147_483_647) * count);
  const pick = (items) => items[below(items.length)];
  const some = (items) =>
    items
      .filter(() => below(4) > 0)
      .map((item) => [below(1000), item])
      .toSorted(([a], [b]) => a - b)
      .map(([, item]) => item);
  for (let warmUp = 0; warmUp < 3; warmUp++) below(1);
  return { below, pick, some };
}

import { fail } from "../errors";
import type { Call } from "../model/call";
import type { Container } from "../model/state";
import { mapValues } from "../records";
import { flag, type Shape } from "../schema/field";
import { configId } from "../schema/formats";
import { digestOfJson, route, visibleGuests, type Route } from "./route";

const NUMBERS = /^(cores|memory|swap|onboot|protection|template|unprivileged)$/;

function summaryOf({ vmid, config }: Container): object {
  return { vmid, type: "lxc", name: config.hostname ?? `CT${vmid}`, status: "stopped", tags: config.tags };
}

export function containerResource(cluster: Call["cluster"], container: Container): object {
  const { vmid, node } = container;
  const known = cluster.node(node).online && { ...summaryOf(container), template: 0 };
  return { id: `lxc/${vmid}`, type: "lxc", vmid, node, status: "unknown", ...known };
}

export function containerResources(call: Call): object[] {
  return visibleGuests(call, call.cluster.containers).map((container) =>
    containerResource(call.cluster, container),
  );
}

function displayConfig({ config }: Container): Record<string, string | number> {
  const shown = mapValues(config, (value, key) => (NUMBERS.test(key) ? Number(value) : value));
  return { ...shown, digest: digestOfJson(config) };
}

function readRoute(
  path: string,
  params: Shape,
  answer: (container: Container, call: Call) => unknown,
): Route {
  return route(`GET /nodes/{node}/lxc/{vmid}${path}`, params, (call) => {
    const vmid = Number(call.params.text("vmid"));
    call.caller.needs(`/vms/${vmid}`, "VM.Audit");
    const container = call.cluster.containers.get(vmid);
    if (container?.node !== call.node)
      fail(`Configuration file 'nodes/${call.node}/lxc/${vmid}.conf' does not exist`);
    return answer(container, call);
  });
}

export const containerRoutes: readonly Route[] = [
  route("GET /nodes/{node}/lxc", {}, (call) =>
    visibleGuests(call, call.cluster.containers)
      .filter(({ node }) => node === call.node)
      .map(summaryOf),
  ),
  readRoute("/config", { current: flag, snapshot: configId }, (container, { params }) => {
    if (params.get("snapshot")) fail(`snapshot '${params.text("snapshot")}' does not exist`);
    return displayConfig(container);
  }),
  readRoute("/pending", {}, (container) =>
    Object.entries(displayConfig(container)).map(([key, value]) => ({ key, value })),
  ),
  readRoute("/snapshot", {}, (container) => [
    { name: "current", description: "You are here!", digest: digestOfJson(container.config), running: 0 },
  ]),
];

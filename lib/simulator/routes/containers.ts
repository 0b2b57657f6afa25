import { fail, ParameterError } from "../errors";
import { displaySection, displayValue, RAW_LINES } from "../container/config";
import { interfacesOf } from "../container/interfaces";
import { mountsOf } from "../container/mount";
import { containerSummary } from "../container/status";
import { updateContainer } from "../container/update";
import { hasFeature, type Feature } from "../container/volumes";
import { fileLockOf, vmOf, type VmCall } from "../model/call";
import type { Config } from "../model/state";
import { CONTAINER_OPTIONS } from "../schema/container-options";
import { flag, listOf, oneOf, required, textUpTo, words, type Shape } from "../schema/field";
import { configId } from "../schema/formats";
import { digestOf, mergedConfig, pendingRows, snapshotOf } from "../vm/config";
import { containerRoute, route, visibleGuests, type Route } from "./route";

const MAY_CONFIGURE = words("Disk CPU Memory Network Options").map((name) => `VM.Config.${name}`);

const UPDATE: Shape = {
  ...CONTAINER_OPTIONS,
  delete: listOf(configId),
  revert: listOf(configId),
  digest: textUpTo(40),
};

const FEATURES: readonly Feature[] = ["snapshot", "clone", "copy"];

const SUBDIRECTORIES =
  words(`config pending status vncproxy termproxy vncwebsocket spiceproxy migrate clone rrd
  rrddata firewall snapshot resize interfaces`);

/** The environment may hold secrets, so a caller who may only audit cannot read a config that has one. */
function guardEnvironment({ caller, vmid }: VmCall, section: Config): void {
  if ("env" in section) caller.needs(`/vms/${vmid}`, "VM.Config.Options");
}

function readConfig(call: VmCall): object {
  const { params } = call;
  const snapshot = params.get("snapshot");
  if (snapshot && params.flag("current")) {
    const complaint = "cannot use 'snapshot' parameter with 'current'";
    throw new ParameterError({ snapshot: complaint, current: complaint });
  }
  const container = vmOf(call);
  const present = params.flag("current") ? container.config : mergedConfig(container);
  const section = snapshot ? snapshotOf(container, snapshot) : present;
  guardEnvironment(call, section);
  return { ...displaySection(section), digest: digestOf(container) };
}

function readPending(call: VmCall): object[] {
  const container = vmOf(call);
  guardEnvironment(call, { ...container.config, ...container.pending });
  return pendingRows(container, (key, value) => displayValue(value, key)).filter(
    ({ key }) => key !== RAW_LINES,
  );
}

function update(call: VmCall): Promise<void> {
  const { cluster, params } = call;
  const request = {
    set: params.pick(CONTAINER_OPTIONS),
    remove: params.list("delete"),
    revert: params.list("revert"),
    digest: params.get("digest"),
  };
  if (Object.keys(params.pick(UPDATE)).every((name) => name === "digest")) fail("no options specified");
  return cluster.locks.holding(fileLockOf(call), () => updateContainer(call, request));
}

function readFeature(call: VmCall): object {
  const { cluster, node, params } = call;
  const container = vmOf(call);
  const snapshot = params.get("snapname");
  const feature = FEATURES.find((name) => name === params.text("feature")) ?? "snapshot";
  const mounts = mountsOf(snapshot ? snapshotOf(container, snapshot) : container.config);
  const hasAll = mounts.every(([, mount]) =>
    hasFeature(cluster, node, mount, feature, snapshot !== undefined),
  );
  return { hasFeature: Number(hasAll) };
}

export const containerRoutes: readonly Route[] = [
  route("GET /nodes/{node}/lxc", {}, (call) =>
    visibleGuests(call, call.cluster.containers)
      .filter(({ node }) => node === call.node)
      .map((container) => containerSummary(call.cluster, container)),
  ),
  containerRoute("GET /", [], {}, (call) => vmOf(call) && SUBDIRECTORIES.map((subdir) => ({ subdir }))),
  containerRoute("GET /config", ["VM.Audit"], { current: flag, snapshot: configId }, readConfig),
  containerRoute("PUT /config", MAY_CONFIGURE, UPDATE, update),
  containerRoute("GET /pending", ["VM.Audit"], {}, readPending),
  containerRoute(
    "GET /feature",
    ["VM.Audit"],
    { feature: required(oneOf(FEATURES.join(" "))), snapname: configId },
    readFeature,
  ),
  containerRoute("GET /interfaces", ["VM.Audit"], {}, ({ cluster, node, vmid }) =>
    interfacesOf(cluster, node, vmid),
  ),
];

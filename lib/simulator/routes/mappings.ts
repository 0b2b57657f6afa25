import { complaintOf, fail, forbid, TransportError, withContext } from "../errors";
import { checkEntry } from "../hardware/mapping-checks";
import { entriesOn } from "../hardware/mappings";
import type { Mapping } from "../hardware/state";
import type { Call } from "../model/call";
import type { ClusterNode } from "../model/state";
import { omit } from "../records";
import { arrayOf, flag, integer, listOf, matching, required, textUpTo, type Shape } from "../schema/field";
import * as formats from "../schema/formats";
import { propertyString, readProperties } from "../schema/property-string";
import { assertFileUnchanged, digestOfJson, route, type Route } from "./route";
import { assertSingleLines, asWritten, checkDeletions, typedOptions } from "./sections";

type Kind = Mapping["kind"];

const PCI_PATH = String.raw`[a-f\d]{4,}:[a-f\d]{2}:[a-f\d]{2}(\.[a-f\d])?`;
const deviceId = matching(/^[\da-f]{4}:[\da-f]{4}$/i);
const description = textUpTo(4096);
const node = required(formats.nodeName);

const ENTRIES: Readonly<Record<Kind, Shape>> = {
  pci: {
    node,
    description,
    id: required(deviceId),
    "subsystem-id": deviceId,
    iommugroup: integer(),
    path: required(matching(new RegExp(`^(${PCI_PATH};)*${PCI_PATH}$`))),
  },
  usb: { node, description, id: required(deviceId), path: matching(/^\d+-\d+(\.\d+)*$/) },
  dir: {
    node,
    path: required(formats.pattern(/^\/[^;,=()]+/, () => "Value does not look like a valid absolute path.")),
  },
};
const OPTIONS: Readonly<Record<Kind, Shape>> = {
  pci: { description, mdev: flag, "live-migration-capable": flag },
  usb: { description },
  dir: { description },
};

const MAY_LOOK = ["Mapping.Audit", "Mapping.Use", "Mapping.Modify"];

const subjectOf = (kind: Kind): string => (kind === "dir" ? "directory mapping" : "hardware mapping");

/** One for all the mappings of a kind. */
const digestOf = ({ cluster }: Call, kind: Kind): string => digestOfJson(cluster.mappings.ofKind(kind));

function describe({ kind, map, options }: Mapping, digest: string): object {
  return { ...typedOptions(OPTIONS[kind], options), type: kind, map, digest };
}

function findingsOn(host: ClusterNode, mapping: Mapping): object[] {
  const entries = entriesOn(mapping, host.name);
  if (entries.length === 0) return [{ severity: "warning", message: `No mapping for node ${host.name}.` }];
  return entries
    .flatMap((entry) => complaintOf(() => checkEntry(host, mapping, entry)) ?? [])
    .map((complaint) => ({ severity: "error", message: `Invalid configuration: ${complaint}\n` }));
}

/** The call is passed on to that node. */
function nodeToCheck({ cluster, params }: Call): ClusterNode | undefined {
  const name = params.get("check-node");
  if (name === undefined) return undefined;
  const host = cluster.node(name === "localhost" ? cluster.contactNode : name);
  if (!cluster.isReachable(host.name)) throw new TransportError(595, "No route to host");
  return host;
}

function listMappings(call: Call, kind: Kind): object[] {
  const host = nodeToCheck(call);
  const digest = digestOf(call, kind);
  return call.cluster.mappings
    .ofKind(kind)
    .filter(({ id }) => call.caller.may(`/mapping/${kind}/${id}`, ...MAY_LOOK))
    .map((mapping) => ({
      id: mapping.id,
      ...describe(mapping, digest),
      ...(host && { [kind === "usb" ? "errors" : "checks"]: findingsOn(host, mapping) }),
    }));
}

function readMapping(call: Call, kind: Kind): object {
  const id = call.params.text("id");
  if (!call.caller.may(`/mapping/${kind}/${id}`, ...MAY_LOOK)) forbid();
  return describe(
    call.cluster.mappings.find(kind, id) ?? fail(`mapping '${id}' not found`),
    digestOf(call, kind),
  );
}

/** Devices are not looked at. Directories are, on the node contacted. */
function mappingSent({ cluster, node: contacted, params }: Call, kind: Kind, old?: Mapping): Mapping {
  const sent = params.pick(OPTIONS[kind]);
  const map = params.items("map");
  assertSingleLines([...Object.values(sent), ...map]);
  // An update is checked like a creation, so it has to restate the map.
  if (params.get("map") === undefined) fail("missing value for required option 'map'");
  const kept = omit(old?.options ?? {}, (key) => params.list("delete").includes(key));
  const mapping = { kind, id: params.text("id"), map, options: asWritten({ ...kept, ...sent }) };
  if (kind !== "dir") return mapping;

  for (const entry of entriesOn(mapping, contacted)) checkEntry(cluster.node(contacted), mapping, entry);
  for (const name of map.map((entry) => readProperties({}, entry).node ?? "")) {
    const { length } = entriesOn(mapping, name);
    if (length > 1) fail(`Node '${name}' is specified ${length} times.`);
  }
  return mapping;
}

function createMapping(call: Call, kind: Kind): void {
  const { mappings } = call.cluster;
  call.caller.needs(`/mapping/${kind}`, "Mapping.Modify");
  const mapping = mappingSent(call, kind);
  if (mappings.find(kind, mapping.id))
    fail(`create ${subjectOf(kind)} failed: ${kind} ID '${mapping.id}' already defined`);
  mappings.set(mapping);
}

function updateMapping(call: Call, kind: Kind): void {
  const { cluster, caller, params } = call;
  const id = params.text("id");
  caller.needs(`/mapping/${kind}/${id}`, "Mapping.Modify");
  withContext(`update ${subjectOf(kind)} failed: `, () => {
    assertFileUnchanged(call, digestOf(call, kind));
    const old = cluster.mappings.find(kind, id) ?? fail(`${kind} ID '${id}' does not exist`);
    const mapping = mappingSent(call, kind, old);
    const sent = Object.keys(params.pick(OPTIONS[kind]));
    checkDeletions(params.list("delete"), { needed: ["map"], optional: Object.keys(OPTIONS[kind]), sent });
    cluster.mappings.set(mapping);
  });
}

function routesOf(kind: Kind): Route[] {
  const path = `/cluster/mapping/${kind}`;
  const id = required(formats.configId);
  const map = arrayOf(propertyString(ENTRIES[kind]));
  const update: Shape = { ...OPTIONS[kind], id, delete: listOf(formats.configId), digest: textUpTo(64) };
  return [
    route(`GET ${path}`, { "check-node": formats.nodeName }, (call) => listMappings(call, kind)),
    route(`POST ${path}`, { ...OPTIONS[kind], id, map: required(map) }, (call) => createMapping(call, kind)),
    route(`GET ${path}/{id}`, { id }, (call) => readMapping(call, kind)),
    route(`PUT ${path}/{id}`, { ...update, map: kind === "usb" ? required(map) : map }, (call) =>
      updateMapping(call, kind),
    ),
    route(`DELETE ${path}/{id}`, { id }, ({ cluster, caller, params }) => {
      caller.needs(`/mapping/${kind}`, "Mapping.Modify");
      cluster.mappings.remove(kind, params.text("id"));
    }),
  ];
}

export const mappingRoutes: readonly Route[] = (["pci", "usb", "dir"] as const).flatMap(routesOf);

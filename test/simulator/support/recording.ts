import type { StorageDescription, WorldDescription } from "../../../lib/simulator";
import type { Json } from "./http";
import { RECORDED_ORIGIN, sha512Of } from "./web-server";

export interface Step {
  method: string;
  path: string;
  /** An array is sent as the key repeated. */
  params: Record<string, string | string[]>;
  status: number;
  reason: string;
  body: Json;
  task?: { exitstatus: string };
  background?: boolean;
  event?: string;
  waitFor?: string;
  meanwhile?: { states: Record<string, string[]>; tasks: object[] };
  via?: string;
  auth?: string;
  encoding?: string;
  upload?: { filename: string; size: number };
  note?: string;
  uses?: { step: number; pointer: string; value: string }[];
}

export interface Recording {
  name: string;
  given: {
    nodes: string[];
    cpus: number;
    storages: {
      storage: string;
      type: StorageDescription["type"];
      content: string;
      shared?: number;
      nodes?: string;
    }[];
    volumes: { volid: string; size: number; node?: string }[];
    templates?: { vmid: number; node: string; config: Record<string, string | number> }[];
  };
  steps: Step[];
}

export const isOfCluster = ({ given }: Recording) => given.nodes.length > 1;

/** What the recordings' README says of their templates. */
const traitsOf = (volid: string) =>
  volid.includes(":vztmpl/") ? { ostype: "alpine", isDamaged: volid.includes("broken") } : {};

/** The index was a stand-in, so it is taken from the recording, and pointed at our web server. */
function appliancesOf({ steps }: Recording, webOrigin: string) {
  const rows: Record<string, string>[] = steps.find(isApplianceIndex)?.body.data ?? [];
  return rows.map((row) => {
    const path = row.location.replace(RECORDED_ORIGIN, "");
    return path === row.location ? row : { ...row, location: webOrigin + path, sha512sum: sha512Of(path) };
  });
}

export const isApplianceIndex = ({ method, path }: Step) => method === "GET" && path.endsWith("/aplinfo");

/** The machines that the recordings were made on. `given` leaves out their addresses and bridges. */
export function worldOf(recording: Recording, webOrigin: string): WorldDescription {
  const { nodes, cpus, storages, volumes, templates = [] } = recording.given;
  const first = isOfCluster(recording) ? 21 : 11;
  const addresses = Object.fromEntries(nodes.map((node, index) => [node, `192.0.2.${first + index}`]));
  return {
    name: "lab",
    tokenId: "iac@pve!ci",
    nodes,
    addresses,
    cpus,
    files: volumes.map((file) => ({ ...file, ...traitsOf(file.volid) })),
    appliances: appliancesOf(recording, webOrigin),
    vms: templates,
    pciMappings: [],
    usbMappings: [],
    storages: storages.map(({ storage, type, content, shared, nodes: only }) => ({
      id: storage,
      type,
      content: content.split(","),
      shared: Boolean(shared),
      nodes: only?.split(","),
    })),
    bridges: [
      ...nodes.map((node) => ({ name: "vmbr0", cidr: `${addresses[node]}/24`, nodes: [node] })),
      { name: "vmbr1", vlanAware: !isOfCluster(recording) },
    ],
  };
}

import { isToken } from "../../spec/token";
import { endpointUrl, isInsecure, loginPassword } from "../native/connection";
import { type Body, type Expression, expression } from "../native/json";
import type { NativeContext, NativeDevice, NativeProvider, NativeVm } from "../native/provider";
import { cdroms, nics } from "./devices";
import { disks } from "./disks";
import { features } from "./features";
import { placement } from "./inventory";
import { advancedSettings, hardware, origin, power } from "./settings";

const DEFAULT_PORT = 443;

export const vsphereProvider: NativeProvider = {
  title: "vSphere",
  localName: "vsphere",
  source: "vmware/vsphere",
  version: "2.16.1",
  resourceType: "vsphere_virtual_machine",
  // The part of VMware's range that vCenter and ESXi leave to static addresses.
  macRange: { prefix: 0x00_50_56_00_00_00, bits: 22 },
  connection,
  parts: [origin, placement, hardware, power, disks, nics, cdroms, advancedSettings, features],
  attribute,
  devicePath,
  address: ({ address }, field) =>
    field === "address" ? expression(`${address}.default_ip_address`) : undefined,
};

function connection(context: NativeContext): Body {
  const { endpoint, credentials } = context.cluster.connection;
  const login = credentials && "username" in credentials ? credentials : undefined;
  if (credentials && !login) {
    context.report.unsupported("credentials.apiToken", "takes no token", "State `username` and `password`.");
  }
  const isPlain = endpoint !== undefined && !isToken(endpoint);
  return {
    vsphere_server: isPlain ? endpointUrl(context, endpoint, DEFAULT_PORT)?.host : endpoint,
    user: login?.username,
    password: login && loginPassword(context, login.password, "VSPHERE_PASSWORD"),
    allow_unverified_ssl: isInsecure(context),
  };
}

function attribute({ address, report }: NativeVm, field: "name" | "vmid" | "node"): Expression {
  if (field === "node")
    report.differs("node", "gives the id of a VM's host, and not its name", "State one `node`.");
  return expression(`${address}.${{ name: "name", vmid: "uuid", node: "host_system_id" }[field]}`);
}

/** The provider lets vSphere draw a disk's UUID, which only a SCSI disk is named after. */
function devicePath(
  { address, spec, shared }: NativeVm,
  { name, slot }: NativeDevice,
): Expression | undefined {
  if (!slot.startsWith("scsi")) return undefined;
  const uuid = `one([for disk in ${address}.disk : disk.uuid if disk.label == "${slot}"])`;
  const path = expression(`format("/dev/disk/by-id/wwn-0x%s", lower(replace(${uuid}, "-", "")))`);
  return shared.local([spec.key, name, "path"], path);
}

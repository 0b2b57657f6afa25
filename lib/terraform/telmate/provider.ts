import { busOf } from "../../proxmox/vm/codec/devices";
import { isToken } from "../../spec/token";
import { endpointUrl, isInsecure, loginPassword } from "../native/connection";
import { type Body, type Expression, expression, quote } from "../native/json";
import type { NativeContext, NativeDevice, NativeProvider, NativeVm } from "../native/provider";
import { drives, serialOf } from "./drives";
import { cloudInit, guestAddresses } from "./guest";
import { hostDevices } from "./host-devices";
import { limits } from "./limits";
import { nics } from "./nics";
import { identity, origin, placement, power } from "./origin";
import { extraSettings, firmware, settings, highAvailability } from "./settings";

const DEFAULT_PORT = 8006;
const API_PATH = "/api2/json";
const API_PATH_AT_END = "(?:/+api2(?:/json)?)?/*$";

const ATTRIBUTES = { name: "name", vmid: "vmid", node: "current_node" } as const;

export const telmateProvider: NativeProvider = {
  title: "Telmate",
  localName: "proxmox",
  source: "Telmate/proxmox",
  version: "3.0.2-rc09",
  resourceType: "proxmox_vm_qemu",
  // Locally administered, so that none can be a MAC that Proxmox drew.
  macRange: { prefix: 0x02_00_00_00_00_00, bits: 40 },
  connection: (context) => ({
    pm_api_url: apiUrl(context),
    pm_tls_insecure: isInsecure(context),
    ...login(context),
  }),
  parts: [
    limits,
    identity,
    origin,
    placement,
    power,
    settings,
    firmware,
    highAvailability,
    drives,
    nics,
    hostDevices,
    cloudInit,
    guestAddresses,
    extraSettings,
  ],
  attribute: ({ address }, field) => expression(`${address}.${ATTRIBUTES[field]}`),
  devicePath,
  address: ({ address }, field) => expression(`${address}.default_ipv${field === "address" ? 4 : 6}_address`),
};

function apiUrl(context: NativeContext): string | Expression | undefined {
  const { endpoint } = context.cluster.connection;
  if (endpoint === undefined) return undefined;
  if (isToken(endpoint)) {
    return expression(`format("%s${API_PATH}", replace(${quote(endpoint)}, "/${API_PATH_AT_END}/", ""))`);
  }
  const url = endpointUrl(context, endpoint, DEFAULT_PORT);
  return url && `${url.origin}${url.pathname.replace(new RegExp(API_PATH_AT_END), "")}${API_PATH}`;
}

function login(context: NativeContext): Body {
  const { credentials } = context.cluster.connection;
  if (!credentials) return {};
  if ("username" in credentials) {
    return {
      pm_user: credentials.username,
      pm_password: loginPassword(context, credentials.password, "PM_PASS"),
    };
  }
  const { source } = context.shared.secret(credentials.apiToken, "credentials.apiToken", context.report);
  return {
    pm_api_token_id: expression(`split("=", ${source})[0]`),
    pm_api_token_secret: expression(`split("=", ${source})[1]`),
  };
}

/** The provider accepts a `wwn` but never sends it, so these paths rest on the serial, or on SCSI the slot. */
function devicePath(_vm: NativeVm, device: NativeDevice): string | undefined {
  const bus = busOf(device.slot);
  if (bus === "scsi") return `/dev/disk/by-id/scsi-0QEMU_QEMU_HARDDISK_drive-${device.slot}`;
  const serial = serialOf(device);
  return serial && `/dev/disk/by-id/${bus === "virtio" ? "virtio-" : "ata-QEMU_HARDDISK_"}${serial}`;
}

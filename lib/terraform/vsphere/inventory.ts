import { escapeName, unescapeName } from "../../vsphere/data";
import { ROOT_POOL } from "../../vsphere/vm/keys";
import { statedPlace } from "../../vsphere/vm/rules/wanted";
import type { ControllerKind } from "../../vsphere/vm/slots";
import { type Body, type Expression, expression } from "../native/json";
import { type NativeVm, type Part, unlessStated } from "../native/provider";

/* The provider takes ids where a stack gives names, so each name becomes a data source. */

const SCANNED_CONTROLLERS = 4;

function lookUp(
  { cluster, shared }: NativeVm,
  type: string,
  name: string,
  body: Body = {},
  variant?: readonly string[],
): string {
  const datacenter = shared.lookUp("vsphere_datacenter", cluster.connection.datacenter);
  return shared.lookUp(type, name, { ...body, datacenter_id: expression(`${datacenter}.id`) }, variant);
}

/** A slash, other than that of a prefix such as "10.0.0.0/24". */
const PATH_SLASH = /(?<!\d+(?:\.\d+){3}|::)\/|\/(?!\d)/;

/** As vSphere stores it, which is how a stack may already have it. */
export const storedName = (name: string): string => escapeName(unescapeName(name));

/** The provider reads a name as a path. */
const storedPath = (name: string): string => name.split(PATH_SLASH).map(storedName).join("/");

export const idOf = (
  vm: NativeVm,
  kind: "datastore" | "datastore_cluster" | "network" | "resource_pool",
  name: string,
): Expression =>
  expression(`${lookUp(vm, `vsphere_${kind}`, kind === "resource_pool" ? name : storedPath(name))}.id`);

/**
 * Undefined for a blank VM. With `bus`, the data source sees only the first controller of that kind.
 * It must be so for the SCSI type, which is "mixed" as soon as one of the scanned controllers is absent.
 */
export function ofTemplate(vm: NativeVm, attribute: string, bus?: ControllerKind): Expression | undefined {
  const { source } = vm.spec;
  if (source.kind !== "template") return undefined;
  const count = (kind: ControllerKind): number => (bus ? Number(kind === bus) : SCANNED_CONTROLLERS);
  const scans = {
    scsi_controller_scan_count: count("scsi"),
    sata_controller_scan_count: count("sata"),
    nvme_controller_scan_count: count("nvme"),
    ide_controller_scan_count: bus && count("ide"),
  };
  const template = lookUp(vm, "vsphere_virtual_machine", source.template, scans, bus && [`first ${bus}`]);
  return expression(`${template}.${attribute}`);
}

export function placement(vm: NativeVm): Part {
  const { spec, report } = vm;
  const { folder, cluster, resourcePool = ROOT_POOL } = statedPlace(spec);
  const [node, another] = spec.nodes ?? spec.placement.nodes ?? [];
  if (another !== undefined) {
    const reason = "takes only one host, so the VM is made on the first and then left wherever it is";
    report.differs("node", reason);
  }
  const host = node === undefined ? undefined : lookUp(vm, "vsphere_host", node);
  const pool = [cluster ?? "*", ROOT_POOL, ...(resourcePool === ROOT_POOL ? [] : [resourcePool])].join("/");
  const isPoolStated = (spec.vsphere?.cluster ?? spec.vsphere?.resourcePool) !== undefined;
  const isHostStated = spec.nodes?.length === 1;
  return {
    attributes: {
      resource_pool_id:
        host && !isPoolStated ? expression(`${host}.resource_pool_id`) : idOf(vm, "resource_pool", pool),
      host_system_id: host && expression(`${host}.id`),
      folder,
    },
    ignored: [
      ...(isPoolStated || isHostStated ? [] : ["resource_pool_id"]),
      ...(isHostStated ? [] : ["host_system_id"]),
      ...unlessStated(folder, "folder"),
    ],
  };
}

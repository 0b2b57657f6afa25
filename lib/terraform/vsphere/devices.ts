import { parseDatastorePath } from "../../vsphere/datastore-path";
import { DEFAULT_NIC_MODEL } from "../../vsphere/vm/keys";
import { NIC_BUS } from "../../vsphere/vm/slots";
import { expression, unlessEmpty } from "../native/json";
import { devicesOf, type NativeDevice, type NativeVm, type Part } from "../native/provider";
import { idOf, ofTemplate } from "./inventory";

const MAX_CDROMS = 2;

export function nics(vm: NativeVm): Part {
  const { report } = vm;
  const all = devicesOf(vm, "nic");
  if (all.length === 0) report.unsupported("nics", "needs at least one NIC", "Declare one.");
  checkNoGap(vm, all);

  const blocks = all.map(({ prop, place, mac, nic }, index) => {
    const inherited = (attribute: string): unknown =>
      index === 0 ? ofTemplate(vm, `network_interfaces[0].${attribute}`) : undefined;
    const network = place === undefined ? inherited("network_id") : idOf(vm, "network", place);
    if (!network)
      report.missing(`${prop}.network`, "the network", "State `defaults.network` on the cluster.");
    return {
      network_id: network,
      adapter_type: nic?.model ?? (index === 0 ? firstModel(vm) : DEFAULT_NIC_MODEL),
      use_static_mac: true,
      // vSphere stores it in lower case, and the provider compares the text.
      mac_address: mac && lowerCase(mac),
    };
  });
  return { attributes: { network_interface: blocks } };
}

/** Leaves a token's placeholder as it is. */
const lowerCase = (mac: string): string => (/^[\dA-F:]+$/.test(mac) ? mac.toLowerCase() : mac);

function firstModel(vm: NativeVm): unknown {
  const inherited = ofTemplate(vm, "network_interface_types[0]");
  return inherited ? expression(`try(${inherited.source}, "${DEFAULT_NIC_MODEL}")`) : DEFAULT_NIC_MODEL;
}

function checkNoGap({ report, removed }: NativeVm, all: readonly NativeDevice[]): void {
  const index = all.findIndex(({ slot }, position) => slot !== NIC_BUS.slots[position]);
  const [next, gap] = [all[index], NIC_BUS.slots[index]];
  if (!next) return;
  const earlier = removed.find(({ slot }) => slot === gap);
  report.unsupported(
    next.prop,
    `knows NICs only by position, so with ${gap} empty it would move "${next.name}" there from ${next.slot}`,
    `${earlier ? `Keep "${earlier.name}" declared, on an isolated network, or pin` : "Pin"} a NIC to ${gap}.`,
  );
}

export function cdroms(vm: NativeVm): Part {
  const { spec, report } = vm;
  const all = devicesOf(vm, "cdrom");
  if (all.length > MAX_CDROMS) report.unsupported("cdroms", `has room for only ${MAX_CDROMS} CD drives`);
  const blocks = all.map(({ name, prop, pin }) => {
    if (pin !== undefined) report.unsupported(`${prop}.slot`, "chooses a CD drive's slot itself");
    const iso = spec.cdroms.find((cdrom) => cdrom.name === name)?.iso;
    if (iso === undefined) return { client_device: true };
    const file = parseDatastorePath(iso);
    if (!file)
      report.missing(`${prop}.iso`, "the datastore at synth", 'Write it like "[datastore1] iso/debian.iso".');
    return file && { datastore_id: idOf(vm, "datastore", file.datastore), path: file.path };
  });
  return { attributes: { cdrom: unlessEmpty(blocks) } };
}

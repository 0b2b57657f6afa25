import type { VmAttribute } from "../../kinds/guest/reference";
import { isToken } from "../../spec/token";
import { type Expression, expression, quote } from "./json";
import { devicesOf, type NativeProvider, type NativeVm } from "./provider";

/** Text that may hold tokens, or an expression over the VM's resource. */
export type Answer = string | Expression;

/** What the stack gets when it reads `attribute`. Where the provider cannot tell, that is reported. */
export function answer(provider: NativeProvider, vm: NativeVm, attribute: VmAttribute): Answer {
  const refuse = (prop: string, reason: string, fix: string): string => {
    vm.report.unsupported(prop, reason, `${fix}, or use terraform: "bridge".`);
    return "";
  };
  if ("disk" in attribute) {
    const disk = devicesOf(vm, "disk").find(({ name }) => name === attribute.disk);
    const value = disk && (attribute.field === "slot" ? disk.slot : provider.devicePath(vm, disk));
    return (
      value ?? refuse(disk?.prop ?? "disks", `cannot tell this disk's ${attribute.field}`, "Do not read it")
    );
  }
  if (!("nic" in attribute)) return provider.attribute(vm, attribute.field);

  const { field } = attribute;
  const nics = devicesOf(vm, "nic");
  const nic = nics.find(({ name }) => name === attribute.nic);
  if (field === "slot" || field === "mac") return nic?.[field] ?? "";

  const setting = field === "address" ? nic?.nic?.ipv4 : nic?.nic?.ipv6;
  if (setting !== undefined && isToken(setting)) {
    const bare = expression(`split("/", ${quote(setting)})[0]`);
    return vm.shared.local([vm.spec.key, attribute.nic, field], bare);
  }
  const reported = nic === nics[0] ? provider.address(vm, field) : undefined;
  return reported ?? refuse(nic?.prop ?? "nics", `does not report this NIC's ${field}`, "State a static one");
}

/** Whether the resource must wait for what the guest reports. */
export function awaitsGuest({ spec, reads, devices }: NativeVm, field: "address" | "address6"): boolean {
  const setting = (name: string): string | undefined =>
    spec.nics?.find((nic) => nic.name === name)?.[field === "address" ? "ipv4" : "ipv6"];
  const isRead = reads.some((read) => "nic" in read && read.field === field && !isToken(setting(read.nic)));
  const first = devices.find(({ kind }) => kind === "nic");
  const isAwaited = first?.implicit ? field === "address" : first && setting(first.name) !== undefined;
  return isRead || (spec.waitFor !== undefined && isAwaited === true);
}

import type { RawValue } from "../../spec/props/values";
import { MiB } from "../../spec/size";
import { BALLOON_KEY, CONFIG_FIELDS } from "../../vsphere/vm/keys";
import { SETTINGS } from "../../vsphere/vm/props";
import { advancedValue } from "../../vsphere/vm/rules/wanted";
import { awaitsGuest } from "../native/attributes";
import { unlessToken } from "../native/devices";
import { keepTemplate } from "../native/hazards";
import { type Entry, unlessEmpty } from "../native/json";
import { type NativeVm, type Part, unlessStated } from "../native/provider";
import { customization, gatewayOrder, guestinfo } from "./first-boot";
import { ofTemplate } from "./inventory";

const BLANK_VM = SETTINGS.initial;

/** The provider's attribute for each field that `vsphere.extra` may set. */
const FIELD_ATTRIBUTES: Readonly<Record<string, string>> = {
  numCoresPerSocket: "num_cores_per_socket",
  cpuHotAddEnabled: "cpu_hot_add_enabled",
  memoryHotAddEnabled: "memory_hot_add_enabled",
  diskUuidEnabled: "enable_disk_uuid",
};

/** A VM keeps the name that it was made with when its key changes. */
const nameOf = ({ spec, before }: NativeVm): string =>
  spec.name ?? before?.madeWith?.name ?? spec.defaultName;

export function origin(vm: NativeVm): Part {
  const { spec, report } = vm;
  const { source } = spec;
  const name = nameOf(vm);
  if (source.kind === "template" && /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i.test(source.template)) {
    report.unsupported("template", "cannot find a template by its instance UUID", "Give its name.");
  }
  const template = ofTemplate(vm, "id");
  const clone =
    source.kind === "template"
      ? { template_uuid: template, linked_clone: source.linked, customize: customization(vm, name) }
      : undefined;
  return {
    attributes: { name, annotation: spec.description, clone },
    // Nearly any change below `clone` would replace the VM.
    ignored: ["clone", ...unlessStated(spec.name, "name")],
    madeWith: { template: keepTemplate(vm), name: unlessToken(name) },
  };
}

export function hardware(vm: NativeVm): Part {
  const { spec } = vm;
  const firmware = spec.secureBoot ? "uefi" : spec.firmware;
  const settings: readonly (readonly [attribute: string, stated: unknown, blank?: unknown])[] = [
    ["num_cpus", spec.cores, Number(BLANK_VM.numCPUs)],
    ["memory", spec.memoryBytes && spec.memoryBytes / MiB, Number(BLANK_VM.memoryMB)],
    ["guest_id", spec.vsphere?.guestId, BLANK_VM.guestId],
    ["firmware", firmware === "uefi" ? "efi" : firmware, "bios"],
    ["efi_secure_boot_enabled", spec.secureBoot],
  ];
  const values = settings.map(([key, stated, blank]): Entry => [key, stated ?? ofTemplate(vm, key) ?? blank]);
  if (spec.bootOrder) vm.report.unsupported("bootOrder", "cannot set a boot order");
  return {
    attributes: {
      ...Object.fromEntries(values),
      scsi_type: ofTemplate(vm, "scsi_type"),
      // Without it a guest sees no WWNs, and `devicePath` would lead nowhere.
      enable_disk_uuid: true,
    },
    ignored: ["scsi_type", ...settings.flatMap(([key, stated]) => unlessStated(stated, key))],
  };
}

export function power(vm: NativeVm): Part {
  const { spec, report } = vm;
  if (spec.power === "stopped" || spec.power === "unmanaged") {
    report.unsupported("power", "starts a VM when it makes it, and again whenever it changes it");
  }
  if (spec.restart === "never") {
    report.differs("restart", "restarts a VM unasked when a change of its hardware needs that");
  }
  if (spec.waitFor)
    report.differs("waitFor", "waits for any one address, and taints a new VM that reports none");
  const waits = spec.waitFor !== undefined || awaitsGuest(vm, "address");
  return {
    attributes: {
      wait_for_guest_net_timeout: waits ? spec.waitFor && Math.ceil(spec.waitFor.timeoutSeconds / 60) : 0,
      wait_for_guest_net_routable: waits ? false : undefined,
      extra_config_reboot_required: spec.restart === "auto",
      force_power_off: false,
    },
  };
}

export function advancedSettings(vm: NativeVm): Part {
  const { spec, report } = vm;
  const fields: Record<string, RawValue> = {};
  const advanced = { ...guestinfo(vm, nameOf(vm)), ...balloonLimit(vm) };
  for (const [key, value] of Object.entries(spec.vsphere?.extra ?? {})) {
    const attribute = FIELD_ATTRIBUTES[key];
    if (!Object.hasOwn(CONFIG_FIELDS, key)) advanced[key] = advancedValue(value);
    else if (attribute) fields[attribute] = value;
    else
      report.unsupported(`vsphere.extra[${key}]`, "takes this only from its own prop", "State that instead.");
  }
  return {
    attributes: { ...fields, extra_config: unlessEmpty(advanced) },
    madeWith: { gateways: gatewayOrder(vm) },
  };
}

function balloonLimit({ spec: { balloon, memoryBytes }, report }: NativeVm): Record<string, string> {
  if (typeof balloon !== "number") return balloon === false ? { [BALLOON_KEY]: "0" } : {};
  if (memoryBytes !== undefined) return { [BALLOON_KEY]: String((memoryBytes - balloon) / MiB) };
  report.missing("memory", "the memory, to work out the balloon's limit", "State `memory`.");
  return {};
}

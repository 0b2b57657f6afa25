import { MiB } from "../../spec/size";
import { isToken } from "../../spec/token";
import { BALLOON_KEY, CONFIG_FIELDS } from "../../vsphere/vm/keys";
import { SETTINGS } from "../../vsphere/vm/props";
import { advancedValue } from "../../vsphere/vm/rules/wanted";
import { awaitsGuest } from "../native/attributes";
import { unlessToken } from "../native/devices";
import { keepTemplate } from "../native/hazards";
import { type Body, type Entry, expression, unlessEmpty } from "../native/json";
import { type NativeVm, type Part, unlessStated } from "../native/provider";
import { orReset, statedOnce } from "./features";
import { customization, gatewayOrder, guestinfo, keepCustomization } from "./first-boot";
import { ofTemplate, storedName } from "./inventory";

const BLANK_VM = SETTINGS.initial;

const FLAG = [/^(?:true|false)$/, "true or false"] as const;

/** The provider's attribute for each field that `vsphere.extra` may set, and what it takes. */
const FIELD_ATTRIBUTES: Readonly<
  Record<string, readonly [attribute: string, pattern: RegExp, kind: string]>
> = {
  numCoresPerSocket: ["num_cores_per_socket", /^\d+$/, "a whole number"],
  cpuHotAddEnabled: ["cpu_hot_add_enabled", ...FLAG],
  memoryHotAddEnabled: ["memory_hot_add_enabled", ...FLAG],
  diskUuidEnabled: ["enable_disk_uuid", ...FLAG],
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
    // The provider compares the name with the one that vSphere stores.
    attributes: { name: storedName(name), annotation: spec.description, clone },
    // Nearly any change below `clone` would replace the VM.
    ignored: ["clone", ...unlessStated(spec.name, "name")],
    madeWith: {
      template: keepTemplate(vm),
      name: unlessToken(name),
      customize: keepCustomization(vm, clone?.customize),
    },
  };
}

export function hardware(vm: NativeVm): Part {
  const { spec, report } = vm;
  const firmware = spec.secureBoot ? "uefi" : spec.firmware;
  const fields = statedFields(vm);
  const nested = orReset(vm, "nested_hv_enabled", spec.vsphere?.nestedVirtualization, false);
  // The provider writes a default of its own for whatever the JSON leaves out, so a clone is given its template's.
  const settings: readonly (readonly [attribute: string, stated: unknown, blank?: unknown])[] = [
    ["num_cpus", spec.cores, Number(BLANK_VM.numCPUs)],
    ["memory", spec.memoryBytes && spec.memoryBytes / MiB, Number(BLANK_VM.memoryMB)],
    ["guest_id", spec.vsphere?.guestId, BLANK_VM.guestId],
    ["firmware", firmware === "uefi" ? "efi" : firmware, "bios"],
    ["efi_secure_boot_enabled", spec.secureBoot],
    ["cpu_hot_add_enabled", fields.cpu_hot_add_enabled],
    ["memory_hot_add_enabled", fields.memory_hot_add_enabled],
    ["nested_hv_enabled", nested],
    ["vbs_enabled", undefined],
    ["vvtd_enabled", undefined],
    // The template's might not divide the stated cores.
    ...(spec.cores === undefined ? [["num_cores_per_socket", fields.num_cores_per_socket] as const] : []),
  ];
  const values = settings.map(([key, stated, blank]): Entry => [key, stated ?? ofTemplate(vm, key) ?? blank]);
  if (spec.bootOrder) report.unsupported("bootOrder", "cannot set a boot order");
  if (spec.vsphere?.guestId !== undefined && spec.source.kind === "template") {
    const fix = "If they differ, deploy the VM without it first.";
    report.differs("vsphere.guestId", "makes a clone only with its template's guest id", fix);
  }
  const scsiType = ofTemplate(vm, "scsi_type", "scsi")?.source;
  const hasTpm = ofTemplate(vm, "vtpm")?.source;
  return {
    attributes: {
      // Without it a guest sees no WWNs, and `devicePath` would lead nowhere.
      enable_disk_uuid: true,
      ...fields,
      ...Object.fromEntries(values),
      scsi_type: scsiType && expression(`${scsiType} == "unknown" ? "pvscsi" : ${scsiType}`),
      // The provider removes a TPM that the JSON lacks.
      dynamic: hasTpm && { vtpm: { for_each: expression(`${hasTpm} ? [1] : []`), content: {} } },
    },
    ignored: ["scsi_type", "vtpm", ...settings.flatMap(([key, stated]) => unlessStated(stated, key))],
    madeWith: statedOnce([["nested_hv_enabled", nested]]),
  };
}

/** The fields of the VM's config that `vsphere.extra` sets, by their attribute. */
function statedFields({ spec, report }: NativeVm): Body {
  const stated = Object.entries(spec.vsphere?.extra ?? {}).filter(([key]) =>
    Object.hasOwn(CONFIG_FIELDS, key),
  );
  const entries = stated.flatMap(([key, value]): Entry[] => {
    const [attribute, pattern, kind] = FIELD_ATTRIBUTES[key] ?? [];
    const prop = `vsphere.extra[${key}]`;
    if (!attribute) report.unsupported(prop, "takes this only from its own prop", "State that instead.");
    else if (isToken(value) || pattern?.test(String(value))) return [[attribute, value]];
    else report.unsupported(prop, `needs ${kind} here, and not "${value}"`, "Correct it.");
    return [];
  });
  return Object.fromEntries(entries);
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
  const advanced = { ...guestinfo(vm, nameOf(vm)), ...balloonLimit(vm) };
  for (const [key, value] of Object.entries(spec.vsphere?.extra ?? {})) {
    if (Object.hasOwn(CONFIG_FIELDS, key)) continue;
    advanced[key] = advancedValue(value);
    const reason = "would plan an empty setting for ever, since vSphere stores none";
    if (value === "")
      report.unsupported(`vsphere.extra[${key}]`, reason, "Take it out, which also unsets it.");
  }
  return {
    attributes: { extra_config: unlessEmpty(advanced) },
    madeWith: { gateways: gatewayOrder(vm) },
  };
}

function balloonLimit({ spec, report }: NativeVm): Record<string, string> {
  const { balloon, memoryBytes } = spec;
  if (typeof balloon !== "number") return balloon === false ? { [BALLOON_KEY]: "0" } : {};
  // A changed advanced setting makes the provider forget that the memory needs a restart.
  if (spec.restart !== "auto") {
    const reason = "fails to change the memory of a running VM together with its balloon's limit";
    report.differs("balloon", reason, 'State restart: "auto".');
  }
  if (memoryBytes !== undefined) return { [BALLOON_KEY]: String((memoryBytes - balloon) / MiB) };
  report.missing("memory", "the memory, to work out the balloon's limit", "State `memory`.");
  return {};
}

import { isToken, TOKEN_IN_TEXT } from "../../spec/token";
import { ifNeverDeployed, keepTemplate } from "../native/hazards";
import { expression } from "../native/json";
import { type NativeVm, type Part, unlessStated } from "../native/provider";

/* What a VM is made from, where, and in what state. */

/** The provider answers a change of `setting` by replacing the VM, so it keeps the value that it began with. */
export function keepFirst(
  { before, report }: NativeVm,
  setting: string,
  stated: string | undefined,
  prop = setting,
): string | undefined {
  const first = before?.madeWith?.[setting];
  if (stated === undefined || isToken(stated)) return first;
  if (first !== undefined && first !== stated) {
    report.refuse({
      code: "native-vm-replaced",
      prop,
      summary: `It was "${first}", and the provider would replace the VM, disks and all, to make it "${stated}".`,
      fix: `Restore it, or declare a new VM. ${ifNeverDeployed(`correct "${setting}" in the VM's line`)}`,
    });
  }
  return stated;
}

export function identity(vm: NativeVm): Part {
  const { spec, vmid } = vm;
  // Proxmox stores tags in lower case, and the provider would see that as drift for ever.
  const tags = spec.tags?.map((tag) => (isToken(tag) ? tag : tag.toLowerCase()));
  const isKnown = spec.vmid !== undefined && !isToken(spec.vmid);
  const sameVmid = {
    condition: expression(`self.vmid == ${vmid}`),
    error_message: "This VM has another vmid than the stack states, and only replacing it would change that.",
  };
  return {
    attributes: {
      name: spec.name ?? spec.defaultName,
      vmid,
      description: spec.description,
      tags: tags?.length ? [...new Set(tags)].join(";") : undefined,
    },
    ignored: ["vmid", ...unlessStated(spec.name, "name"), ...unlessStated(spec.description, "description")],
    lifecycle: isKnown ? { postcondition: [sameVmid] } : {},
    madeWith: { vmid: keepFirst(vm, "vmid", vmid?.toString()) },
  };
}

export const isClone = ({ spec, before }: NativeVm): boolean =>
  spec.source.kind === "template" || Boolean(before?.madeWith?.template);

export function origin(vm: NativeVm): Part {
  const { spec, report } = vm;
  const { source } = spec;
  if (source.kind === "image") report.unsupported("image", "cannot import an image", "Clone a template.");
  if (source.kind === "vm") report.unsupported("template", "cannot make a template", "Name an existing one.");
  if (spec.proxmox?.isTemplate) report.unsupported("proxmox.isTemplate", "cannot make a template");

  const part = { ignored: ["clone", "clone_id", "full_clone"], madeWith: { template: keepTemplate(vm) } };
  if (source.kind !== "template") return part;
  warnOfOverwrites(vm);
  return { ...part, attributes: { ...cloneOf(source.template), full_clone: !source.linked } };
}

function cloneOf(template: string): { clone?: string; clone_id?: number } {
  const isNumberToken = TOKEN_IN_TEXT.test(template) && Number.isFinite(Number(template));
  return /^\d+$/.test(template) || isNumberToken ? { clone_id: Number(template) } : { clone: template };
}

function warnOfOverwrites({ spec, report }: NativeVm): void {
  const { cores, memoryBytes: memory, firmware, nics, cloudInit, proxmox = {} } = spec;
  const inheritable = {
    cores,
    memory,
    firmware: firmware ?? spec.secureBoot,
    nics,
    cloudInit,
    "proxmox.cpuType": proxmox.cpuType,
    "proxmox.scsiController": proxmox.scsiController,
  };
  const unstated = Object.entries(inheritable).flatMap(([prop, value]) => unlessStated(value, prop));
  if (unstated.length === 0) return;
  report.differs(
    "template",
    `overwrites a template's settings, so this clone inherits none of ${unstated.join(", ")}`,
    "It gets those of a blank VM, unless you state them.",
  );
}

export function placement({ spec, report }: NativeVm): Part {
  const nodes = spec.nodes ?? spec.placement.nodes ?? [];
  if (nodes.length === 0)
    report.missing("node", "the node", "State `node`, or `defaults.node` on the cluster.");
  return {
    attributes: nodes.length === 1 ? { target_node: nodes[0] } : { target_nodes: nodes },
    ignored: unlessStated(spec.nodes, "target_node", "target_nodes"),
  };
}

/** Without leave to restart, the provider refuses any cloud-init change, even to a VM that is to be off. */
export const mayRestart = ({ spec }: NativeVm): boolean =>
  spec.restart === "auto" || spec.power === "stopped";

const CANNOT_START = 'fails with "already running" when it makes a running VM that is no clone';

export function power(vm: NativeVm): Part {
  const { spec, before, report } = vm;
  const isBlank = spec.source.kind === "blank";
  const state = spec.power ?? (isBlank ? "unmanaged" : "running");
  if (isBlank && spec.power === undefined) {
    const fix = 'Once it is deployed, state power: "running".';
    report.differs("power", `${CANNOT_START}, so this one is made stopped`, fix);
  } else if (isBlank && state === "running") {
    const fix = 'Deploy a new VM first with power: "stopped", or with no `power`.';
    if (before) report.differs("power", CANNOT_START, fix);
    else report.unsupported("power", CANNOT_START, fix);
  }
  return {
    attributes: {
      power_state: state === "running" ? "running" : "stopped",
      automatic_reboot: mayRestart(vm),
      start_at_node_boot: spec.startOnBoot ?? (spec.power ?? "running") === "running",
    },
    ignored: [
      ...(state === "unmanaged" ? ["power_state"] : []),
      ...unlessStated(spec.startOnBoot, "start_at_node_boot"),
    ],
  };
}

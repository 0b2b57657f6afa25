import { isFirewallKey } from "../../../kinds/firewall/spec";
import type { Change, Step } from "../../../kinds/guest/step";
import type { DeviceKind } from "../../../slots/bus";
import type { Finding } from "../../../spec/diagnostic";
import { nearest } from "../../../spec/wording";
import { parseBoolean, toList } from "../../codec/property-string";
import { isConversionKey } from "../rules/base-volumes";
import { propOfPart } from "../rules/hardware";
import { generalKey, keysOf, NUMBER, typeOfKey } from "../rules/value-types";
import { type CheckedVm, type Problem, useOneOf } from "./checked-vm";

/** The words that a key takes, the form of its text, or its least and greatest number. */
export type Allowed =
  | string
  | { readonly form: RegExp; readonly fix: string }
  | readonly [least: number, most?: number];

const DRIVE = {
  aio: "native threads io_uring",
  cache: "none writethrough writeback unsafe directsync",
  discard: "ignore on",
  queues: [2],
  rerror: "ignore report stop",
  werror: "enospc ignore report stop",
} as const;

const ALLOWED: Readonly<Record<DeviceKind | "setting", Readonly<Record<string, Allowed>>>> = {
  setting: {
    "agent.type": "virtio isa",
    arch: "x86_64 aarch64",
    audioN: "ich9-intel-hda intel-hda AC97",
    "audioN.driver": "spice none",
    balloon: [0],
    bios: "seabios ovmf",
    citype: "configdrive2 nocloud opennebula",
    cores: [1],
    cpulimit: [0, 128],
    cpuunits: [1, 262144],
    hugepages: "any 2 1024",
    keyboard:
      "da de de-ch en-gb en-us es fi fr fr-be fr-ca fr-ch hu is it ja lt mk nl no pl pt pt-br sl sv tr",
    "machine.aw-bits": [32, 64],
    "machine.viommu": "intel virtio",
    migrate_downtime: [0],
    migrate_speed: [0],
    nameserver: { form: /^[\w.:;,\s-]+$/, fix: "Use addresses, with spaces between them." },
    "numaN.policy": "preferred bind interleave",
    ostype: "other wxp w2k w2k3 w2k8 wvista win7 win8 win10 win11 l24 l26 solaris",
    rngN: "/dev/urandom /dev/random /dev/hwrng",
    scsihw: "lsi lsi53c810 virtio-scsi-pci virtio-scsi-single megasas pvscsi",
    shares: [0, 50000],
    sockets: [1],
    startdate: {
      form: /^(?:now|\d{4}-\d\d?-\d\d?(?:T\d\d?:\d\d?:\d\d?)?)$/,
      fix: 'Use "now", or such as "2006-06-17T16:01:21".',
    },
    "spice_enhancements.videostreaming": "off all filter",
    vcpus: [1],
    vga: "cirrus none qxl qxl2 qxl3 qxl4 serial0 serial1 serial2 serial3 std virtio virtio-gl vmware",
    "vga.clipboard": "vnc",
    "vga.memory": [4, 512],
    "virtiofsN.cache": "auto always metadata never",
    watchdog: "i6300esb ib700",
    "watchdog.action": "reset shutdown poweroff pause debug none",
  },
  disk: DRIVE,
  cdrom: DRIVE,
  nic: {
    model: `e1000 e1000-82540em e1000-82544gc e1000-82545em e1000e i82551 i82557b i82559er ne2k_isa ne2k_pci pcnet
      rtl8139 virtio vmxnet3`,
    mtu: [1, 65520],
    queues: [0, 64],
    rate: [0],
    tag: [1, 4094],
  },
  pci: {},
  usb: {},
  device: {},
};

/** The keys and values that Proxmox's schema would refuse, of those that the plan writes. */
export function valueProblems({ plan }: CheckedVm): Problem[] {
  return writtenValues(plan.steps).map((change) =>
    !change.kind && (isConversionKey(change.key) || isFirewallKey(change.key))
      ? undefined
      : valueProblem(change, change.kind),
  );
}

/** `kind` is unset for a setting. */
export function writtenValues(steps: readonly Step[]): (Change & { readonly kind?: DeviceKind })[] {
  return steps.flatMap((step): (Change & { readonly kind?: DeviceKind })[] => {
    if (step.type === "set") return [step];
    if (step.type !== "add-disk" && step.type !== "add-device" && step.type !== "update-device") return [];
    const kind = "kind" in step ? step.kind : "disk";
    const prop = propOfPart({ kind, name: step.name });
    const changes =
      "changes" in step ? step.changes : Object.entries(step.options).map(([key, after]) => ({ key, after }));
    return changes.map((change) => ({ ...change, prop, kind }));
  });
}

function valueProblem(change: Change, kind?: DeviceKind): Problem {
  const { key, after: value } = change;
  if (!value) return undefined;
  const type = typeOfKey(key, kind);
  if (type === undefined) return unknownOption(change, nearest(generalKey(key, kind), keysOf(kind)));
  // Only within a property string does Proxmox take a word for a boolean.
  const isWord = type === "boolean" && !kind && /^(?!agent$)[^.]+$/.test(key) && !/^[01]$/.test(value);
  return refusedValue(
    change,
    isWord ? "Use 1 or 0." : remedy(value, type, ALLOWED[kind ?? "setting"][generalKey(key, kind)]),
  );
}

export function unknownOption({ key, prop }: Change, near: string | undefined): Finding {
  const fix = near === undefined ? "Remove it." : `Did you mean "${near}"?`;
  return { code: "value-refused", prop, summary: `Proxmox VE 9.2 has no option "${key}".`, fix };
}

export function refusedValue({ key, prop, after }: Change, fix: string | undefined): Problem {
  return fix === undefined
    ? undefined
    : { code: "value-refused", prop, summary: `${key} cannot be ${JSON.stringify(after)}.`, fix };
}

export function remedy(value: string, type: string, allowed: Allowed | undefined): string | undefined {
  if (typeof allowed === "string")
    return toList(allowed).includes(value) ? undefined : useOneOf(toList(allowed));
  if (allowed && "form" in allowed) return allowed.form.test(value) ? undefined : allowed.fix;
  if (type === "boolean") return parseBoolean(value) === undefined ? "Use 1 or 0." : undefined;
  // Sizes carry a unit here, and have been checked with it.
  if (type !== "number" || /^\d+[KMGT]$/.test(value)) return undefined;
  const [least = -Infinity, most = Infinity] = allowed ?? [];
  if (NUMBER.test(value) && Number(value) >= least && Number(value) < 2 ** 63 && Number(value) <= most)
    return undefined;
  if (!allowed) return "Use a number.";
  return most === Infinity ? `Use a number from ${least} up.` : `Use a number from ${least} to ${most}.`;
}

import { FAMILIES, isCidr, isOutside, type SeedNic } from "../../../cloud-init/network";
import { isTalosConfig } from "../../../cloud-init/user-data";
import { othersOf } from "../../../kinds/guest/diff";
import type { VmContext } from "../../../kinds/guest/platform";
import type { ObservedVm } from "../../../kinds/guest/observed";
import type { Values } from "../../../kinds/guest/record";
import { type CloudInitSpec, hasAddress, type NicSpec, type VmSpec } from "../../../kinds/guest/spec";
import { compareNaturally } from "../../../slots/bus";
import { digestOf } from "../../../spec/digest";
import { toList } from "../../codec/property-string";
import { parseSeedVolume } from "../../codec/volume";
import {
  ADDRESS_KEYS,
  CLOUD_INIT,
  cloudInitDrive,
  deviceAt,
  EMPTY_DRIVE,
  ipconfigKeyOf,
} from "../codec/devices";
import { fixedText } from "../../../spec/secret-text";
import { isWindows, settingAfter } from "./machine";
import { passwordMark } from "./seed";

/** All that goes into a VM's seed. */
export interface SeedContent {
  /** A hash of the rest, but for Secrets, of which only the version counts. */
  readonly fingerprint: string;
  readonly format: "nocloud" | "configdrive";
  readonly hostname: string;
  readonly cloudInit: CloudInitSpec;
  readonly dns?: VmSpec["dns"];
  readonly nics: readonly SeedNic[];
  readonly needsNetworkConfig?: boolean;
}

type Nic = NicSpec & { readonly slot: string; readonly mac?: string };

/** A Windows VM whose `citype` says NoCloud has a Cloudbase-Init that was set up for that. */
export const seedFormat = (spec: VmSpec, live: ObservedVm): SeedContent["format"] =>
  isWindows(spec, live) && settingAfter("citype", spec, live) !== "nocloud" ? "configdrive" : "nocloud";

/** Undefined until each NIC that it configures has its MAC. */
export function seedContent(context: VmContext): SeedContent | undefined {
  const kept = firstEdition(context);
  return kept && isStillInUse(kept, context) ? kept : currentEdition(context);
}

/** What the stack leaves unstated is taken from the VM's own cloud-init settings, which a clone has from its template. */
function currentEdition(context: VmContext): SeedContent | undefined {
  const { spec, live } = context;
  const inherited = (key: string): string | undefined => settingAfter(key, spec, live);
  const cloudInit = {
    ...spec.cloudInit,
    user: spec.cloudInit?.user ?? inherited("ciuser"),
    sshKeys: spec.cloudInit?.sshKeys ?? inherited("sshkeys")?.split("\n"),
  };
  const dns = {
    servers: spec.dns?.servers ?? toList(inherited("nameserver")),
    search: spec.dns?.search ?? toList(inherited("searchdomain")),
  };
  const userData = fixedText(cloudInit.userData) ?? "";
  // A Talos in maintenance mode has no user-data to be known by.
  const needsNetworkConfig = userData.trim() === "" || isTalosConfig(userData);
  const all = nicsOf(context);
  const addressed = all.filter(hasAddress);
  const needsAll = needsNetworkConfig || dns.servers.length + dns.search.length > 0;
  const nics = addressed.length > 0 || !needsAll ? addressed : all;
  if (!nics.every(hasMac)) return undefined;

  const content = { format: seedFormat(spec, live), hostname: spec.name ?? live.name, cloudInit, dns, nics };
  const hashed = [
    content.format,
    cloudInit.metaData,
    content.hostname,
    nics.map(addressing),
    ...texts(content),
  ];
  return { ...content, needsNetworkConfig, fingerprint: digestOf(hashed, 12) };
}

/** The seed as the first release made it: only what is stated, always NoCloud, and NICs in order of name. */
function firstEdition({ spec, live, devices }: VmContext): SeedContent | undefined {
  const { cloudInit = {}, dns } = spec;
  const addressed = (spec.nics ?? []).filter(hasAddress).map((nic) => ({
    ...nic,
    mac: devices.find(({ kind, name }) => kind === "nic" && name === nic.name)?.mac,
  }));
  if (cloudInit.metaData !== undefined || !addressed.every(hasMac)) return undefined;
  const present = live.devices.flatMap(({ slot, mac }) => (mac ? [{ name: slot, mac, extra: {} }] : []));
  const nics = addressed.length > 0 ? addressed : present;
  const content = { format: "nocloud", hostname: spec.name ?? live.name, cloudInit, dns, nics } as const;
  const byMac = addressed.toSorted((a, b) => (a.mac < b.mac ? -1 : 1)).map(addressing);
  return { ...content, fingerprint: digestOf([content.hostname, byMac, ...texts(content)], 12) };
}

/** A VM keeps such a seed until its data changes or it is rebuilt, also through a migration or a move of its drive. */
function isStillInUse({ fingerprint }: SeedContent, { live, record }: VmContext): boolean {
  if (record.replaced) return false;
  const entry = record.devices.find(({ kind, name }) => kind === "cdrom" && name === CLOUD_INIT);
  const drive = cloudInitDrive(live) ?? (entry && deviceAt(live, entry.slot));
  const loaded = drive?.options.iso ?? entry?.held?.iso;
  const volumes = loaded === EMPTY_DRIVE ? (record.oldFiles ?? []) : [loaded ?? ""];
  return volumes
    .map(parseSeedVolume)
    .some((seed) => seed?.vmid === live.id && seed.fingerprint === fingerprint);
}

const hasMac = <Each extends { readonly mac?: string }>(nic: Each): nic is Each & { mac: string } =>
  nic.mac !== undefined;

const addressing = (nic: SeedNic): unknown[] => [
  nic.mac,
  nic.ipv4,
  nic.gateway4,
  nic.ipv6,
  nic.gateway6,
  nic.mtu,
];

function texts({ cloudInit, dns }: Pick<SeedContent, "cloudInit" | "dns">): unknown[] {
  const { user, sshKeys, password, upgrade, userData, vendorData } = cloudInit;
  return [
    [user, sshKeys, password && passwordMark(password), upgrade, fixedText(userData), fixedText(vendorData)],
    [dns?.servers, dns?.search],
  ];
}

/** The NICs that the VM will have, by slot. One that someone else has added counts only if it has an address. */
function nicsOf({ spec, live, record, devices }: VmContext): Nic[] {
  const entries = record.devices.filter(({ kind }) => kind === "nic");
  const present = live.devices.filter(({ kind, staged }) => kind === "nic" && staged !== "remove");
  const attached = new Map(
    entries.map((entry) => [
      entry,
      present.find(({ mac }) => mac !== undefined && mac === entry.mac) ??
        present.find(({ slot }) => slot === entry.slot && !entry.off),
    ]),
  );
  // `proxmox.extra` can state an `ipconfigN` too.
  const after = (slot: string, options: Values): Values =>
    Object.fromEntries(
      ADDRESS_KEYS.flatMap((part) => {
        const key = `${ipconfigKeyOf(slot)}.${part}`;
        const isOurs =
          spec.proxmox?.extra?.[ipconfigKeyOf(slot)] !== undefined || record.managed.includes(key);
        const value = isOurs ? settingAfter(key, spec, live) : options[part];
        return value === undefined ? [] : [[part, value]];
      }),
    );
  const declared = (spec.nics ?? []).flatMap((nic): Nic[] => {
    const placed = devices.find(({ kind, name }) => kind === "nic" && name === nic.name);
    const entry = entries.find(({ name }) => name === nic.name);
    const options = entry ? othersOf(attached.get(entry)?.options ?? entry.held ?? {}, entry.managed) : {};
    return placed
      ? [withInherited({ ...nic, slot: placed.slot, mac: placed.mac }, after(placed.slot, options))]
      : [];
  });
  const others = present.flatMap((device): Nic[] => {
    const { slot, mac, options } = device;
    const isInherited = record.inherited.some((each) => each.slot === slot);
    if ([...attached.values()].includes(device) || (isInherited && spec.nics?.length === 0)) return [];
    const name = declared.some((each) => each.name === slot) ? `${slot}.inherited` : slot;
    const nic = withInherited({ name, slot, mac, extra: {} }, after(slot, options));
    return isInherited || hasAddress(nic) ? [nic] : [];
  });
  return [...declared, ...others].toSorted((a, b) => compareNaturally(a.slot, b.slot));
}

function withInherited(nic: Nic, { ip, gw, ip6, gw6 }: Values): Nic {
  const inherited = { ipv4: ip, gateway4: gw, ipv6: ip6, gateway6: gw6 };
  return FAMILIES.reduce((sofar, { address, gateway }) => {
    const own = nic[address] ?? inherited[address];
    const via = inherited[gateway];
    // The template's gateway is of no use to an address on another network.
    const fits = via !== undefined && isCidr(own) && (own === inherited[address] || !isOutside(via, own));
    return { ...sofar, [address]: own, [gateway]: nic[gateway] ?? (fits ? via : undefined) };
  }, nic);
}

import { metaDataText } from "../../cloud-init/meta-data";
import { FAMILIES, networkConfig, type SeedNic } from "../../cloud-init/network";
import { cloudInitFiles, metaData } from "../../cloud-init/seed";
import type { Values } from "../../kinds/guest/record";
import type { NicSpec } from "../../kinds/guest/spec";
import { findTokens, isToken } from "../../spec/token";
import { encoded, hostnameOf, MOST_GUESTINFO_BYTES } from "../../vsphere/vm/first-boot/guestinfo";
import { withNetwork } from "../../vsphere/vm/first-boot/ignition";
import type { GuestCustomization } from "../../vsphere/vm/first-boot/schema";
import { GUESTINFO_KEYS } from "../../vsphere/vm/keys";
import { BLANK_PASSWORD, firstBootKeyOf } from "../../vsphere/vm/rules/first-boot";
import { LOCK_FILE_NAME } from "../../slots/lock-file";
import { digestOf } from "../../spec/digest";
import type { Body, Entry } from "../native/json";
import { devicesOf, type NativeVm } from "../native/provider";
import { storedSecret } from "../native/shared-blocks";
import { fixedText, type SecretText } from "../../spec/secret-text";

function nicsWithMacs(vm: NativeVm): SeedNic[] {
  const isBySlot = gatewayOrder(vm) !== undefined;
  return devicesOf(vm, "nic").flatMap(({ nic, mac, slot }) =>
    nic && mac ? [{ ...nic, mac, slot: isBySlot ? slot : undefined }] : [],
  );
}

/** For the lock. A VM from the first release keeps its NICs in order of name: other data would be a new instance. */
export function gatewayOrder({ spec: { nics = [] }, before }: NativeVm): string | undefined {
  if (before) return before.madeWith?.gateways;
  const hasSeveral = FAMILIES.some(
    ({ gateway }) => nics.filter((nic) => nic[gateway] !== undefined).length > 1,
  );
  return hasSeveral ? "by slot" : undefined;
}

/** First-boot data is put together at synth, so no part of it can wait for Terraform. */
function isKnown(vm: NativeVm, parts: Body): boolean {
  const addresses = nicsWithMacs(vm).flatMap(({ name, mac, mtu, ipv4, gateway4, ipv6, gateway6 }) =>
    Object.entries({ mac, mtu, ipv4, gateway4, ipv6, gateway6 }).map(
      ([key, value]) => [`nics[${name}].${key}`, value] as const,
    ),
  );
  const unknown = [...Object.entries(parts), ...addresses].filter(
    ([, value]) => findTokens(value).length > 0,
  );
  for (const [prop] of unknown) {
    vm.report.refuse({
      code: "token-too-early",
      prop,
      summary: "This holds a token, but it goes into the guest's first-boot data, which is written at synth.",
      fix: 'State a plain value, or use terraform: "bridge".',
    });
  }
  return unknown.length === 0;
}

/** The advanced settings that carry cloud-init's or Ignition's data. */
export function guestinfo(vm: NativeVm, name: string): Record<string, string> {
  const { cloudInit, dns, vsphere: { ignition = "" } = {} } = vm.spec;
  const key = firstBootKeyOf(vm.spec);
  if (key === undefined || key === "customize") return {};
  const parts = key === "ignition" ? { "vsphere.ignition": ignition } : { name, cloudInit };
  if (!isKnown(vm, { ...parts, dns })) return {};

  const texts =
    key === "ignition"
      ? [withNetwork(plainText(vm, "vsphere.ignition", ignition) ?? "", nicsWithMacs(vm), dns)]
      : cloudInitTexts(vm, name);
  // Other bytes would restart a VM that exists, so only what could never have fitted is compressed.
  const plain = encoded(GUESTINFO_KEYS[key], texts, Infinity);
  const fits = (values: Values): boolean => Object.values(values).join("").length <= MOST_GUESTINFO_BYTES;
  const values = fits(plain) ? plain : encoded(GUESTINFO_KEYS[key], texts);
  if (!fits(values)) {
    const reason = "would send more first-boot data than the 1M or so that a VM's config may take";
    vm.report.unsupported(
      key === "ignition" ? "vsphere.ignition" : key,
      reason,
      "Have the guest download the large parts.",
    );
  }
  return Object.fromEntries(Object.entries(values).filter(([, value]) => value));
}

function plainText(
  { report }: NativeVm,
  prop: string,
  given: string | SecretText | undefined,
): string | undefined {
  if (typeof given === "object")
    report.unsupported(prop, "would need the values of its Secrets in the JSON", 'Use terraform: "bridge".');
  return fixedText(given);
}

function cloudInitTexts(vm: NativeVm, name: string): (string | undefined)[] {
  const { spec, report } = vm;
  if (spec.cloudInit?.password) {
    const fix = 'Use `sshKeys`, or terraform: "bridge".';
    report.unsupported("cloudInit.password", "would need the password's hash in the JSON", fix);
  }
  const texts = {
    userData: plainText(vm, "cloudInit.userData", spec.cloudInit?.userData),
    vendorData: plainText(vm, "cloudInit.vendorData", spec.cloudInit?.vendorData),
  };
  const data = {
    hostname: hostnameOf(name),
    cloudInit: spec.cloudInit
      ? { ...spec.cloudInit, ...texts, upgrade: spec.cloudInit.upgrade ?? false }
      : {},
    dns: spec.dns,
    nics: nicsWithMacs(vm),
  };
  const network = networkConfig(data);
  const { userData, vendorData } = cloudInitFiles({ ...data, instanceId: "" });
  // Changed data must make a new instance, or cloud-init would keep the old network.
  const own = spec.cloudInit?.metaData;
  const instanceId = `${data.hostname}-${digestOf([network, userData, vendorData, ...(own ? [own] : [])], 12)}`;
  return [metaDataText({ ...metaData({ ...data, instanceId }), network }, own), userData, vendorData];
}

/** The `clone.customize` block, which the provider sends only when it makes the VM. */
export function customization(vm: NativeVm, name: string): Body | undefined {
  const { vsphere: { customize } = {}, dns } = vm.spec;
  if (!customize || !isKnown(vm, {})) return undefined;
  const nics = nicsWithMacs(vm);
  const gateway = (key: "gateway4" | "gateway6"): string | undefined => {
    const [first, second] = nics.filter((nic) => nic[key] !== undefined);
    if (second)
      vm.report.unsupported(`nics[${second.name}].${key}`, "customizes a guest with only one gateway");
    return first?.[key];
  };
  return {
    ...identity(vm, customize, customize.hostname ?? name),
    dns_server_list: dns?.servers,
    dns_suffix_list: dns?.search,
    ipv4_gateway: gateway("gateway4"),
    ipv6_gateway: gateway("gateway6"),
    // Windows takes its name servers from each NIC.
    network_interface: nics.map((nic) => ({
      ...addressesOf(vm, nic),
      dns_server_list: customize.os === "windows" ? dns?.servers : undefined,
    })),
  };
}

/** For the lock: a digest of what a new VM is customized with. It names secrets, and holds none. */
export function keepCustomization(
  { before, report }: NativeVm,
  customize: Body | undefined,
): string | undefined {
  const stated = customize && digestOf([JSON.stringify(customize)], 12);
  if (!before) return stated;
  const first = before.madeWith?.customize;
  if (first !== undefined && stated !== undefined && first !== stated) {
    const reason =
      "customizes a guest only when it makes the VM, so a later change of this or its addresses does not reach it";
    report.differs(
      "vsphere.customize",
      reason,
      `Make it in the guest. To end this warning, delete "customize" from the VM's line in ${LOCK_FILE_NAME}.`,
    );
  }
  return first;
}

function identity(vm: NativeVm, customize: GuestCustomization, hostname: string): Body {
  if (customize.os === "linux") {
    const { timeZone } = customize;
    if (timeZone !== undefined && !isToken(timeZone) && !/^[\w+/-]+$/.test(timeZone)) {
      const fix = 'Write it like "America/New_York".';
      vm.report.unsupported("vsphere.customize.timeZone", `cannot take "${timeZone}"`, fix);
    }
    const domain = customize.domain ?? vm.spec.dns?.search?.[0] ?? "localdomain";
    return { linux_options: { host_name: hostname, domain, time_zone: timeZone } };
  }
  if (!customize.adminPassword) vm.report.warn(BLANK_PASSWORD);
  return {
    windows_options: {
      computer_name: hostname,
      admin_password: storedSecret(vm, customize.adminPassword, "vsphere.customize.adminPassword"),
      product_key: storedSecret(vm, customize.productKey, "vsphere.customize.productKey"),
      workgroup: customize.domain === undefined ? (customize.workgroup ?? "WORKGROUP") : undefined,
      join_domain: customize.domain,
      domain_admin_user: customize.domainUser,
      domain_admin_password: storedSecret(vm, customize.domainPassword, "vsphere.customize.domainPassword"),
      organization_name: customize.organization,
      full_name: customize.fullName,
      time_zone: customize.timeZone,
    },
  };
}

/** A NIC with no IPv4 address gets DHCP. */
function addressesOf({ report }: NativeVm, nic: NicSpec): Body {
  if (nic.ipv6 !== undefined && !nic.ipv6.includes("/")) {
    report.unsupported(`nics[${nic.name}].ipv6`, "customizes a guest only with a static IPv6 address");
  }
  const entries = (["ipv4", "ipv6"] as const).flatMap((family): Entry[] => {
    const [address, prefix] = nic[family]?.split("/") ?? [];
    if (prefix === undefined) return [];
    return [
      [`${family}_address`, address],
      [`${family}_netmask`, Number(prefix)],
    ];
  });
  return Object.fromEntries(entries);
}

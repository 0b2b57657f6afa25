import ipaddr from "ipaddr.js";
import type { NicSpec, VmSpec } from "../../../kinds/guest/spec";
import { type Environment, resolveSecret, type SecretRef } from "../../../spec/secret";
import { data, type DataObject } from "../../data";
import type { Nic } from "../read/hardware";
import type { Machine } from "../read/machine";
import { nicUnit } from "../slots";
import { nicsWithMacs } from "./guestinfo";
import type { GuestCustomization } from "./schema";

/** Microsoft's index for Greenwich Mean Time. */
const WINDOWS_GMT = 85;

const passwordOf = (value: string | undefined): DataObject | undefined =>
  value ? data("CustomizationPassword", { value, plainText: true }) : undefined;

const pciSlotOf = ({ pciSlot = -1 }: Nic): number => (pciSlot < 0 ? Number.MAX_SAFE_INTEGER : pciSlot);

/** The administrator's password, the product key, and the password that joins the domain. */
export function secretsOf(customize: GuestCustomization | undefined): (SecretRef | undefined)[] {
  return customize?.os === "windows"
    ? [customize.adminPassword, customize.productKey, customize.domainPassword]
    : [];
}

export function customizationOf(
  customize: GuestCustomization,
  vm: VmSpec,
  machine: Machine,
  env: Environment,
): { spec: DataObject; secrets: string[] } {
  const isWindows = customize.os === "windows";
  const secrets = secretsOf(customize).map((secret) => secret && resolveSecret(secret, env));
  const [password, productKey, domainPassword] = secrets;
  const name = data("CustomizationFixedName", { name: customize.hostname ?? vm.name ?? vm.defaultName });
  const identity = isWindows
    ? data("CustomizationSysprep", {
        guiUnattended: data("CustomizationGuiUnattended", {
          password: passwordOf(password),
          timeZone: customize.timeZone ?? WINDOWS_GMT,
          autoLogon: false,
          autoLogonCount: 0,
        }),
        userData: data("CustomizationUserData", {
          fullName: customize.fullName ?? "Administrator",
          orgName: customize.organization ?? "Organization",
          computerName: name,
          productId: productKey ?? "",
        }),
        identification: data("CustomizationIdentification", {
          joinWorkgroup: customize.domain === undefined ? (customize.workgroup ?? "WORKGROUP") : undefined,
          joinDomain: customize.domain,
          domainAdmin: customize.domainUser,
          domainAdminPassword: passwordOf(domainPassword),
        }),
      })
    : data("CustomizationLinuxPrep", {
        hostName: name,
        domain: customize.domain ?? vm.dns?.search?.[0] ?? "localdomain",
        timeZone: customize.timeZone,
      });

  // vSphere wants an entry for every NIC, by rising PCI slot. A new NIC gets the next one at its first start.
  // Windows takes its name servers from each NIC.
  const declared = nicsWithMacs(vm, machine);
  const nicSettingMap = machine.nics
    .toSorted((a, b) => pciSlotOf(a) - pciSlotOf(b) || nicUnit(a.slot) - nicUnit(b.slot))
    .map(({ mac }) => {
      const nic = declared.find((each) => each.mac === mac);
      const adapter = ipSettings(nic, isWindows ? vm.dns?.servers : undefined);
      return data("CustomizationAdapterMapping", { macAddress: mac?.toLowerCase(), adapter });
    });
  const spec = data("CustomizationSpec", {
    options: isWindows
      ? data("CustomizationWinOptions", { changeSID: true, deleteAccounts: false })
      : undefined,
    identity,
    globalIPSettings: data("CustomizationGlobalIPSettings", {
      dnsSuffixList: vm.dns?.search,
      dnsServerList: vm.dns?.servers,
    }),
    nicSettingMap,
  });
  return { spec, secrets: secrets.flatMap((secret) => secret ?? []) };
}

/** IPv4 cannot be left out, so a NIC with no address gets DHCP. */
function ipSettings(nic: NicSpec | undefined, dnsServerList: readonly string[] | undefined): DataObject {
  const [ipAddress, prefix] = nic?.ipv4?.split("/") ?? [];
  return data("CustomizationIPSettings", {
    ip: prefix ? data("CustomizationFixedIp", { ipAddress }) : data("CustomizationDhcpIpGenerator", {}),
    subnetMask: prefix && ipaddr.IPv4.subnetMaskFromPrefixLength(Number(prefix)).toString(),
    gateway: nic?.gateway4,
    ipV6Spec:
      nic?.ipv6 &&
      data("CustomizationIPSettingsIpV6AddressSpec", { ip: ipv6Generator(nic.ipv6), gateway: nic.gateway6 }),
    dnsServerList,
  });
}

function ipv6Generator(setting: string): DataObject {
  if (setting === "dhcp") return data("CustomizationDhcpIpV6Generator", {});
  if (setting === "auto") return data("CustomizationAutoIpV6Generator", {});
  const [ipAddress, subnetMask] = setting.split("/");
  return data("CustomizationFixedIpV6", { ipAddress, subnetMask });
}

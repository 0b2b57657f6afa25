import { Devices } from "../../../import/devices";
import { compact, describeNotes, type Draft, leftAlone } from "../../../kinds/guest/draft";
import type { ObservedVm } from "../../../kinds/guest/observed";
import type { Values } from "../../../kinds/guest/record";
import { nounOf } from "../../../kinds/guest/words";
import { isObject } from "../../../spec/declaration";
import type { Finding } from "../../../spec/diagnostic";
import { toolOf } from "../../cluster/guest-type";
import { toList } from "../../codec/property-string";
import { ADDRESS_KEYS, BUILT_IN } from "../codec/devices";
import { configKeyOf, indexTag } from "../codec/settings";
import { SETTINGS } from "../props/settings";
import { draftFirewall } from "../../firewall/draft";
import { deviceRules, foreignSlots, volumeRemarks } from "./devices";

const CLOUD_INIT_SETTINGS = ["ciuser", "sshkeys", "cipassword", "nameserver", "searchdomain"];

/** The props that say what this VM has. Proxmox's defaults, and what someone has staged, are left unstated. */
export function describeProxmoxVm(vm: ObservedVm): Draft {
  const pending = [...new Set(vm.staged.map(({ key }) => configKeyOf(key)))];
  const settings = Object.fromEntries(
    Object.entries(vm.settings).filter(([key]) => !pending.includes(configKeyOf(key))),
  );
  const hasCloudInit = vm.devices.some(
    ({ slot, options }) => options.source === BUILT_IN && !pending.includes(slot),
  );
  const devices = new Devices(vm, deviceRules(vm, hasCloudInit));
  const { description, remarks } = describeNotes(settings.description);
  const { firewall, nics, remarks: ofFirewall } = draftFirewall(vm, devices.list("nic"));
  const { name, cloudInit, dns, proxmox, ...common } = compact(SETTINGS.imported(settings));

  const props = {
    vmid: Number(vm.id),
    name,
    // HA moves a VM, and a stated node would move it back.
    node: settings.ha ? undefined : vm.node,
    description,
    tags: tagsOf(settings),
    ...common,
    ...devices.props(),
    nics,
    firewall,
    bootOrder: devices.bootOrder(toList(settings["boot.order"])),
    foreignSlots: foreignSlots(devices),
    ...(hasCloudInit && { cloudInit, dns }),
    proxmox: { ...(isObject(proxmox) && proxmox), pci: devices.list("pci"), usb: devices.list("usb") },
  };
  return {
    props,
    remarks: [
      ...remarks,
      ...ofFirewall,
      ...volumeRemarks(devices, vm),
      ...leftAlone("whatever has a change pending", pending),
      ...cloudInitRemarks(vm, hasCloudInit),
    ],
    warnings: [...warningsOf(vm, pending)],
  };
}

/** Without the tags by which slotwise finds its VMs. */
export function tagsOf(settings: Values): string[] {
  return Object.entries(settings).flatMap(([key, tag]) =>
    configKeyOf(key) === "tags" && !tag.startsWith(indexTag("")) ? tag : [],
  );
}

const hasAny = (values: Values, keys: readonly string[]): boolean => keys.some((key) => key in values);

function cloudInitRemarks({ settings, devices }: ObservedVm, hasCloudInit: boolean): string[] {
  if (hasCloudInit) return "cipassword" in settings ? ["Left alone: the cloud-init password."] : [];
  const hasSettings =
    hasAny(settings, CLOUD_INIT_SETTINGS) || devices.some(({ options }) => hasAny(options, ADDRESS_KEYS));
  return hasSettings
    ? ["Left alone: cloud-init settings, since stating them would add a cloud-init drive."]
    : [];
}

export function* warningsOf(
  { running, isContainer, traits: { lock } }: ObservedVm,
  pending: readonly string[],
): Generator<Finding> {
  if (lock !== undefined) {
    const summary = `It is locked (${lock}), and cannot be adopted until that ends.`;
    yield {
      code: "vm-locked",
      summary,
      fix: `Root can clear a stale lock with "${toolOf({ isContainer })} unlock".`,
    };
  }
  if (!running && pending.length > 0) {
    const summary = `Any write to a stopped ${nounOf({ isContainer })} applies its pending changes (${pending.join(", ")}), and so will adopting it.`;
    yield { code: "staged-by-others", summary, fix: "If they are unwanted, revert them in Proxmox first." };
  }
}

import { Devices } from "../../import/devices";
import { compact, describeNotes, type Draft, type DraftProps, leftAlone } from "../../kinds/guest/draft";
import type { ObservedVm } from "../../kinds/guest/observed";
import { BOOT_DISK } from "../../kinds/guest/spec";
import { draftFirewall } from "../firewall/draft";
import { configKeyOf } from "../vm/codec/settings";
import { tagsOf, warningsOf } from "../vm/import/describe";
import { addressProps, volumeRemarks } from "../vm/import/devices";
import { ROOT_SLOT } from "./codec";
import { CONTAINER_OPTIONS, CONTAINER_SETTINGS } from "./props";

/** The props that say what this container has. What someone has staged is left unstated. */
export function describeContainer(live: ObservedVm): Draft {
  const pending = [...new Set(live.staged.map(({ key }) => configKeyOf(key)))];
  const settings = Object.fromEntries(
    Object.entries(live.settings).filter(([key]) => !pending.includes(configKeyOf(key))),
  );
  const devices = new Devices(live, {
    bootSlot: ROOT_SLOT,
    wordFor: ({ kind, options: { tag, bridge, path } }) =>
      kind !== "nic" ? path?.split("/").at(-1) : tag === undefined ? bridge : `vlan${tag}`,
    propsOf: ({ kind, slot, options }) => ({
      ...compact(CONTAINER_OPTIONS[kind]?.imported(options) ?? {}),
      ...(kind === "nic" && { ...addressProps(options, 4), ...addressProps(options, 6) }),
      ...(slot === ROOT_SLOT && { path: undefined, slot: undefined }),
    }),
  });
  const disks = devices
    .list("disk")
    .map(({ device: hostPath, ...disk }): DraftProps => ({ ...disk, hostPath }));
  const { size, storage, preventDestroy } = disks.find(({ name }) => name === BOOT_DISK) ?? {};
  const { description, remarks } = describeNotes(settings.description);
  const { firewall, nics, remarks: ofFirewall } = draftFirewall(live, devices.list("nic"));
  const { name, proxmox, ...common } = compact(CONTAINER_SETTINGS.imported(settings));
  return {
    props: {
      vmid: Number(live.id),
      name,
      // HA moves a container, and a stated node would move it back.
      node: settings.ha ? undefined : live.node,
      description,
      tags: tagsOf(settings),
      unprivileged: false,
      ...common,
      rootDisk: { size, storage, preventDestroy },
      mounts: disks.filter((disk) => disk.name !== BOOT_DISK),
      nics,
      firewall,
      devices: devices.list("device"),
      proxmox,
    },
    remarks: [
      ...remarks,
      ...ofFirewall,
      ...volumeRemarks(devices, live),
      ...leftAlone("whatever has a change pending", pending),
    ],
    warnings: [...warningsOf(live, pending)],
  };
}

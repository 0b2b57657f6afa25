import { fail } from "../errors";
import type { VmContext } from "../model/call";
import type { Backup, Config } from "../model/state";
import type { Log } from "../model/tasks";
import { omit } from "../records";
import { GIB, parseSize } from "../schema/size";
import { entriesOf } from "../vm/config";
import { isUnusedSlot } from "../vm/drive";
import { checkBridge } from "../vm/permissions";
import { RAW_LINES } from "./config";
import { isMountSlot, mountsOf, printMount, typeOfMount } from "./mount";
import { renewMacs } from "./nic";

export function backupIn({ cluster, node }: VmContext, volid: string): Backup {
  const { backup } = cluster.storages.existing(node, volid).volume;
  return backup?.config.rootfs ? backup : fail("ERROR: archive contains no configuration file");
}

/** Every volume anew on one storage, whether or not the backup has its data. */
export function mountsToRestore({ caller }: VmContext, { config }: Backup, storage: string): Config {
  const mounts = mountsOf(config).map(([slot, mount]): [string, string] => {
    const type = typeOfMount(mount);
    if (type === "volume") {
      const bytes =
        parseSize(mount.size) ?? fail(`unable to detect disk size - please specify ${slot} (size)`);
      return [slot, printMount(slot, { ...mount, file: `${storage}:${bytes / GIB}` })];
    }
    if (slot === "rootfs")
      fail(`restoring rootfs to ${type} mount is only possible by specifying -rootfs manually!`);
    if (!caller.isRoot) fail(`restoring '${slot}' to ${type} mount is only possible for root`);
    return [slot, printMount(slot, mount)];
  });
  return Object.fromEntries(mounts);
}

/** The data goes by path. A new volume at a path that was left out of the backup stays blank. */
export function restoreData({ cluster, node }: VmContext, backup: Backup, config: Config): void {
  const slotsByPath = new Map(mountsOf(backup.config).map(([slot, { mp }]) => [mp, slot]));
  for (const [, { file, mp }] of mountsOf(config)) {
    const contents = backup.contents[slotsByPath.get(mp) ?? ""];
    const volume = cluster.storages.locate(node, file)?.volume;
    if (volume && contents) Object.assign(volume, contents);
  }
}

/** The options of the backup that `given` does not override. */
export function optionsToRestore(
  context: VmContext,
  backup: Backup,
  given: Config,
  unique: boolean,
  log: Log,
): Config {
  const isLeftOut = (key: string): boolean =>
    key in given || isMountSlot(key) || isUnusedSlot(key) || ["unprivileged", "template"].includes(key);
  const options = omit(backup.config, isLeftOut);
  for (const [, nic] of entriesOf(options, "net")) checkBridge(context, nic);
  if (unique) renewMacs(context.cluster, options);
  if (context.caller.isRoot) return options;
  if (options[RAW_LINES]) log("WARN: skipping custom lxc options, restore manually as root");
  const gainsPrivileges = backup.config.unprivileged === "1" && given.unprivileged !== "1";
  return omit(options, (key) => key === RAW_LINES || (key === "features" && gainsPrivileges));
}

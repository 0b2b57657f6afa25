import { fail } from "../errors";
import type { Cluster } from "../model/cluster";
import type { Config, Volume } from "../model/state";
import type { Log } from "../model/tasks";
import { OS_TYPES } from "../schema/container-options";
import { mountsOf, typeOfMount } from "./mount";
import { assertMountable } from "./volumes";

/** No archive is opened, so this goes by the name unless the world says otherwise. */
function osTypeOf({ name, ostype }: Volume): string {
  if (/almalinux|rockylinux/.test(name)) return ostype ?? "centos";
  return ostype ?? OS_TYPES.find((type) => name.includes(type)) ?? "debian";
}

/** Returns the root volume, unless the root is a host path. */
export function mountAll(cluster: Cluster, node: string, vmid: number, config: Config): Volume | undefined {
  let root: Volume | undefined;
  for (const [slot, mount] of mountsOf(config)) {
    if (typeOfMount(mount) !== "volume") continue;
    const found = cluster.storages.existing(node, mount.file);
    assertMountable(found, `/var/lib/lxc/${vmid}/rootfs/${mount.mp ?? ""}`);
    if (slot === "rootfs") root = found.volume;
  }
  return root;
}

export function openArchive(cluster: Cluster, node: string, volid: string, log: Log): Volume {
  const location = cluster.storages.locate(node, volid) ?? fail(`can't find file '${volid}'`);
  const archive = location.volume ?? fail(`volume '${volid}' does not exist`);
  log(`extracting archive '${location.store.pathOf(location.name)}'`);
  if (archive.isDamaged) fail("command 'tar xpf - --skip-old-files' failed: exit code 2");
  return archive;
}

/** Files that exist are kept, so a root that has a system keeps it. What is found overrides a stated `ostype`. */
export function unpackTemplate(template: Volume, root: Volume | undefined, config: Config, log: Log): void {
  if (root && !root.ostype) Object.assign(root, { ostype: osTypeOf(template), origin: template.mark });
  const found = root?.ostype ?? osTypeOf(template);
  if (config.ostype !== "unmanaged") {
    if ((config.ostype ?? found) !== found) log(`got unexpected ostype (${found} != ${config.ostype})`);
    config.ostype = found;
  }
  if (config.arch) return;
  config.arch = config.ostype !== "unmanaged" && template.name.includes("arm64") ? "arm64" : "amd64";
  log(
    config.ostype === "unmanaged"
      ? "Falling back to amd64."
      : `Detected container architecture: ${config.arch}`,
  );
}

import type { Orphan, OrphanSearch } from "../../engine/orphans";
import { compareNaturally } from "../../slots/bus";
import { isSlotwiseError } from "../../spec/diagnostic";
import { groupBy } from "../../spec/group";
import { baseName, folderOf, mayBeAliasOf, parseDatastorePath } from "../datastore-path";
import { layout } from "./holders";
import { filesOn } from "./read/files";
import { isLost, isReadable } from "./read/machine";
import type { VmReader } from "./read/reader";
import type { Entity } from "./read/site";
import { recordedVolumes } from "./volumes";

/** Top folders whose disks belong to no VM by design. */
const OF_LIBRARY = /^contentlib-/;
const OF_KUBERNETES = /^(?:fcd|kubevols)\//;

/** Every file that a VM of the datacenter, one of its snapshots, or a record names. */
async function namedFiles(reader: VmReader, attached: readonly string[]): Promise<(file: string) => boolean> {
  const listed = await reader.list();
  const objects = await reader.client.readExisting(
    listed.map(({ ref }) => ref),
    {
      VirtualMachine: ["layoutEx.file", "config.files.vmPathName"],
    },
  );
  const files = [
    ...attached,
    ...listed.flatMap(({ record }) => (record ? recordedVolumes(record) : [])),
    ...objects.flatMap(({ properties }) => layout.safeParse(properties).data?.map(({ name }) => name) ?? []),
    ...objects
      .map(({ properties }) => properties["config.files.vmPathName"])
      .filter((each) => typeof each === "string"),
  ];
  const byName = groupBy(files, baseName);
  return (file) =>
    byName
      .get(baseName(file))
      ?.some((each) => each === file || mayBeAliasOf(each, file) || mayBeAliasOf(file, each)) ?? false;
}

/** The files are listed before the VMs are read, so a disk that is made meanwhile is no orphan. */
export async function findOrphans(reader: VmReader): Promise<OrphanSearch> {
  const site = await reader.site();
  const gaps: string[] = [];
  const searched = await Promise.all(
    site.datastores.map(async (datastore) => {
      try {
        const disks = await filesOn(reader.client, datastore, "disks");
        return [{ datastore, disks, configs: await filesOn(reader.client, datastore, "configs") }];
      } catch (error) {
        if (!isSlotwiseError(error)) throw error;
        gaps.push(
          `The datastore "${datastore.name}" could not be searched: ${error.diagnostics[0]?.summary}`,
        );
        return [];
      }
    }),
  );
  const holders = await reader.holders();
  const isNamed = await namedFiles(
    reader,
    holders.filter(isReadable).flatMap(({ disks }) => disks.flatMap(({ files }) => files)),
  );
  const unreadableOn = ({ name }: Entity): string | undefined => {
    const lost = holders.filter(isLost).find(({ host }) => {
      const known = site.get(host);
      return !known || site.mounts(known, name);
    });
    return lost && `the VM ${lost.name ?? lost.ref.id} cannot be read`;
  };

  const orphans = searched.flat().flatMap(({ datastore, disks, configs }) => {
    const ofUnknownVms = new Set(configs.flatMap(({ file }) => (isNamed(file) ? [] : folderOf(file))));
    const unreadable = unreadableOn(datastore);
    return disks.flatMap(({ file, sizeBytes }): Orphan[] => {
      const path = parseDatastorePath(file)?.path ?? "";
      if (isNamed(file) || OF_LIBRARY.test(path)) return [];
      const doubt = OF_KUBERNETES.test(path)
        ? "Kubernetes keeps such volumes while no VM has them attached"
        : ofUnknownVms.has(folderOf(file))
          ? "it lies beside a VM that is not registered here, or that this user cannot see"
          : datastore["summary.type"]?.toLowerCase() === "vsan"
            ? "on vSAN a folder's name does not show whether Kubernetes or a library keeps it"
            : unreadable;
      return [{ volume: file, sizeBytes, doubt }];
    });
  });
  return { orphans: orphans.toSorted((a, b) => compareNaturally(a.volume, b.volume)), gaps: gaps.toSorted() };
}

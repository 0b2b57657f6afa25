import { z } from "zod";
import { KiB } from "../../../spec/size";
import { decode, fields, ignoreFault, integer, list, type VsphereClient } from "../../client";
import { data, type DataObject } from "../../data";
import { baseName, datastoreOf, fileIn, folderOf } from "../../datastore-path";
import type { Site } from "./site";

const SEARCH_TIMEOUT_SECONDS = 300;

const searchResult = fields({ file: list(z.object({ path: z.string(), capacityKb: integer.optional() })) });

const DETAILS = data("FileQueryFlags", {
  fileType: true,
  fileSize: false,
  modification: false,
  fileOwner: false,
});
const DISKS_WITH_CAPACITY = data("VmDiskFileQuery", {
  details: data("VmDiskFileQueryFlags", { diskType: false, capacityKb: true, hardwareVersion: false }),
});

export interface StoredFile {
  readonly file: string;
  /** Of a disk: the size that a guest sees. */
  readonly sizeBytes?: number;
}

async function search(
  client: VsphereClient,
  site: Site,
  folder: string,
  filter: { readonly query?: DataObject; readonly matchPattern: string },
): Promise<StoredFile[]> {
  const { browser, ref } = site.datastore(datastoreOf(folder));
  const searchSpec = data("HostDatastoreBrowserSearchSpec", { ...filter, details: DETAILS });
  const result = await client
    .runTask({
      method: "SearchDatastore_Task",
      target: browser ?? ref,
      args: { datastorePath: folder, searchSpec },
      isRead: true,
      timeoutSeconds: SEARCH_TIMEOUT_SECONDS,
    })
    .catch(ignoreFault("FileNotFound"));
  return decode(searchResult, result, folder).file.map(({ path, capacityKb }) => ({
    file: fileIn(folder, path),
    sizeBytes: capacityKb && capacityKb * KiB,
  }));
}

export function disksIn(client: VsphereClient, site: Site, folder: string): Promise<StoredFile[]> {
  return search(client, site, folder, { query: DISKS_WITH_CAPACITY, matchPattern: "*.vmdk" });
}

/** Those of the disks that exist. */
export async function findDisks(
  client: VsphereClient,
  site: Site,
  files: readonly string[],
): Promise<StoredFile[]> {
  const folders = [...new Set(files.map(folderOf))];
  const found = await Promise.all(folders.map((folder) => disksIn(client, site, folder)));
  return found.flat().filter(({ file }) => files.includes(file));
}

export async function fileExists(client: VsphereClient, site: Site, file: string): Promise<boolean> {
  // The name may hold characters that mean something in a pattern.
  const matchPattern = baseName(file).replace(/[^\w.-]+/g, "*");
  return (await search(client, site, folderOf(file), { matchPattern })).some((each) => each.file === file);
}

import { z } from "zod";
import { KiB } from "../../../spec/size";
import { decode, fields, ignoreFault, integer, list, type VsphereClient } from "../../client";
import { data, type DataObject } from "../../data";
import { baseName, datastoreOf, fileIn, folderOf, parseDatastorePath } from "../../datastore-path";
import type { Entity, Site } from "./site";

const SEARCH_TIMEOUT_SECONDS = 300;

const searchResult = fields({
  folderPath: z.string().default(""),
  file: list(z.object({ path: z.string(), capacityKb: integer.optional() })),
});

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
  return decode(searchResult, result, folder).file.map((each) => toStoredFile(folder, each));
}

export function disksIn(client: VsphereClient, site: Site, folder: string): Promise<StoredFile[]> {
  return search(client, site, folder, { query: DISKS_WITH_CAPACITY, matchPattern: "*.vmdk" });
}

/** In all the folders of a datastore: its disks, or the config files of VMs and templates. */
export async function filesOn(
  client: VsphereClient,
  { name, browser, ref }: Entity,
  kind: "disks" | "configs",
): Promise<StoredFile[]> {
  const filter =
    kind === "disks"
      ? { query: DISKS_WITH_CAPACITY, matchPattern: "*.vmdk" }
      : { matchPattern: ["*.vmx", "*.vmtx"] };
  const searchSpec = data("HostDatastoreBrowserSearchSpec", { ...filter, details: DETAILS });
  const args = { datastorePath: `[${name}]`, searchSpec };
  const result = await client.runTask({
    method: "SearchDatastoreSubFolders_Task",
    target: browser ?? ref,
    args,
    isRead: true,
  });
  return decode(list(searchResult), result, name).flatMap(({ folderPath, file }) => {
    const parts = parseDatastorePath(folderPath)?.path.split("/").filter(Boolean) ?? [];
    return file.map((each) => toStoredFile(`[${name}] ${parts.join("/")}`.trimEnd(), each));
  });
}

const toStoredFile = (
  folder: string,
  { path, capacityKb }: { path: string; capacityKb?: number },
): StoredFile => ({
  file: fileIn(folder, path),
  sizeBytes: capacityKb && capacityKb * KiB,
});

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

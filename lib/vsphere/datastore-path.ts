/** A file or folder on a datastore, written `[datastore] folder/file`. */
export interface DatastorePath {
  readonly datastore: string;
  readonly path: string;
}

export function parseDatastorePath(text: string): DatastorePath | undefined {
  const [, datastore, path = ""] = /^\[([^\]]+)\] ?(.*)$/s.exec(text) ?? [];
  return datastore === undefined ? undefined : { datastore, path };
}

export const datastoreOf = (file: string): string | undefined => parseDatastorePath(file)?.datastore;

/** Without a closing slash. For a file at the top of its datastore, just `[datastore]`. */
export function folderOf(file: string): string {
  const { datastore, path = "" } = parseDatastorePath(file) ?? {};
  return `[${datastore}] ${path.split("/").slice(0, -1).join("/")}`.trimEnd();
}

export const baseName = (file: string): string => parseDatastorePath(file)?.path.split("/").at(-1) ?? file;

export const isInside = (file: string, folder: string): boolean => file.startsWith(`${folder}/`);

export const fileIn = (folder: string, name: string): string =>
  `${folder}${folder.endsWith("]") ? " " : "/"}${name}`;

export const isUuid = (name: string): boolean =>
  /^(?:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|(?:naa|rfc4122)\.[\da-f-]{32,})$/i.test(name);

/**
 * On vSAN and vVols the name of a top folder is an alias, and a VM reports its files under the folder's UUID.
 * This says whether `reported` can be `named` in that form.
 */
export function mayBeAliasOf(named: string, reported: string): boolean {
  if (!reported.endsWith(named.slice(named.lastIndexOf("/")))) return false;
  const [[store, top, rest] = [], [otherStore, otherTop, otherRest] = []] = [named, reported].map((file) =>
    /^(\[[^\]]+\]) ?([^/]+)\/(.+)$/s.exec(file)?.slice(1),
  );
  return store === otherStore && rest === otherRest && isUuid(otherTop ?? "") && !isUuid(top ?? "");
}

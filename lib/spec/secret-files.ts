import { accessSync, constants, lstatSync, mkdirSync, readFileSync, statSync } from "node:fs";
import { dirname, join, normalize, resolve } from "node:path";
import writeFileAtomic from "write-file-atomic";

/** The files that issued secrets go into, by the paths that a stack states. Failures are Node's own errors. */
export interface SecretFiles {
  /** Undefined if there is no such file. */
  read(path: string): string | undefined;
  /** Throws if `write` would. */
  checkWritable(path: string): void;
  write(path: string, text: string): void;
}

/** Far more than any secret takes. */
const LARGEST_BYTES = 4096;

function diskFiles(locate: (path: string) => string): SecretFiles {
  return {
    read(path): string | undefined {
      const file = locate(path);
      const found = lstatSync(file, { throwIfNoEntry: false });
      if (!found) return undefined;
      // A link could lead anywhere, and reading a pipe would hang.
      if (!found.isFile()) throw new Error("it is a folder, a link or a device");
      if (found.size > LARGEST_BYTES) throw new Error("it holds something else");
      return readFileSync(file, "utf8");
    },
    checkWritable(path): void {
      let folder = dirname(locate(path));
      while (!lstatSync(folder, { throwIfNoEntry: false })) folder = dirname(folder);
      if (!statSync(folder).isDirectory()) throw new Error(`${folder} is not a folder`);
      accessSync(folder, constants.W_OK | constants.X_OK);
    },
    write(path, text): void {
      const file = locate(path);
      mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
      writeFileAtomic.sync(file, text, { mode: 0o600 });
    },
  };
}

/** A relative path starts at `folder`. */
export const projectFiles = (folder: string): SecretFiles => diskFiles((path) => resolve(folder, path));

/** Each path becomes one file's name, so that none leads out of `folder`. */
export const standInFiles = (folder: string): SecretFiles =>
  diskFiles((path) => join(folder, normalize(path).replace(/[%/\\:]/g, encodeURIComponent)));

export function memoryFiles(): SecretFiles {
  const texts = new Map<string, string>();
  return {
    read: (path) => texts.get(normalize(path)),
    checkWritable: () => undefined,
    write: (path, text) => void texts.set(normalize(path), text),
  };
}

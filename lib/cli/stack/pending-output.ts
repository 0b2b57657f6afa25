import {
  constants,
  copyFileSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmdirSync,
  rmSync,
} from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { LockedCluster, LockStore } from "../../slots/lock";
import { scratchFolder } from "../files";

/** All that cdktf writes in its output folder. */
const SYNTHESIZED = ["manifest.json", "stacks"];

/** Terraform keeps these in a stack's folder, and may be at work on them. */
const TERRAFORMS_OWN = /^\.terraform|\.tfstate\b/;

/**
 * What a synth writes, until its program is known to have ended well. The lock is held back. The output folder is
 * written at once and put back if need be, since a program may read or patch it after `app.synth()`.
 */
export class PendingOutput {
  private readonly locks = new Map<string, { store: LockStore; held: Map<string, LockedCluster> }>();
  /** By output folder: each path that was there, and for a file its copy. */
  private readonly originals = new Map<string, Map<string, string | undefined>>();
  private readonly defaultFolder = resolve(process.env.CDKTF_OUTDIR ?? "cdktf.out");
  private readonly copies = scratchFolder();
  private copyCount = 0;

  holdLock(store: LockStore): LockStore {
    const pending = this.locks.get(store.location) ?? { store, held: new Map<string, LockedCluster>() };
    this.locks.set(store.location, pending);
    return {
      ...store,
      read: (owner) => pending.held.get(owner) ?? store.read(owner),
      write: (owner, cluster) => void pending.held.set(owner, cluster),
    };
  }

  /** Call it before a synth into `outdir`. */
  remember(outdir: string): void {
    const folder = resolve(outdir);
    if (this.originals.has(folder)) return;
    const originals = new Map<string, string | undefined>();
    for (const { path, isFile } of contentsOf(folder)) {
      const copy = isFile ? join(this.copies, String(this.copyCount++)) : undefined;
      if (copy) copyFileSync(path, copy, constants.COPYFILE_FICLONE);
      originals.set(path, copy);
    }
    this.originals.set(folder, originals);
  }

  keep(): void {
    for (const { store, held } of this.locks.values()) {
      for (const [owner, cluster] of held) store.write(owner, cluster);
    }
  }

  discard(): void {
    for (const [folder, originals] of this.originals) {
      for (const { path, isFile } of contentsOf(folder).toReversed()) {
        if (originals.has(path)) continue;
        if (isFile) rmSync(path);
        else removeIfEmpty(path);
      }
      for (const [path, copy] of originals) if (copy) putBack(copy, path);
    }
    // An App makes these as soon as it exists.
    for (const folder of [this.defaultFolder, ...this.originals.keys()]) {
      removeIfEmpty(join(folder, "stacks"));
      removeIfEmpty(folder);
    }
  }
}

interface Found {
  readonly path: string;
  readonly isFile: boolean;
}

/** A folder comes before what is in it. Links are left alone. */
function contentsOf(folder: string, isWanted = (name: string) => SYNTHESIZED.includes(name)): Found[] {
  const entries = existsSync(folder) ? readdirSync(folder, { withFileTypes: true }) : [];
  return entries.flatMap((entry): Found[] => {
    const path = join(folder, entry.name);
    if (!isWanted(entry.name)) return [];
    if (entry.isFile()) return [{ path, isFile: true }];
    if (!entry.isDirectory()) return [];
    return [{ path, isFile: false }, ...contentsOf(path, (name) => !TERRAFORMS_OWN.test(name))];
  });
}

function putBack(copy: string, path: string): void {
  if (existsSync(path) && readFileSync(path).equals(readFileSync(copy))) return;
  mkdirSync(dirname(path), { recursive: true });
  copyFileSync(copy, path);
}

function removeIfEmpty(path: string): void {
  const isFolder = existsSync(path) && lstatSync(path).isDirectory();
  if (isFolder && readdirSync(path).length === 0) rmdirSync(path);
}

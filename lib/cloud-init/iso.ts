import type { CloudInitFiles } from "./seed";

/*
 * An ISO 9660 image (ECMA-119) with a few small directories. Its names cannot hold a hyphen or lower case,
 * so a second, Joliet, tree gives the same files the names that cloud-init looks for.
 */

const SECTOR = 2048;

/** A reader may fetch ahead of the last file, and fail if the disc ends there. */
const PADDING_SECTORS = 32;

/** 2000-01-01, always, so that the same files give the same bytes. */
const RECORDED_AT = [100, 1, 1, 0, 0, 0, 0];

/** One of the two views of the files, and the sectors that it takes. */
interface Tree {
  readonly isJoliet: boolean;
  readonly descriptor: number;
  /** Little-endian. The big-endian copy is in the next sector. */
  readonly pathTable: number;
  /** The first is the root. */
  readonly directories: readonly Entry[];
}

const TERMINATOR_SECTOR = 18;
const FIRST_DIRECTORY_SECTOR = 23;

interface Entry {
  /** Empty for the root. */
  readonly path: string;
  readonly sector: number;
  readonly size: number;
}

export const buildSeedImage = (files: CloudInitFiles): Buffer =>
  buildImage("cidata", {
    "meta-data": files.metaData,
    "network-config": files.networkConfig,
    "user-data": files.userData,
    "vendor-data": files.vendorData,
  });

/** `files` is by path, in sorted order. A directory holds either files or one directory, and fits in a sector. */
export function buildImage(label: string, files: Readonly<Record<string, string | undefined>>): Buffer {
  const folders = [...new Set(Object.keys(files).flatMap(ancestorsOf))];
  let nextSector = FIRST_DIRECTORY_SECTOR;
  const trees = [false, true].map((isJoliet): Tree => ({
    isJoliet,
    descriptor: isJoliet ? 17 : 16,
    pathTable: isJoliet ? 21 : 19,
    directories: folders.map((path) => ({ path, sector: nextSector++, size: SECTOR })),
  }));
  const placed = Object.entries(files).flatMap(([path, text]) => {
    if (text === undefined) return [];
    const file = { path, text, sector: nextSector, size: Buffer.byteLength(text) };
    nextSector += Math.ceil(file.size / SECTOR);
    return file;
  });

  const sectorCount = nextSector + PADDING_SECTORS;
  const image = Buffer.alloc(sectorCount * SECTOR);
  const put = (sector: number, bytes: Buffer): void => image.set(bytes, sector * SECTOR);
  for (const tree of trees) {
    put(tree.descriptor, volumeDescriptor(tree, label, sectorCount));
    put(tree.pathTable, pathTable(tree, "LE"));
    put(tree.pathTable + 1, pathTable(tree, "BE"));
    for (const directory of tree.directories) put(directory.sector, listing(directory, placed, tree));
  }
  put(TERMINATOR_SECTOR, descriptorOfType(255));
  for (const { sector, text } of placed) put(sector, Buffer.from(text));
  return image;
}

const parentOf = (path: string): string => path.split("/").slice(0, -1).join("/");
const ancestorsOf = (path: string): string[] =>
  path ? [...ancestorsOf(parentOf(path)), parentOf(path)] : [];

function listing(directory: Entry, files: readonly Entry[], tree: Tree): Buffer {
  const parent = tree.directories.find(({ path }) => path === parentOf(directory.path)) ?? directory;
  const within = (entries: readonly Entry[], kind: Kind): Buffer[] =>
    entries
      .filter(({ path }) => path !== "" && parentOf(path) === directory.path)
      .map((entry) => directoryRecord(nameOf(entry, kind, tree), entry, kind));
  return Buffer.concat([
    directoryRecord(SELF, directory, "directory"),
    directoryRecord(PARENT, parent, "directory"),
    ...within(tree.directories, "directory"),
    ...within(files, "file"),
  ]);
}

type Kind = "file" | "directory";

const [SELF, PARENT] = [Buffer.of(0), Buffer.of(1)];

function nameOf({ path }: Entry, kind: Kind, tree: Tree): Buffer {
  if (path === "") return SELF;
  const name = path.slice(path.lastIndexOf("/") + 1);
  const ending = kind === "directory" ? "" : name.includes(".") ? ";1" : ".;1";
  return encode(tree.isJoliet ? name : name.toUpperCase().replaceAll("-", "_") + ending, tree);
}

function encode(text: string, { isJoliet }: Tree): Buffer {
  return isJoliet ? Buffer.from(text, "utf16le").swap16() : Buffer.from(text, "ascii");
}

function descriptorOfType(type: number): Buffer {
  const sector = Buffer.alloc(SECTOR);
  sector.set([type, ...Buffer.from("CD001"), 1]);
  return sector;
}

function volumeDescriptor(tree: Tree, label: string, sectorCount: number): Buffer {
  const sector = descriptorOfType(tree.isJoliet ? 2 : 1);
  const blank = encode(" ", tree);
  sector.fill(blank, 8, 72); // System and volume names.
  sector.set(encode(label, tree), 40);
  writeBothEndian(sector, 80, 4, sectorCount);
  if (tree.isJoliet) sector.write("%/E", 88); // UCS-2, level 3.
  writeBothEndian(sector, 120, 2, 1); // Volumes in the set.
  writeBothEndian(sector, 124, 2, 1); // This volume's number.
  writeBothEndian(sector, 128, 2, SECTOR);
  writeBothEndian(sector, 132, 4, pathTable(tree, "LE").length);
  sector.writeUInt32LE(tree.pathTable, 140);
  sector.writeUInt32BE(tree.pathTable + 1, 148);
  for (const root of tree.directories.slice(0, 1)) sector.set(directoryRecord(SELF, root, "directory"), 156);
  sector.fill(blank, 190, 702); // Set, publisher, preparer and application.
  for (const offset of [702, 739, 776]) sector.fill(blank, offset, offset + 37); // Names of notice files.
  sector.fill(`${"0".repeat(16)}\0`, 813, 881); // Four dates, all unspecified.
  sector[881] = 1; // Structure version.
  return sector;
}

/** Each directory names its parent by its place in this table, from 1. The root is its own. */
function pathTable(tree: Tree, order: "LE" | "BE"): Buffer {
  const rows = tree.directories.map((directory) => {
    const name = nameOf(directory, "directory", tree);
    const row = Buffer.alloc(8 + Math.ceil(name.length / 2) * 2);
    row[0] = name.length;
    row[`writeUInt32${order}`](directory.sector, 2);
    row[`writeUInt16${order}`](
      tree.directories.findIndex(({ path }) => path === parentOf(directory.path)) + 1,
      6,
    );
    row.set(name, 8);
    return row;
  });
  return Buffer.concat(rows);
}

function directoryRecord(name: Buffer, { sector, size }: Entry, kind: Kind): Buffer {
  const nameOffset = 33;
  const record = Buffer.alloc(Math.ceil((nameOffset + name.length) / 2) * 2);
  record[0] = record.length;
  writeBothEndian(record, 2, 4, sector);
  writeBothEndian(record, 10, 4, size);
  record.set(RECORDED_AT, 18);
  record[25] = kind === "directory" ? 2 : 0;
  writeBothEndian(record, 28, 2, 1); // The volume's number.
  record[32] = name.length;
  record.set(name, nameOffset);
  return record;
}

function writeBothEndian(buffer: Buffer, offset: number, width: 2 | 4, value: number): void {
  buffer.writeUIntLE(value, offset, width);
  buffer.writeUIntBE(value, offset + width, width);
}

import type { CloudInitFiles } from "./seed";

/*
 * An ISO 9660 image (ECMA-119) with one directory. Its names cannot hold a hyphen or lower case,
 * so a second, Joliet, directory gives the same files the names that cloud-init looks for.
 */

const SECTOR = 2048;
const LABEL = "cidata";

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
  readonly directory: number;
}

const TREES: readonly Tree[] = [
  { isJoliet: false, descriptor: 16, pathTable: 19, directory: 23 },
  { isJoliet: true, descriptor: 17, pathTable: 21, directory: 24 },
];
const TERMINATOR_SECTOR = 18;
const FIRST_FILE_SECTOR = 25;
const PATH_TABLE_BYTES = 10;

interface Extent {
  readonly sector: number;
  readonly size: number;
}

export function buildSeedImage(files: CloudInitFiles): Buffer {
  // A directory must be sorted by name.
  const named = [
    ["meta-data", files.metaData],
    ["network-config", files.networkConfig],
    ["user-data", files.userData],
    ["vendor-data", files.vendorData],
  ] as const;
  let nextSector = FIRST_FILE_SECTOR;
  const placed = named.flatMap(([name, text]) => {
    if (text === undefined) return [];
    const file = { name, text, sector: nextSector, size: Buffer.byteLength(text) };
    nextSector += Math.ceil(file.size / SECTOR);
    return file;
  });

  const sectorCount = nextSector + PADDING_SECTORS;
  const image = Buffer.alloc(sectorCount * SECTOR);
  const put = (sector: number, bytes: Buffer): void => image.set(bytes, sector * SECTOR);
  for (const tree of TREES) {
    const records = placed.map((file) => directoryRecord(fileName(file.name, tree), file, "file"));
    put(tree.descriptor, volumeDescriptor(tree, sectorCount));
    put(tree.pathTable, pathTable(tree, "LE"));
    put(tree.pathTable + 1, pathTable(tree, "BE"));
    put(tree.directory, Buffer.concat([rootRecord(tree, "self"), rootRecord(tree, "parent"), ...records]));
  }
  put(TERMINATOR_SECTOR, descriptorOfType(255));
  for (const { sector, text } of placed) put(sector, Buffer.from(text));
  return image;
}

function fileName(name: string, tree: Tree): Buffer {
  return encode(tree.isJoliet ? name : `${name.toUpperCase().replaceAll("-", "_")}.;1`, tree);
}

function encode(text: string, { isJoliet }: Tree): Buffer {
  return isJoliet ? Buffer.from(text, "utf16le").swap16() : Buffer.from(text, "ascii");
}

function descriptorOfType(type: number): Buffer {
  const sector = Buffer.alloc(SECTOR);
  sector.set([type, ...Buffer.from("CD001"), 1]);
  return sector;
}

function volumeDescriptor(tree: Tree, sectorCount: number): Buffer {
  const sector = descriptorOfType(tree.isJoliet ? 2 : 1);
  const blank = encode(" ", tree);
  sector.fill(blank, 8, 72); // System and volume names.
  sector.set(encode(LABEL, tree), 40);
  writeBothEndian(sector, 80, 4, sectorCount);
  if (tree.isJoliet) sector.write("%/E", 88); // UCS-2, level 3.
  writeBothEndian(sector, 120, 2, 1); // Volumes in the set.
  writeBothEndian(sector, 124, 2, 1); // This volume's number.
  writeBothEndian(sector, 128, 2, SECTOR);
  writeBothEndian(sector, 132, 4, PATH_TABLE_BYTES);
  sector.writeUInt32LE(tree.pathTable, 140);
  sector.writeUInt32BE(tree.pathTable + 1, 148);
  sector.set(rootRecord(tree, "self"), 156);
  sector.fill(blank, 190, 702); // Set, publisher, preparer and application.
  for (const offset of [702, 739, 776]) sector.fill(blank, offset, offset + 37); // Names of notice files.
  sector.fill(`${"0".repeat(16)}\0`, 813, 881); // Four dates, all unspecified.
  sector[881] = 1; // Structure version.
  return sector;
}

/** It lists only the root, which is its own parent. */
function pathTable({ directory }: Tree, order: "LE" | "BE"): Buffer {
  const table = Buffer.alloc(PATH_TABLE_BYTES);
  table[0] = 1;
  table[`writeUInt32${order}`](directory, 2);
  table[`writeUInt16${order}`](1, 6);
  return table;
}

function rootRecord({ directory }: Tree, as: "self" | "parent"): Buffer {
  return directoryRecord(Buffer.of(as === "self" ? 0 : 1), { sector: directory, size: SECTOR }, "directory");
}

function directoryRecord(name: Buffer, { sector, size }: Extent, kind: "file" | "directory"): Buffer {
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

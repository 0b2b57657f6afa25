const SECTOR = 2048;
const JOLIET_DESCRIPTOR = 17 * SECTOR;

const textOf = (bytes: Buffer) => Buffer.from(bytes).swap16().toString("utf16le");

/** An image's label and its files by path, as a reader of Joliet finds them. */
export function readIso(image: Buffer) {
  const files: Record<string, string> = {};
  const contentOf = (record: Buffer) =>
    image.subarray(record.readUInt32LE(2) * SECTOR).subarray(0, record.readUInt32LE(10));
  const walk = (directory: Buffer, above: string) => {
    for (let rest = contentOf(directory); rest[0] > 0; rest = rest.subarray(rest[0])) {
      if (rest[32] === 1) continue;
      const path = above + textOf(rest.subarray(33, 33 + rest[32]));
      if (rest[25] & 2) walk(rest, `${path}/`);
      else files[path] = contentOf(rest).toString();
    }
  };
  const descriptor = image.subarray(JOLIET_DESCRIPTOR);
  walk(descriptor.subarray(156), "");
  return { label: textOf(descriptor.subarray(40, 72)).trim(), files };
}

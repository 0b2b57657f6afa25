import { fail } from "../errors";
import type { ReceivedFile } from "../model/received-file";
import type { Config } from "../model/state";
import type { Store } from "../model/store";

/** Where an upload or a download goes, and what it is expected to be. */
export interface Destination {
  readonly store: Store;
  readonly name: string;
  readonly checksum?: { readonly algorithm: string; readonly value: string };
}

export function verifyChecksum({ checksum }: Destination, checksums: Config | undefined, ending = ""): void {
  const actual = checksum && checksums?.[checksum.algorithm];
  if (checksum && checksum.value !== actual)
    fail(`checksum mismatch: got '${actual ?? ""}' != expect '${checksum.value}'${ending}`);
}

/** Replaces any file of that name. */
export function keep({ store, name }: Destination, file: ReceivedFile): void {
  const { content, format } = store.parse(name);
  if (content === "import" && ["qcow2", "vmdk", "raw"].includes(format) && format !== file.format) {
    fail(`qemu-img: Could not open '${store.pathOf(name)}': Image is not in ${format} format`);
  }
  const old = store.find(name);
  if (old) store.remove(old);
  const { fileSize, checksums } = file;
  const base64 = content === "iso" ? file.bytes?.toString("base64") : undefined;
  store.create({ name, size: content === "import" ? file.size : fileSize, fileSize, checksums, base64 });
}

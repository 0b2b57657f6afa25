// On vSAN a top folder is an object with a UUID. Its name is an alias, which works in requests and never shows in a VM.
import { createHash } from "node:crypto";
import type { Node } from "./xml";

const REPORTED = new Set(["fileName", "vmPathName"]);
const REQUESTED = new Set([...REPORTED, "name", "datastorePath", "sourceName", "destName"]);
const PATH = /^\[(.*?)\] ([^/]+)/;

export class Vsan {
  readonly datastores = new Set<string>();
  readonly #names = new Map<string, string>();

  uuidOf(folder: string) {
    const uuid = createHash("md5")
      .update(folder)
      .digest("hex")
      .replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
    this.#names.set(uuid, folder);
    return uuid;
  }

  /** vcsim knows the folders by their names. */
  toNames(request: Node) {
    this.#rename(request, REQUESTED, (top) => this.#names.get(top) ?? top);
  }

  toUuids(reply: Node) {
    this.#rename(reply, REPORTED, (top) => this.uuidOf(top));
  }

  #rename(message: Node, fields: Set<string>, rename: (top: string) => string) {
    if (this.datastores.size === 0) return;
    for (const each of message.walk()) {
      const isHome = each.value("name") === "config.files.vmPathName";
      const field = isHome ? each.get("val") : fields.has(each.name) && each;
      if (!field) continue;
      field.text = field.text.replace(PATH, (path, datastore, top) =>
        this.datastores.has(datastore) ? `[${datastore}] ${rename(top)}` : path,
      );
    }
  }
}

import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Vcsim } from "./vcsim";
import { type Node, Refusal } from "./xml";

/** What a real `.vmdk` descriptor knows about its disk. vcsim leaves the file empty, so the proxy keeps it there. */
export interface Descriptor {
  capacityKb: number;
  uuid: string;
}

export const randomDiskUuid = () =>
  `6000C29${randomBytes(13).toString("hex").slice(1)}`.replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");

/** vcsim's datastores, which are folders on this machine. */
export class Datastores {
  private constructor(private readonly stores: { name: string; ref: Node; folder: string }[]) {}

  static async of(vcsim: Vcsim) {
    const found = await vcsim.list("Datastore", ["name", "info"]);
    return new Datastores(
      found.map(({ name, ref, info }) => ({ name: name.text, ref, folder: info.get("url").text })),
    );
  }

  nameOf(datastore: Node) {
    return this.stores.find(({ ref }) => ref.text === datastore.text)?.name;
  }

  /** Where `[datastore] folder/file` is on this machine. */
  locate(path: string) {
    const [, name, rest = ""] = /^\[(.*?)\] ?(.*)$/.exec(path) ?? [];
    const store = this.stores.find((each) => each.name === name);
    if (!store) throw new Refusal("InvalidDatastore", `No datastore in ${path}`);
    return join(store.folder, rest);
  }

  exists(path: string) {
    return existsSync(this.locate(path));
  }

  /** Every disk, attached or not. */
  disks() {
    return this.stores.flatMap(({ name, folder }) =>
      readdirSync(folder, { recursive: true, encoding: "utf8" })
        .filter((file) => /(?<!-flat)\.vmdk$/.test(file))
        .map((file) => `[${name}] ${file}`),
    );
  }

  write(path: string, content: string) {
    mkdirSync(dirname(this.locate(path)), { recursive: true });
    writeFileSync(this.locate(path), content);
  }

  describe(disk: string, descriptor: Descriptor) {
    this.write(disk, JSON.stringify(descriptor));
  }

  descriptorOf(disk: string): Descriptor {
    if (!this.exists(disk)) throw new Refusal("FileNotFound", `File ${disk} was not found`, { file: disk });
    return JSON.parse(readFileSync(this.locate(disk), "utf8"));
  }

  /** As an aborted copy can be. vSphere does not list it as a disk. */
  isBroken(disk: string) {
    return readFileSync(this.locate(disk), "utf8") === "broken";
  }

  /** What the guest wrote. */
  dataOf(disk: string) {
    return readFileSync(this.locate(extentOf(disk)), "utf8");
  }

  setData(disk: string, content: string) {
    this.write(extentOf(disk), content);
  }

  move(disk: string, to: string) {
    mkdirSync(dirname(this.locate(to)), { recursive: true });
    renameSync(this.locate(disk), this.locate(to));
    renameSync(this.locate(extentOf(disk)), this.locate(extentOf(to)));
  }
}

const extentOf = (disk: string) => disk.replace(/\.vmdk$/, "-flat.vmdk");

import { PlatformError } from "../../../engine/faults";
import type { Permit } from "../../../engine/gate/gate";
import type { Job } from "../../../kinds/guest/driver";
import { aMigration } from "../../../kinds/guest/gate/erasures";
import type { ObservedVm } from "../../../kinds/guest/observed";
import type { VmRecord } from "../../../kinds/guest/record";
import { encodeRecord } from "../../../kinds/guest/record-format";
import { nounOf } from "../../../kinds/guest/words";
import { SlotwiseError } from "../../../spec/diagnostic";
import type { Erasure, Params, TaskResult, WriteOptions } from "../../client";
import { printNotes } from "../../codec/notes";
import { diskAt, parseDrive } from "../codec/devices";
import type { DriverContext } from "../context";
import { vmPath } from "../read/reader";

/** Config keys to write. An undefined value deletes the key. */
export type ConfigEdit = Readonly<Record<string, string | undefined>>;

export const deleting = (keys: readonly string[]): ConfigEdit =>
  Object.fromEntries(keys.map((key) => [key, undefined]));

/** A container's name is its `hostname`. */
export const withHostname = (edit: ConfigEdit): ConfigEdit =>
  Object.fromEntries(Object.entries(edit).map(([key, value]) => [key === "name" ? "hostname" : key, value]));

/** Any other call on a VM goes through `edit` or `erase`. */
type HarmlessCall =
  | "/cloudinit"
  | "/resize"
  | "/template"
  | `/status/${"start" | "stop" | "shutdown" | "reboot"}`;

interface EditOptions extends WriteOptions {
  /** As a task, for whatever may take over the 30 seconds that a plain call is given: storage and hot-plug. */
  readonly slow?: boolean;
}

/** One VM as it was just read, and the calls that change it. Each config write carries that read's digest. */
export class VmEditor {
  constructor(
    readonly context: DriverContext,
    readonly live: ObservedVm,
    readonly job: Job,
  ) {}

  get record(): VmRecord {
    if (!this.live.record) throw conflict(`${nounOf(this.live)} ${this.live.id} has lost its record.`);
    return this.live.record;
  }

  async call(
    method: "POST" | "PUT",
    subpath: HarmlessCall,
    params?: Params,
    options?: WriteOptions,
  ): Promise<void> {
    this.warnOf(await this.context.client.write(method, vmPath(this.live) + subpath, params, options));
  }

  async edit(edit: ConfigEdit, { slow, ...options }: EditOptions = {}): Promise<void> {
    const [key] = Object.entries(edit).find(([each, value]) => this.wouldErase(each, value)) ?? [];
    if (key !== undefined) throw new Error(`Refusing to write ${key} of VM ${this.live.id} without a permit`);
    const method = (slow || options.storage) && !this.live.isContainer ? "POST" : "PUT";
    const path = `${vmPath(this.live)}/config`;
    this.warnOf(await this.context.client.write(method, path, this.paramsOf(edit), options));
  }

  /** For a rollback, which writes over the boot disk. The record keeps that as `replaced`, and the config as unused. */
  async swap(edit: ConfigEdit): Promise<void> {
    const { live, record } = this;
    const displaced = live.disks.filter(({ slot }) => this.wouldErase(slot, edit[slot]));
    if (!displaced.every(({ volume }) => record.rollingBack && record.replaced?.volume === volume))
      throw conflict("Its boot disk has changed since it was read.");
    this.warnOf(await this.context.client.write("PUT", `${vmPath(live)}/config`, this.paramsOf(edit)));
  }

  /** For an edit that erases an unused volume, or writes over a disk. */
  erasingEdit(erasure: Erasure, edit: ConfigEdit, options?: WriteOptions): Promise<void> {
    return this.erase(
      erasure,
      this.live.isContainer ? "PUT" : "POST",
      "/config",
      this.paramsOf(edit),
      options,
    );
  }

  async erase(
    erasure: Erasure,
    method: "POST" | "PUT",
    subpath: "/config" | "/move_disk" | "/move_volume" | "/migrate",
    params?: Params,
    options?: WriteOptions,
  ): Promise<void> {
    const path = vmPath(this.live) + subpath;
    this.warnOf(await this.context.client.erase(erasure, method, path, params, options));
  }

  migrate(permit: Permit, params: Params, options: WriteOptions): Promise<void> {
    return this.erase({ permit, things: [aMigration(this.live.id)] }, "POST", "/migrate", params, options);
  }

  /** Config keys are made at run time, so here the types cannot tell. */
  private wouldErase(key: string, value: string | undefined): boolean {
    if (value === undefined) return key.startsWith("unused");
    const disk = diskAt(this.live, key);
    if (!disk || disk.hostDisk || disk.staged === "remove") return false;
    return parseDrive(value).volume !== disk.volume;
  }

  private paramsOf(edit: ConfigEdit): Params {
    const config = this.live.isContainer ? withHostname(edit) : edit;
    const deleted = Object.keys(config).filter((key) => config[key] === undefined);
    return { ...config, delete: deleted.join(",") || undefined, digest: this.live.version };
  }

  private warnOf({ warnings }: TaskResult): void {
    for (const message of warnings) this.job.warn(message);
  }

  /** Discards what is staged for these keys. */
  revert(keys: readonly string[]): Promise<void> {
    return this.edit({ revert: keys.join(",") });
  }

  writeRecord(record: VmRecord): Promise<void> {
    return this.edit({ description: printNotes(record, this.live.traits.notes ?? "") });
  }

  /** Returns the VM as it is with this record, which is written only if it differs. */
  async withRecord(record: VmRecord): Promise<VmEditor> {
    if (encodeRecord(record) === encodeRecord(this.record)) return this;
    await this.writeRecord(record);
    return this.reread();
  }

  /** A write changes the digest and does not return the new one. */
  async reread(): Promise<VmEditor> {
    const live = await this.context.reader.read(this.live.id);
    if (!live) throw conflict(`${nounOf(this.live)} ${this.live.id} has disappeared.`);
    const [before, after] = [this.live.record, live.record];
    if (before?.key !== after?.key || before?.owner !== after?.owner)
      throw conflict(`The record of ${nounOf(live)} ${live.id} has changed.`);
    return new VmEditor(this.context, live, this.job);
  }

  /** For what a VM needs beside its disks: firmware state and the cloud-init drive. */
  homeStorage(): string {
    return requireStorage(homeStorageOf(this.job, diskAt(this.live, this.live.bootSlot)?.storage));
  }
}

export function homeStorageOf({ spec }: Pick<Job, "spec">, bootStorage?: string): string | undefined {
  return (
    spec?.bootDisk?.storage ??
    bootStorage ??
    spec?.placement.storage ??
    spec?.disks.find((disk) => disk.storage)?.storage
  );
}

export function requireStorage(storage: string | undefined): string {
  if (storage !== undefined) return storage;
  const summary = "No storage is stated for a new volume.";
  throw new SlotwiseError({ code: "no-storage", summary, fix: "State `defaults.storage` on the cluster." });
}

export function conflict(summary: string, cause?: unknown): PlatformError {
  return new PlatformError("conflict", { code: "vm-changed", summary }, { cause });
}

import { basename, dirname } from "node:path";
import { SlotwiseError, warning, type Diagnostic } from "../../spec/diagnostic";
import { textOfFile } from "../../spec/text-file";
import { RAW_LINES } from "../container/config";
import type { Config, Vm } from "../model/state";
import { STORED_CONTAINER_OPTIONS } from "../schema/container-options";
import { checkValue, fieldOf, splitList } from "../schema/field";
import { percentDecode } from "../schema/formats";
import { STORED_OPTIONS } from "../schema/vm-options";
import { sectionsOf } from "../vm/config";
import { dropEmptyDescription } from "../vm/normalize";

export interface ConfFile extends Pick<Vm, "config" | "pending" | "deletions" | "snapshots"> {
  /** The lines that were skipped, as Proxmox would skip them. */
  readonly warnings: Diagnostic[];
}

/** A file may come from either release. The value is left out of the answer, because it may be a password. */
function problemWith(isContainer: boolean, key: string, value: string): string | undefined {
  const field = fieldOf(isContainer ? STORED_CONTAINER_OPTIONS : STORED_OPTIONS, key);
  if (!field) return `"${key}" is not an option of a ${isContainer ? "container" : "VM"}`;
  const isBad = ([8, 9] as const).every((release) => checkValue(field, value, { path: key, release }));
  return isBad ? `The value of "${key}" is not valid` : undefined;
}

function describe(section: Config, text: string): undefined {
  section.description = (section.description ?? "") + text;
}

/** Proxmox keeps `env` as raw lines, and shows it as an option. */
function addRawLine(section: Config, key: string, value: string): undefined {
  const [name, item, separator] =
    key === "lxc.environment.runtime" ? ["env", value, "\0"] : [RAW_LINES, `${key}: ${value}`, "\n"];
  section[name] = section[name] === undefined ? item : section[name] + separator + item;
}

class ConfReader {
  readonly file: ConfFile = { config: {}, pending: {}, deletions: {}, snapshots: [], warnings: [] };
  /** Absent in a `[special:…]` section, where Proxmox keeps notes of its own. */
  private section?: Config = this.file.config;

  constructor(private readonly isContainer: boolean) {}

  /** Returns what is wrong with the line, if anything. */
  read(line: string): string | undefined {
    const heading = /^\[([a-z][\w:-]+)\]\s*$/i.exec(line)?.[1];
    if (heading) return this.open(heading);
    const { section } = this;
    if (!section || line.trim() === "") return undefined;
    if (line.startsWith("#")) return describe(section, `${percentDecode(line.slice(1))}\n`);

    const [, rawKey, rawValue = ""] = /^(lxc\.[a-z0-9_.-]+)(?::|\s*=)\s*(.*?)\s*$/.exec(line) ?? [];
    if (rawKey && this.isContainer) return addRawLine(section, rawKey, rawValue);

    const [, key, value = ""] = /^([a-z][a-z_-]*\d*):\s*(.*\S|\s)\s*$/.exec(line) ?? [];
    if (!key) return 'This is not a "key: value" line';
    if (key === "description") return describe(section, percentDecode(value));
    if (key === "delete" && section === this.file.pending) return this.stageDeletions(value);
    const problem = problemWith(this.isContainer, key, value);
    if (!problem) section[key === "cdrom" ? "ide2" : key] = value;
    return problem;
  }

  private open(heading: string): undefined {
    if (heading.toUpperCase() === (this.isContainer ? "PVE:PENDING" : "PENDING"))
      this.section = this.file.pending;
    else if (heading.startsWith("special:")) this.section = undefined;
    else {
      this.section = {};
      this.file.snapshots.push({ name: heading, config: this.section });
    }
  }

  private stageDeletions(keys: string): undefined {
    for (const key of splitList(keys)) this.file.deletions[key.replace("!", "")] = key.startsWith("!");
  }
}

function trimDescription(section: Config): void {
  if (section.description !== undefined) section.description = section.description.trimEnd();
  dropEmptyDescription(section);
}

function refuse(path: string, summary: string): never {
  const fix = "Copy it again from /etc/pve/qemu-server or /etc/pve/lxc, or move it out of the folder.";
  throw new SlotwiseError({ code: "simulator-config-file", path, summary, fix });
}

/** Keys that no VM has. */
const CONTAINER_KEYS = /^(rootfs|hostname|mp\d+|swap|unprivileged|lxc\.[\w.-]+) *[:=]/m;

/** Reads a `<vmid>.conf` from `/etc/pve/qemu-server` or `/etc/pve/lxc`. Its folder or its keys say which. */
export function parseConfFile(path: string, bytes: Buffer): ConfFile & { readonly isContainer: boolean } {
  const text = textOfFile(path, bytes);

  const isContainer = basename(dirname(path)) === "lxc" || CONTAINER_KEYS.test(text);

  const reader = new ConfReader(isContainer);
  const { file } = reader;
  const lines = text.split(/\r\n|\r|\n/);
  for (const [index, line] of lines.entries()) {
    const problem = reader.read(line);
    if (!problem) continue;
    const summary = `${problem}, so the line is skipped.`;
    file.warnings.push(warning({ code: "simulator-config-line", path: `${path}:${index + 1}`, summary }));
  }
  if (!isContainer) for (const section of sectionsOf(file)) trimDescription(section);
  if (Object.keys(file.config).every((key) => key === "description"))
    refuse(
      path,
      'This file holds no setting of a VM or a container: no line is a valid "key: value", such as "cores: 2".',
    );
  return { ...file, isContainer };
}

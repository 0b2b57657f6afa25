import type { Finding } from "../../../spec/diagnostic";
import { isBootDisk } from "../declared";
import type { VmPlatform } from "../platform";
import type { VmRecord } from "../record";
import { BOOT_DISK, type VmSpec } from "../spec";
import { nounOf } from "../words";
import { isBlank } from "./identified";
import { erasesOldBootDisk, type Question } from "./question";

const isMarked = (each: { readonly preventDestroy?: boolean } | undefined): boolean =>
  each?.preventDestroy === true;

export const isBootDiskProtected = (spec: VmSpec | undefined, record: VmRecord | undefined): boolean =>
  [spec, spec?.bootDisk, record, record?.disks.find(isBootDisk)].some(isMarked);

/** The names of the volumes that the stack protects. */
export const protectedDisks = (spec: VmSpec | undefined): string[] =>
  [spec?.bootDisk, ...(spec?.disks ?? [])].flatMap((disk) =>
    disk?.preventDestroy && disk.device === undefined ? disk.name : [],
  );

/**
 * Neither the stack nor the record protects it. The record that counts is the one that has been applied. A move
 * keeps the data and a seed can be made again, so protection stops neither.
 */
export function protections({ step, live, record, matches, intent: { spec } }: Question): Finding[] {
  if (step.type === "destroy") {
    const hasOldBootDisk = matches.replaced !== undefined || matches.pushedOut.length > 0;
    const recorded = matches.disks.filter(
      ({ entry, attached, spare }) =>
        isMarked(entry) && ((attached ?? spare)?.owned || (isBootDisk(entry) && hasOldBootDisk)),
    );
    const names = new Set([...protectedDisks(spec), ...recorded.map(({ entry }) => entry.name)]);
    return [
      ...([spec, live.record].some(isMarked) ? [prevented(`The ${nounOf(live)}`)] : []),
      ...[...names].map((name) => prevented(`Its disk "${name}"`)),
    ];
  }
  if (erasesOldBootDisk(step, record) || (step.type === "add-disk" && matches.replaced))
    return isBootDiskProtected(spec, live.record)
      ? [prevented(`The ${nounOf(live)}, or its disk "${BOOT_DISK}",`)]
      : [];
  if (step.type !== "erase-disk") return [];
  const match = matches.disks.find(({ entry }) => entry.name === step.name);
  return match && isMarked(match.entry) && !isBlank(match) ? [prevented(`Its kept disk "${step.name}"`)] : [];
}

function prevented(what: string): Finding {
  const summary = `${what} is marked preventDestroy.`;
  const fix = "Declare it with `preventDestroy: false` and apply, then erase it.";
  return { code: "prevent-destroy", summary, fix };
}

/** Whether the stack protects the VM or any of its disks. */
export const isProtected = (spec: VmSpec, platform: VmPlatform): boolean =>
  isMarked(spec) || protectedDisks(spec).length > 0 || platform.guardingProp(spec) !== undefined;

import { applyChanges } from "../../kinds/guest/diff";
import type { Values } from "../../kinds/guest/record";
import type { DeclaredIntent, ObservedSettings } from "../../kinds/settings/model";
import { type Diagnostic, warning } from "../../spec/diagnostic";
import { parseBoolean } from "../codec/property-string";
import { isHostPath } from "../codec/volume";
import { finalNode, isGuest, type NamedGuest } from "../sections/guests";
import type { JobProps } from "./props";

/** What a job needs to know of a guest to tell whether it is one of its own. */
export interface Candidate {
  readonly key: string;
  readonly id?: string;
  readonly pool?: string;
}

export function selectsGuest({ guests, pool, all, exclude = [] }: JobProps, guest: Candidate): boolean {
  const isIt = (each: NonNullable<JobProps["guests"]>[number]): boolean =>
    typeof each === "number" ? String(each) === guest.id : each.key === guest.key;
  if (guests) return guests.some(isIt);
  return all ? !exclude.some(isIt) : pool !== undefined && pool === guest.pool;
}

/** What the job leaves out of the stack's guests that it names, as they will be after the run. */
export function coverageWarnings(
  { spec: { props }, watched = [] }: DeclaredIntent<JobProps>,
  live: ObservedSettings | undefined,
): Diagnostic[] {
  const isManaged = live?.record?.managed.includes("node") ?? true;
  const onlyNode = props.node ?? (isManaged ? undefined : live?.fields.node);
  return watched.filter(isGuest).flatMap((guest) => {
    const { spec, id } = guest;
    const node = finalNode(guest);
    if (node === undefined || !selectsGuest(props, { key: spec.key, id, pool: poolOf(guest) })) return [];
    if (onlyNode !== undefined && node !== onlyNode) {
      const summary = `It runs only on ${onlyNode}, so it skips "${spec.key}", which is on ${node}.`;
      return props.guests
        ? warning({ code: "backup-skips", prop: "node", summary, fix: "Remove `node`." })
        : [];
    }
    const skipped = skippedDisks(guest);
    const summary = `Its backups of "${spec.key}" leave out ${skipped.join(", ")}.`;
    const fix = "State `backup: true` on a disk or mount that is to be included.";
    return skipped.length > 0 ? warning({ code: "backup-skips", summary, fix }) : [];
  });
}

function poolOf({ live, plan }: NamedGuest): string | undefined {
  return applyChanges(live?.settings ?? {}, plan?.steps.filter((step) => step.type === "set") ?? []).pool;
}

interface Disk {
  readonly volume?: string;
  readonly options: Values;
}

function skippedDisks({ spec, live, plan }: NamedGuest): string[] {
  const disks = new Map<string, Disk>(
    live?.disks.filter(({ staged }) => staged !== "remove").map((disk) => [disk.slot, disk]),
  );
  for (const step of plan?.steps ?? []) {
    if (step.type === "detach-disk") disks.delete(step.slot);
    else if (step.type === "add-disk" || step.type === "attach-disk") disks.set(step.slot, step);
    else if (step.type === "update-device" && step.kind === "disk") {
      const disk = disks.get(step.slot);
      disks.set(step.slot, { ...disk, options: applyChanges(disk?.options ?? {}, step.changes) });
    }
  }
  return [...disks].flatMap(([slot, disk]) => {
    const why = spec.kind === "container" ? whyMountIsSkipped(slot, disk) : whyDiskIsSkipped(disk);
    const name = (plan?.slots ?? live?.record?.disks)?.find((each) => each.slot === slot)?.name;
    return why ? `${name === undefined ? slot : `"${name}"`} (${why})` : [];
  });
}

const whyDiskIsSkipped = ({ options }: Disk): string | false =>
  parseBoolean(options.backup) === false && "backup is off";

/** Unlike a VM's disk, a mount point is left out unless it says otherwise. */
function whyMountIsSkipped(slot: string, { volume = "", options }: Disk): string | false {
  if (isHostPath(volume)) return "a path of the host, which no backup takes";
  return slot !== "rootfs" && parseBoolean(options.backup) !== true && "backup is off";
}

import { entriesIn, seenAs } from "../../seen";
import type { ObservedVm } from "../observed";
import type { VmContext, Wanted } from "../platform";
import type { VmRecord } from "../record";
import { encodeRecord } from "../record-format";
import { BOOT_DISK, type VmSpec } from "../spec";
import { isArrival, type Step } from "../step";

/** The record shares a field of limited size with the user's notes, and this is the first to give way. */
const ROOM = 4000;

/** The digests of what a stack states, by what each is about. */
export type Statements = ReadonlyMap<string, string>;

export function statementsOf({ spec, devices: placed }: VmContext, { stated }: Wanted): Statements {
  // A NIC's options follow from these too.
  const ofNics = [spec.firewall === undefined, spec.cloudInit && Object.keys(spec.cloudInit).toSorted()];
  const declared = new Map<string, unknown>([
    ...[spec.bootDisk ?? [], spec.disks]
      .flat()
      .map((disk) => [`disk ${disk.name}`, { ...disk, lent: undefined }] as const),
    ...(spec.nics ?? []).map((nic) => [`nic ${nic.name}`, [nic, ofNics]] as const),
    ...(spec.cdroms ?? []).map((cdrom) => [`cdrom ${cdrom.name}`, cdrom] as const),
  ]);
  const devices = placed.flatMap(({ kind, name, slot }): [string, unknown][] => {
    const about = `${kind} ${name}`;
    return declared.has(about) ? [[about, [slot, declared.get(about)]]] : [];
  });
  const facts: [string, unknown][] = [
    // A value that has a mark may hold a secret.
    ...[...stated].map(([key, { value, mark }]): [string, unknown] => [`set ${key}`, mark ?? value]),
    ...devices,
    ["power", spec.power ?? "running"],
    ["nodes", spec.nodes],
  ];
  return new Map(facts.map(([about, value]) => [about, seenAs(about, value)]));
}

export function seenOf(
  statements: Statements,
  record: VmRecord,
  { settings }: ObservedVm,
): string | undefined {
  const seen = [...statements.values()].toSorted().join("");
  const size = encodeRecord({ ...record, seen }).length + (settings.description?.length ?? 0);
  return size <= ROOM ? seen : undefined;
}

/** While an edit is under way, what it replaces is no longer known to be in place. */
export function stillSeen(statements: Statements, { seen }: VmRecord): string | undefined {
  const stated = new Set(statements.values());
  return (
    seen &&
    entriesIn(seen)
      .filter((each) => stated.has(each))
      .join("")
  );
}

/** The places of the steps that undo such a change. */
export function driftIn(
  steps: readonly Step[],
  statements: () => Statements,
  { nodes, power }: VmSpec,
  { record, node, running }: ObservedVm,
): number[] | undefined {
  if (record?.seen === undefined) return undefined;
  // What a run of ours left half done is no one else's change.
  if (record.creatingOn !== undefined) return [];
  const seen = new Set(entriesIn(record.seen));
  const aboutOf = (step: Step): string | undefined => {
    if (step.type === "set") return `set ${step.key}`;
    if (step.type === "migrate") return nodes?.includes(node) === false ? "nodes" : undefined;
    if (step.type === "start") return running || record.resume ? undefined : "power";
    if (step.type === "shutdown") return power === "stopped" ? "power" : undefined;
    if (step.type !== "update-device" && !isArrival(step)) return undefined;
    const isRebuilt = step.name === BOOT_DISK && step.type !== "update-device";
    return isRebuilt ? undefined : `${"kind" in step ? step.kind : "disk"} ${step.name}`;
  };
  return steps.flatMap((step, index) => (seen.has(statements().get(aboutOf(step) ?? "") ?? "") ? index : []));
}

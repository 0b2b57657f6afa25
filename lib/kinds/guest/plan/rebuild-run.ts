import { type Diagnostic, error, note } from "../../../spec/diagnostic";
import { isBootDisk } from "../declared";
import { isBootDiskProtected } from "../gate/unprotected";
import type { ObservedVm } from "../observed";
import { hasRebuildToFinish, type VmRecord } from "../record";
import type { VmSpec } from "../spec";
import type { Step } from "../step";
import { bootNounOf, kindOf } from "../words";
import type { VmWork } from "./input";

/*
 * Which VMs `--rebuild` rebuilds. Each is marked with the run that reached it, and the marks stay open until a run
 * has ended well. While one is open, the same command goes on with that run and does only what is left.
 */

export class RebuildRun {
  readonly id: string | undefined;
  private readonly open: ReadonlySet<string>;

  /** `records`: those of the VMs that `--rebuild` names. */
  constructor(
    records: readonly VmRecord[],
    newId: string | undefined,
    private readonly mayRecreate = false,
  ) {
    this.open = new Set(records.flatMap(({ rebuild }) => (rebuild?.open ? rebuild.run : [])));
    this.id = [...this.open].toSorted().at(-1) ?? newId;
  }

  /** The id of the boot disk to replace, or why none is. A rebuild that is under way is only finished. */
  targetOf(spec: VmSpec, record: VmRecord, origin: string): string | Diagnostic | undefined {
    const { path } = spec;
    const boot = record.disks.find(isBootDisk);
    const isFromThisSource = record.origin === origin;
    if (boot?.isNew || record.creatingOn !== undefined) return undefined;
    if (record.rollingBack) {
      const summary = "Its rollback is finished first, so it is not rebuilt in this run.";
      return note({ code: "cannot-rebuild", path, summary, fix: "To rebuild it after that, ask again." });
    }
    if (hasRebuildToFinish(record) && isFromThisSource && !this.mayRecreate) {
      const summary = `Its rebuild has only the old ${bootNounOf(spec)} left to erase, so no new one is made.`;
      const fix =
        "If its guest has not come back, and you want to try again from the same source, add --allow recreate.";
      return note({ code: "already-rebuilt", path, summary, fix });
    }
    if (
      !hasRebuildToFinish(record) &&
      isFromThisSource &&
      record.rebuild &&
      this.open.has(record.rebuild.run)
    ) {
      const summary = "A run that did not finish has rebuilt it already, so it is not rebuilt again.";
      const fix = "To rebuild it anew, let this run finish, and then ask again.";
      return note({ code: "already-rebuilt", path, summary, fix });
    }
    const refusal = (summary: string, fix: string): Diagnostic =>
      error({ code: "cannot-rebuild", path, summary, fix });
    if (spec.source.kind === "blank")
      return refusal("It has no template or image to be rebuilt from.", "State one.");
    if (!boot) return refusal("Its record names no boot disk.", "Declare `bootDisk` and apply first.");
    if (!isBootDiskProtected(spec, record)) return boot.id;
    return refusal(
      `A rebuild erases its ${bootNounOf(spec)}, and it is marked preventDestroy.`,
      "Apply `preventDestroy: false` first.",
    );
  }
}

/** One that was made blank, or adopted without a source, was never built from what the stack now names. */
export const isOutdated = ({ source }: VmSpec, { origin }: VmRecord, wanted: string): boolean =>
  source.kind !== "blank" && origin !== undefined && origin !== NO_ORIGIN && origin !== wanted;

export const NO_ORIGIN = "nothing";

/** Closes the VM's mark. That is not worth applying what someone has staged on a stopped VM. */
export function planConclusion(
  { key }: { readonly key: string },
  live: ObservedVm,
  record: VmRecord,
): VmWork {
  const { rebuild } = record;
  const isDue = rebuild?.open && (live.running || live.staged.length === 0);
  const closed = isDue && { ...record, rebuild: { ...rebuild, open: undefined } };
  const steps: Step[] = closed ? [{ type: "record", record: closed, reasons: [], effect: "live" }] : [];
  return {
    plan: { kind: kindOf(live), key, id: live.id, action: "none", steps, slots: [], waiting: [] },
    diagnostics: [],
  };
}

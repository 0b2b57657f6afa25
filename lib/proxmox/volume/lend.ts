import { randomBytes } from "node:crypto";
import { PlatformError } from "../../engine/faults";
import type { Usage, Use } from "../../engine/gate/unused";
import { isOwnedBy } from "../../engine/observed";
import { diskProp } from "../../kinds/guest/declared";
import type { Step, StepOf } from "../../kinds/guest/step";
import type { ObservedHolder, VolumeRecord } from "../../kinds/volume/model";
import { type Finding, SlotwiseError } from "../../spec/diagnostic";
import { printNotes } from "../codec/notes";
import { isHostPath, ownerOf } from "../codec/volume";
import { withOwnFields } from "../vm/codec/own-fields";
import type { DriverContext } from "../vm/context";
import { vmPath } from "../vm/read/reader";
import { removeDevices } from "../vm/write/devices";
import type { VmEditor } from "../vm/write/editor";
import { readHolder, writeRecord } from "./holder";

/*
 * Proxmox lets two VMs share a volume, so a Volume is claimed in its holder's record before each attach. The holder
 * is read, users are searched for, and the claim carries the digest of that read. So a rival's claim either fails
 * ours, or is in what we read: finished, and then the search finds its VM, or unfinished, and then it is fenced.
 */

type Attach = StepOf<"attach-disk">;

/** Whether the step attaches a `Volume`. */
export const isLoan = (step: Step): step is Attach & { readonly hostDisk: true } =>
  step.type === "attach-disk" && step.hostDisk === true && !isHostPath(step.volume);

export interface Loan {
  readonly step: Attach;
  readonly holder: ObservedHolder;
  readonly record: VolumeRecord;
}

/** Or why it cannot be lent at all. */
export async function readLoan(context: DriverContext, step: Attach): Promise<Loan | Finding> {
  const id = ownerOf(step.volume);
  const holder = id === undefined ? undefined : await readHolder(context, id);
  if (holder?.held?.volume === step.volume && holder.record) return { step, holder, record: holder.record };
  const summary = `Its Volume has no volume${id === undefined ? "" : ` ${step.volume}`}.`;
  return { code: "volume-missing", prop: propOf(step), summary, fix: "Apply the Volume first." };
}

const propOf = ({ name }: Attach): string => `${diskProp(name)}.volume`;

/** Who else has it. Its holder lists it only after a rescan, and this VM's own snapshots are its own matter. */
export const rivalsOf = ({ step, holder }: Loan, vmId: string | undefined, { uses }: Usage): Use[] =>
  (uses.get(step.volume) ?? []).filter(({ guestId }) => guestId !== vmId && guestId !== holder.id);

export function inUse({ step }: Loan, { guest, snapshot }: Use, advice?: string): Finding {
  const finding = { code: "volume-clash", prop: propOf(step) } as const;
  if (snapshot !== undefined) {
    const summary = `The snapshot "${snapshot}" of ${guest} holds ${step.volume}, and a rollback would rewind it and attach it twice.`;
    return { ...finding, summary, fix: "Delete that snapshot first." };
  }
  const summary = `${guest} still has ${step.volume}, and a Volume is never attached twice.`;
  return { ...finding, summary, fix: advice ?? "Take it off that guest first." };
}

/** One that no VM has ever claimed has a name that nobody knows. */
export function unknownUser({ step, record }: Loan, { unreadable }: Usage): Finding | undefined {
  const guest = unreadable.find(({ reaches }) => reaches.some(({ volume }) => volume === step.volume));
  if (!guest || record.user === undefined) return undefined;
  const summary = `${step.volume} may be in use: guest ${guest.id} can reach its storage, and could not be read (${guest.reason}).`;
  return { code: "volume-user-unknown", prop: propOf(step), summary, fix: "Run again once it can be." };
}

/**
 * An unfinished claim may be that of a run which is about to attach. That call carries its VM's digest, so a write to
 * that VM makes it fail. Returns whether there was such a VM.
 */
export async function fenceClaim(
  context: DriverContext,
  { user, claim }: VolumeRecord,
  claimant?: string,
): Promise<boolean> {
  const { catalog, client, reader, spec } = context;
  const guest = claim === undefined || user === claimant ? undefined : catalog.listing.guests.get(user ?? "");
  const vm = guest && !catalog.isDown(guest.node) ? await reader.read(guest.id) : undefined;
  if (!vm || !isOwnedBy(vm, spec.owner)) return false;
  if (!vm.running && vm.staged.length > 0) {
    const summary = `VM ${vm.id} has claimed the Volume, and taking that back would also apply what is staged on that VM.`;
    throw new SlotwiseError({ code: "volume-clash", summary, fix: "Apply or revert those changes first." });
  }
  const description = printNotes(withOwnFields(vm.record, { fenced: claim }), vm.traits.notes ?? "");
  await client.write("PUT", `${vmPath(vm)}/config`, { description, digest: vm.version });
  return true;
}

/** Runs `attach`, which must carry the digest that `editor` has read. */
export async function withClaims(
  editor: VmEditor,
  steps: readonly Attach[],
  attach: () => Promise<void>,
): Promise<void> {
  const { context, live } = editor;
  const loans: Loan[] = [];
  for (const step of steps.filter(isLoan)) {
    const loan = await readLoan(context, step);
    if ("code" in loan) throw new SlotwiseError(loan);
    if (loan.record.erasing) {
      const summary = `Another run has set out to erase ${step.volume}.`;
      throw new SlotwiseError({ code: "volume-changed", summary, fix: "Plan again." });
    }
    loans.push(loan);
  }
  if (loans.length === 0) return attach();

  await requireUnused(editor, loans);
  for (const { record } of loans)
    if (await fenceClaim(context, record, live.id)) await requireUnused(editor, loans);
  const claim = randomBytes(4).toString("hex");
  for (const { holder, record } of loans)
    await writeRecord(context, holder, { ...record, isNew: undefined, user: live.id, claim });
  await attach();
  await giveWay(editor, loans);
  for (const { holder } of loans) {
    const now = await readHolder(context, holder.id);
    if (now?.record?.claim === claim) await writeRecord(context, now, { ...now.record, claim: undefined });
  }
}

function search({ context, live }: VmEditor, loans: readonly Loan[]): Promise<Usage> {
  return context.findUses(loans.map(({ step: { volume } }) => ({ volume, node: live.node })));
}

async function requireUnused(editor: VmEditor, loans: readonly Loan[]): Promise<void> {
  const { live, job } = editor;
  const usage = await search(editor, loans);
  for (const loan of loans) {
    const { volume, slot } = loan.step;
    const isHereTwice = [...live.disks.filter((disk) => disk.slot !== slot), ...live.spareVolumes].some(
      (each) => each.volume === volume,
    );
    const rival = isHereTwice ? { guestId: live.id, guest: "This VM" } : rivalsOf(loan, live.id, usage)[0];
    // A VM that exchanges Volumes with this one is about to let go of it.
    if (rival)
      throw new PlatformError("snapshot" in rival && rival.snapshot ? "failed" : "busy", inUse(loan, rival));
    const doubt = job.allow?.includes("unreadable") ? undefined : unknownUser(loan, usage);
    if (doubt) throw new SlotwiseError(doubt);
  }
}

/** Someone who attaches it by hand makes no claim. */
async function giveWay(editor: VmEditor, loans: readonly Loan[]): Promise<void> {
  const usage = await search(editor, loans);
  const [first, ...more] = loans.flatMap((loan) =>
    rivalsOf(loan, editor.live.id, usage).map((rival) => ({ loan, rival })),
  );
  if (!first) return;
  const now = await editor.reread();
  const attached = [...new Set([first, ...more].map(({ loan }) => loan.step))].filter(({ slot, volume }) =>
    now.live.disks.some((disk) => disk.slot === slot && disk.volume === volume),
  );
  if (attached.length > 0)
    await removeDevices(
      now,
      attached.map((step) => ({ ...step, type: "detach-disk" })),
    );
  throw new SlotwiseError(
    inUse(first.loan, first.rival, "It was taken off this VM again. Take it off that guest."),
  );
}

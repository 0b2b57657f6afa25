import { applyChanges } from "../../plan/diff";
import type { Finding } from "../../spec/diagnostic";
import { CLOUD_INIT, EMPTY_DRIVE } from "../codec/devices";
import { storageOf } from "../codec/volume";
import type { Session } from "../session";
import { isOnSharedStorage } from "../write/create";
import { storageMoves } from "../write/migrate";
import type { CheckedVm } from "./subject";

/** What would keep a VM, or a clone or a copy of its template, from reaching its node. */
export async function travelProblems(session: Session, vm: CheckedVm): Promise<Finding[]> {
  const { plan, live, node } = vm;
  const blocked = (summary: string, fix: string, prop = "node"): Finding[] => [
    { code: "cannot-migrate", prop, summary, fix },
  ];
  const isLocal = async (at: string, volume: string): Promise<boolean> =>
    !(await session.catalog.storage(at, storageOf(volume)))?.shared;

  for (const step of plan.steps) {
    const source = step.type === "add-disk" && step.source?.kind === "template" ? step.source : undefined;
    if (source?.disk && source.node !== node && (await isLocal(source.node, source.disk.volume))) {
      const summary = `A rebuild copies the template's disk, which is on ${source.node}'s own storage while the VM is on ${node}.`;
      return blocked(
        summary,
        `Move the VM to ${source.node} first, put the template on shared storage, or use \`image\`.`,
        "template",
      );
    }
  }
  if (!live || live.node === node) return [];

  const create = plan.steps.find((step) => step.type === "create");
  if (create?.template?.linked && !(await isOnSharedStorage(session, live))) {
    return blocked(
      `A linked clone must stay beside its template, which is on ${live.node}'s own storage.`,
      'Use clone: "full".',
      "clone",
    );
  }
  const problems: Finding[] = [];
  const leaves = (slot: string): boolean =>
    plan.steps.some(
      (step) => (step.type === "detach-disk" || step.type === "remove-device") && step.slot === slot,
    );
  for (const disk of live.disks.filter(
    ({ owned, options, slot }) => !owned && options.shared !== "1" && !leaves(slot),
  )) {
    if (await isLocal(live.node, disk.volume)) {
      problems.push(
        ...blocked(
          `${disk.volume} (${disk.slot}) is on ${live.node} alone and is not the VM's to move.`,
          "Have it detached first.",
        ),
      );
    }
  }
  for (const drive of live.devices.filter(
    ({ kind, role, slot }) => kind === "cdrom" && role !== CLOUD_INIT && !leaves(slot),
  )) {
    const changes = create
      ? []
      : plan.steps.flatMap((step) =>
          step.type === "update-device" && step.slot === drive.slot ? step.changes : [],
        );
    const { iso = EMPTY_DRIVE } = applyChanges(drive.options, changes);
    if (iso !== EMPTY_DRIVE && (await isLocal(live.node, iso))) {
      problems.push(
        ...blocked(
          `The ISO ${iso} (${drive.slot}) is on local storage, which blocks a move to ${node}.`,
          "Eject it first.",
        ),
      );
    }
  }
  for (const [storage, target] of await storageMoves(session, live, node, plan, vm.spec)) {
    if (!(await session.catalog.storage(node, target))) {
      problems.push(
        ...blocked(
          `${node} has no storage "${storage}" for the VM's volumes.`,
          `State a \`storage\` that ${node} has.`,
        ),
      );
    }
  }
  return problems;
}

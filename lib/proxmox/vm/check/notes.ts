import { type Diagnostic, note, warning } from "../../../spec/diagnostic";
import { typeOf } from "../../storage-types";
import type { DriverContext } from "../context";
import { bootDiskStep, changeOf } from "../rules/steps";
import type { CheckedVm } from "./checked-vm";
import { Facts } from "./facts";
import { checkImages } from "./images";
import { missingPools } from "./pools";

/** What the plan does to the cluster besides its VMs, and what may not work as hoped. */
export async function clusterNotes(facts: Facts, vms: readonly CheckedVm[]): Promise<Diagnostic[]> {
  const { context } = facts;
  const placed = vms.filter(({ node }) => context.catalog.listing.onlineNodes.includes(node));
  const notes = await Promise.all([
    checkImages(context, placed),
    newPools(facts, vms),
    ...placed.map((vm) => failoverWarning(context, vm)),
  ]);
  return [...notes.flat(), ...vms.flatMap(stagingCloneNote)];
}

async function newPools(facts: Facts, vms: readonly CheckedVm[]): Promise<Diagnostic[]> {
  const pools = new Set((await Promise.all(vms.map((vm) => missingPools(facts, vm)))).flat());
  return [...pools].map((pool) =>
    note({ code: "new-pool", summary: `The pool "${pool}" does not exist yet, and is made.` }),
  );
}

async function failoverWarning(
  { catalog }: DriverContext,
  { plan, node, path }: CheckedVm,
): Promise<Diagnostic[]> {
  if (changeOf(plan.steps, "ha")?.after === undefined) return [];
  // ZFS may be replicated.
  const local = (await catalog.storagesOn(node)).find(
    (each) =>
      !each.shared && typeOf(each).stream !== "zfs" && plan.slots.some((row) => row.storage === each.storage),
  );
  if (!local) return [];
  const summary = `If its node fails, HA cannot start it on another, because it has disks on the local storage "${local.storage}".`;
  const fix = "Use shared storage, or ZFS with replication.";
  return [warning({ code: "ha-local-storage", path, prop: "proxmox.ha", summary, fix })];
}

function stagingCloneNote({ plan, node, path }: CheckedVm): Diagnostic[] {
  const source = bootDiskStep(plan.steps)?.source;
  if (source?.kind !== "template" || source.node === node) return [];
  const summary = `Its template is on ${source.node}, so a clone brings the disk over, and is removed afterwards.`;
  return [note({ code: "template-courier", path, summary })];
}

import type { ImageSpec } from "../../spec/cluster";
import { type Diagnostic, note, warning } from "../../spec/diagnostic";
import { findImage, shownSource } from "../images";
import { Memo } from "../read/memo";
import type { Session } from "../session";
import { poolExists } from "../write/membership";
import { imageStorage } from "./storage";
import type { CheckedVm } from "./subject";

/** What the plan does to the cluster besides its VMs, and what may not work as hoped. */
export async function clusterNotes(session: Session, vms: readonly CheckedVm[]): Promise<Diagnostic[]> {
  const placed = vms.filter(({ node }) => session.catalog.listing.onlineNodes.includes(node));
  const notes = await Promise.all([
    imageNotes(session, placed),
    newPools(session, vms),
    ...placed.map((vm) => failoverWarning(session, vm)),
  ]);
  return [...notes.flat(), ...vms.flatMap(courierNote)];
}

async function imageNotes(session: Session, vms: readonly CheckedVm[]): Promise<Diagnostic[]> {
  const listings = new Memo<ReadonlyMap<string, unknown>>();
  const missing = new Map<ImageSpec, Set<string>>();
  for (const { plan, node } of vms) {
    const source = plan.steps.find((step) => step.type === "add-disk" && step.source);
    if (source?.type !== "add-disk" || source.source?.kind !== "image") continue;
    const { image } = source.source;
    const storage = await session.catalog.storage(node, await imageStorage(session, image, node));
    if (!storage?.active) continue;
    const place = storage.shared ? storage.storage : `${storage.storage} on ${node}`;
    const files = await listings.get(place, () =>
      session.catalog.content(node, storage.storage, { content: "import" }),
    );
    if (findImage(image, [...files.keys()]) === undefined)
      missing.set(image, (missing.get(image) ?? new Set<string>()).add(place));
  }
  return [...missing].map(([image, places]) => {
    const where = [...places].toSorted().join(", ");
    // Only its checksum could tell, and a plan does not read a large file for that.
    const unless =
      image.file !== undefined && image.sha256 === undefined ? ", unless it is already there" : "";
    const summary = `The image is fetched from ${shownSource(image)} and kept in ${where}${unless}.`;
    return note({ code: "image-fetch", path: image.path, summary });
  });
}

async function newPools(session: Session, vms: readonly CheckedVm[]): Promise<Diagnostic[]> {
  const pools = new Set(
    vms.flatMap(({ plan }) =>
      plan.steps.flatMap((step) => (step.type === "set" && step.key === "pool" ? (step.after ?? []) : [])),
    ),
  );
  const exists = await Promise.all([...pools].map((pool) => poolExists(session, pool)));
  return [...pools]
    .filter((_, index) => !exists[index])
    .map((pool) =>
      note({ code: "new-pool", summary: `The pool "${pool}" does not exist yet, and is made.` }),
    );
}

async function failoverWarning({ catalog }: Session, { plan, node, path }: CheckedVm): Promise<Diagnostic[]> {
  if (!plan.steps.some((step) => step.type === "set" && step.key === "ha" && step.after !== undefined))
    return [];
  // ZFS may be replicated.
  const local = (await catalog.storagesOn(node)).find(
    ({ storage, shared, type }) =>
      !shared && type !== "zfspool" && plan.slots.some((row) => row.storage === storage),
  );
  if (!local) return [];
  return [
    warning({
      code: "ha-local-storage",
      path,
      prop: "proxmox.ha",
      summary: `If its node fails, HA cannot start it on another, because it has disks on the local storage "${local.storage}".`,
      fix: "Use shared storage, or ZFS with replication.",
    }),
  ];
}

function courierNote({ plan, node, path }: CheckedVm): Diagnostic[] {
  return plan.steps.flatMap((step) => {
    if (step.type !== "add-disk" || step.source?.kind !== "template" || step.source.node === node) return [];
    const summary = `Its template is on ${step.source.node}, so a clone brings the disk over, and is removed afterwards.`;
    return note({ code: "template-courier", path, summary });
  });
}

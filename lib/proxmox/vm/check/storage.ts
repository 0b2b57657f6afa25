import { diskNamed, diskProp } from "../../../kinds/guest/declared";
import { BOOT_DISK } from "../../../kinds/guest/spec";
import type { Step } from "../../../kinds/guest/step";
import type { Code } from "../../../spec/codes";
import { type Diagnostic, error, type Finding, warning } from "../../../spec/diagnostic";
import { groupBy } from "../../../spec/group";
import { approximateSize } from "../../../spec/size";
import { holds } from "../../cluster/catalog";
import type { Storage } from "../../cluster/replies";
import { typeOf } from "../../storage-types";
import { BUILT_IN, CLOUD_INIT } from "../codec/devices";
import { isStateVolumeKey } from "../codec/settings";
import type { DriverContext } from "../context";
import { homeStorageOf } from "../write/editor";
import { noSeedStorage, seedStorage } from "../write/seed";
import { type CheckedVm, writtenDevice } from "./checked-vm";

/** What one step asks of a storage on the VM's node. */
export interface StorageNeed {
  readonly storage?: string;
  readonly content: "images" | "rootdir" | "iso" | "import";
  readonly prop: string;
  readonly bytes?: number;
  readonly format?: string;
}

export async function storageNeeds(context: DriverContext, vm: CheckedVm): Promise<StorageNeed[]> {
  return (await Promise.all(vm.plan.steps.map((step) => needsOf(context, step, vm)))).flat();
}

function volume(storage: string | undefined, prop: string, bytes?: number, format?: string): StorageNeed {
  return { storage, content: "images", prop, bytes, format };
}

async function needsOf(context: DriverContext, step: Step, vm: CheckedVm): Promise<StorageNeed[]> {
  const { plan, spec, node, base: live } = vm;
  const storageAt = (slot: string | undefined): string | undefined =>
    plan.slots.find((row) => row.kind === "disk" && row.slot === slot)?.storage;
  const bootSlot = live?.bootSlot ?? plan.slots.find(({ name }) => name === BOOT_DISK)?.slot;
  const home = homeStorageOf(vm, storageAt(bootSlot));

  if (step.type === "create" && step.template && !step.template.linked) {
    return (live?.disks ?? []).map((disk) =>
      volume(
        step.storage ?? disk.storage,
        spec?.bootDisk?.format ? "bootDisk" : "template",
        disk.sizeBytes,
        spec?.bootDisk?.format,
      ),
    );
  }
  if (step.type === "add-disk") {
    const image = step.source?.kind === "image" ? step.source.image : undefined;
    const storage = image && (image.storage ?? (await context.catalog.storageFor(node, "import"))?.storage);
    return [
      volume(step.storage, diskProp(step.name), step.sizeBytes, diskNamed(spec, step.name)?.format),
      ...(image ? [{ storage, content: "import", prop: "image" } as const] : []),
    ];
  }
  if (step.type === "grow-disk" && step.beforeBytes !== undefined) {
    return [volume(storageAt(step.slot), diskProp(step.name), step.afterBytes - step.beforeBytes)];
  }
  if (step.type === "move-disk")
    return [volume(step.after, diskProp(step.name), step.sizeBytes, diskNamed(spec, step.name)?.format)];
  if (step.type === "set" && isStateVolumeKey(step.key) && step.after)
    return [volume(home, step.prop ?? step.key)];

  const source = writtenDevice(step, vm).find(({ kind, name }) => kind === "cdrom" && name === CLOUD_INIT)
    ?.after.source;
  if (source === undefined || !spec) return [];
  if (source === BUILT_IN) return [volume(spec.cloudInit?.storage ?? home, "cloudInit")];
  return [{ storage: await seedStorage(context, spec, node), content: "iso", prop: "cloudInit" }];
}

export function storageProblem(
  { storage: name, content, prop, format }: StorageNeed,
  node: string,
  storages: readonly Storage[],
): Finding | undefined {
  const storage = storages.find((each) => each.storage === name);
  const formats = storage?.formats.supported.filter((each) => each !== "subvol") ?? [];
  if (format !== undefined && storage?.active && !formats.includes(format)) {
    const summary = `The storage "${name}" holds only ${formats.join(" and ")} volumes, not ${format}.`;
    return { code: "storage-format", prop: `${prop}.format`, summary, fix: "Leave `format` out." };
  }
  if (storage && (content === "iso" || content === "import") && typeOf(storage).takesNoUpload) {
    const summary = `The storage "${name}" is of type ${storage.type}, which takes no files.`;
    return { code: "storage-content", prop, summary, fix: "State another." };
  }
  if (storage?.active && holds(storage, content)) return undefined;
  const fitting = storages.filter((each) => each.active && holds(each, content)).map((each) => each.storage);
  const fix =
    fitting.length > 0
      ? `On ${node}, these take "${content}": ${fitting.join(", ")}.`
      : `Enable the content type "${content}" on a storage, under Datacenter > Storage.`;
  const problem = (code: Code, summary: string): Finding => ({ code, prop, summary, fix });
  if (name === undefined) {
    if (content === "iso") return noSeedStorage(node);
    return content === "import"
      ? problem("storage-content", `No storage on ${node} takes the content type "import".`)
      : problem("no-storage", "It needs a storage: state `storage`, or `defaults.storage` on the cluster.");
  }
  if (!storage)
    return problem("storage-missing", `${node} has no storage "${name}", or this login may not see it.`);
  if (!storage.active) return problem("storage-inactive", `The storage "${name}" is not active on ${node}.`);
  return problem("storage-content", `The storage "${name}" does not take the content type "${content}".`);
}

export interface Demand {
  readonly need: StorageNeed;
  readonly storage: Storage;
  readonly vm: CheckedVm;
}

/** Adds up what the whole plan asks of each storage, and names the largest demand. */
export function shortfalls(demands: readonly Demand[]): Diagnostic[] {
  const placeOf = ({ storage, vm }: Demand): string =>
    `"${storage.storage}"${storage.shared ? "" : ` on ${vm.node}`}`;
  const bytesOf = ({ need }: Demand): number => need.bytes ?? 0;
  return [...groupBy(demands, placeOf)].flatMap(([place, group]) => {
    const { storage } = group[0];
    const { avail } = storage;
    const total = group.reduce((sum, each) => sum + bytesOf(each), 0);
    if (avail === undefined || total <= avail) return [];
    const largest = group.reduce((a, b) => (bytesOf(b) > bytesOf(a) ? b : a));
    const summary = `The plan needs ${approximateSize(total)} of the storage ${place}, which has only ${approximateSize(avail)} of free space.`;
    const finding = { path: largest.vm.path, prop: largest.need.prop, summary };
    const fix = "Free some space, ask for less, or use another storage.";
    if (typeOf(storage).isThick) return error({ code: "storage-full", ...finding, fix });
    if (bytesOf(largest) > avail) return error({ code: "overcommit", ...finding, fix });
    const remark = "It fits only for as long as the guests do not fill their disks.";
    return warning({ code: "overcommit", summary, fix: remark });
  });
}

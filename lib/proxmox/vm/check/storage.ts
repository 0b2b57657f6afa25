import { diskNamed, diskProp } from "../../../kinds/guest/declared";
import type { Step } from "../../../kinds/guest/step";
import type { ImageSpec } from "../../../spec/cluster";
import { type Diagnostic, error, type Finding, warning } from "../../../spec/diagnostic";
import { approximateSize } from "../../../spec/size";
import { BOOT_DISK } from "../../../kinds/guest/spec";
import { BUILT_IN, CLOUD_INIT } from "../codec/devices";
import { isStateVolumeKey } from "../codec/settings";
import { holds } from "../../cluster/catalog";
import type { Storage } from "../../cluster/replies";
import type { DriverContext } from "../context";
import { noSeedStorage, seedStorage } from "../write/seed";
import { homeStorageOf } from "../write/editor";
import { type CheckedVm, writtenDevice } from "./checked-vm";

/** What one step asks of a storage on the VM's node. */
export interface StorageNeed {
  readonly storage?: string;
  readonly content: "images" | "iso" | "import";
  readonly prop: string;
  readonly bytes?: number;
  readonly format?: string;
}

/** These take a volume's whole size at once. The others take it as it is written. */
const THICK_TYPES = new Set(["lvm", "iscsi", "iscsidirect"]);

const RAW_ONLY_TYPES = new Set(["lvmthin", "zfspool", "zfs", "rbd", "iscsi", "iscsidirect"]);

export async function storageNeeds(context: DriverContext, vm: CheckedVm): Promise<StorageNeed[]> {
  return (await Promise.all(vm.plan.steps.map((step) => needsOf(context, step, vm)))).flat();
}

export async function imageStorage(
  { catalog }: DriverContext,
  image: ImageSpec,
  node: string,
): Promise<string | undefined> {
  return image.storage ?? (await catalog.storageFor(node, "import"))?.storage;
}

async function needsOf(context: DriverContext, step: Step, vm: CheckedVm): Promise<StorageNeed[]> {
  const { plan, spec, node, live } = vm;
  const storageAt = (slot: string | undefined): string | undefined =>
    plan.slots.find((row) => row.kind === "disk" && row.slot === slot)?.storage;
  const bootSlot = live?.bootSlot ?? plan.slots.find(({ name }) => name === BOOT_DISK)?.slot;
  const home = homeStorageOf(vm, storageAt(bootSlot));
  const volume = (storage: string | undefined, prop: string, bytes?: number): StorageNeed => ({
    storage,
    content: "images",
    prop,
    bytes,
  });

  if (step.type === "create" && step.template && !step.template.linked) {
    return (live?.disks ?? []).map((disk) =>
      volume(step.storage ?? disk.storage, "template", disk.sizeBytes),
    );
  }
  if (step.type === "add-disk") {
    const image = step.source?.kind === "image" ? step.source.image : undefined;
    const storage = image && (await imageStorage(context, image, node));
    return [
      {
        ...volume(step.storage, diskProp(step.name), step.sizeBytes),
        format: diskNamed(spec, step.name)?.format,
      },
      ...(image ? [{ storage, content: "import", prop: "image" } as const] : []),
    ];
  }
  if (step.type === "grow-disk" && step.beforeBytes !== undefined) {
    return [volume(storageAt(step.slot), diskProp(step.name), step.afterBytes - step.beforeBytes)];
  }
  if (step.type === "move-disk") return [volume(step.after, diskProp(step.name), step.sizeBytes)];
  if (step.type === "set" && isStateVolumeKey(step.key) && step.after)
    return [volume(home, step.prop ?? step.key)];

  const source = writtenDevice(step, vm).find(({ kind, name }) => kind === "cdrom" && name === CLOUD_INIT)
    ?.after.source;
  if (source === undefined || !spec) return [];
  if (source === BUILT_IN) return [volume(spec.cloudInit?.storage ?? home, "cloudInit")];
  return [{ storage: await seedStorage(context, spec, node), content: "iso", prop: "cloudInit" }];
}

export function storageProblem(
  { storage: name, content, prop, format = "raw" }: StorageNeed,
  node: string,
  storages: readonly Storage[],
): Finding | undefined {
  const storage = storages.find((each) => each.storage === name);
  if (format !== "raw" && RAW_ONLY_TYPES.has(storage?.type ?? "")) {
    const summary = `The storage "${name}" holds only raw volumes, not ${format}.`;
    return { code: "storage-format", prop: `${prop}.format`, summary, fix: "Leave `format` out." };
  }
  if (storage?.active && holds(storage, content)) return undefined;
  const fitting = storages.filter((each) => each.active && holds(each, content)).map((each) => each.storage);
  const fix =
    fitting.length > 0
      ? `On ${node}, these take "${content}": ${fitting.join(", ")}.`
      : `Enable the content type "${content}" on a storage, under Datacenter > Storage.`;
  if (name === undefined && content === "iso") return noSeedStorage(node);
  if (name === undefined && content === "import")
    return {
      code: "storage-content",
      prop,
      summary: `No storage on ${node} takes the content type "import".`,
      fix,
    };
  if (name === undefined)
    return {
      code: "no-storage",
      prop,
      summary: "It needs a storage: state `storage`, or `defaults.storage` on the cluster.",
      fix,
    };
  if (!storage)
    return {
      code: "storage-missing",
      prop,
      summary: `${node} has no storage "${name}", or this login may not see it.`,
      fix,
    };
  if (!storage.active)
    return {
      code: "storage-inactive",
      prop,
      summary: `The storage "${name}" is not active on ${node}.`,
      fix,
    };
  return {
    code: "storage-content",
    prop,
    summary: `The storage "${name}" does not take the content type "${content}".`,
    fix,
  };
}

/** Adds up what the whole plan asks of each storage. */
export class SpaceLedger {
  private readonly accounts = new Map<
    string,
    { storage: Storage; place: string; total: number; largest: number; path: string; prop: string }
  >();

  add({ bytes = 0, prop }: StorageNeed, storage: Storage, { node, path }: CheckedVm): void {
    const place = `"${storage.storage}"${storage.shared ? "" : ` on ${node}`}`;
    const account = this.accounts.get(place) ?? { storage, place, total: 0, largest: 0, path, prop };
    this.accounts.set(place, {
      ...account,
      total: account.total + bytes,
      ...(bytes > account.largest && { largest: bytes, path, prop }),
    });
  }

  shortfalls(): Diagnostic[] {
    return [...this.accounts.values()].flatMap(
      ({ storage: { avail, type }, place, total, largest, path, prop }) => {
        if (avail === undefined || total <= avail) return [];
        const summary = `The plan needs ${approximateSize(total)} of the storage ${place}, which has only ${approximateSize(avail)} of free space.`;
        const fix = "Free some space, ask for less, or use another storage.";
        if (THICK_TYPES.has(type)) return [error({ code: "storage-full", path, prop, summary, fix })];
        if (largest > avail)
          return [
            error({
              code: "overcommit",
              path,
              prop,
              summary,
              fix: `${fix} To overcommit it, use --allow overcommit.`,
            }),
          ];
        return [
          warning({
            code: "overcommit",
            summary,
            fix: "It fits only for as long as the guests do not fill their disks.",
          }),
        ];
      },
    );
  }
}

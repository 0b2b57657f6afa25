import { diskNamed, diskProp } from "../../../kinds/guest/declared";
import { BOOT_DISK } from "../../../kinds/guest/spec";
import type { Step } from "../../../kinds/guest/step";
import { type Diagnostic, error, warning } from "../../../spec/diagnostic";
import { approximateSize } from "../../../spec/size";
import { datastoreOf } from "../../datastore-path";
import { bootProvisioningOf, provisioningOf } from "../provisioning";
import type { Entity, Site, Storage } from "../read/site";
import { type CheckedVm, type CheckInput, ifFound } from "./input";

/** Room that a step asks for. */
export interface Demand {
  readonly path: string;
  readonly prop: string;
  readonly storage: Storage;
  readonly bytes: number;
  /** It takes the room only as the guest fills it. */
  readonly isThin: boolean;
}

export function demandsOf(step: Step, vm: CheckedVm, site: Site): Demand[] {
  const { path, spec, machine, template, plan } = vm;
  const demand = (name: string, storage: string | undefined, bytes = 0, isThin?: boolean): Demand[] => {
    const found = ifFound(() => site.storage(storage ?? vm.home, vm.host));
    if (!found) return [];
    const thin = isThin ?? provisioningOf(diskNamed(spec, name), found.members[0]).thin;
    return [{ path, prop: `${diskProp(name)}.size`, storage: found, bytes, isThin: thin }];
  };
  const disk =
    "slot" in step ? (machine ?? template)?.disks.find(({ slot }) => slot === step.slot) : undefined;
  switch (step.type) {
    case "create":
      if (!template || step.template?.linked) return demand(BOOT_DISK, step.storage);
      return template.disks.flatMap((each) =>
        demand(
          BOOT_DISK,
          step.storage ?? datastoreOf(each.volume),
          each.sizeBytes,
          bootProvisioningOf(spec?.bootDisk)?.thin ?? each.isThin,
        ),
      );
    case "add-disk":
      // vCenter makes every copy of a disk thick.
      return step.source?.kind === "template"
        ? demand(step.name, step.storage, step.source.disk?.sizeBytes, false)
        : demand(step.name, step.storage, step.sizeBytes);
    case "grow-disk": {
      const isInPlace =
        machine && disk && !plan.steps.some((each) => each.type === "move-disk" && each.slot === step.slot);
      const storage = isInPlace
        ? datastoreOf(disk.volume)
        : plan.slots.find(({ slot }) => slot === step.slot)?.storage;
      return demand(step.name, storage, step.afterBytes - (step.beforeBytes ?? 0), disk?.isThin);
    }
    case "move-disk":
      return demand(step.name, step.after, step.sizeBytes, disk?.isThin);
    default:
      return [];
  }
}

const sumOf = (demands: readonly Demand[]): number => demands.reduce((sum, { bytes }) => sum + bytes, 0);

const freeOn = (datastore: Entity): number => datastore["summary.freeSpace"] ?? Infinity;

/** A disk lies on one member of a datastore cluster. Those that have a choice go where the most is left, largest first. */
function byDatastore(demands: readonly Demand[]): Map<Entity, Demand[]> {
  const left = new Map<Entity, number>();
  const leftOn = (datastore: Entity): number => left.get(datastore) ?? freeOn(datastore);
  const hasChoice = ({ storage }: Demand): number => Number(storage.members.length > 1);
  const charged = new Map<Entity, Demand[]>();
  for (const demand of demands.toSorted((a, b) => hasChoice(a) - hasChoice(b) || b.bytes - a.bytes)) {
    const datastore = demand.storage.members.reduce((a, b) => (leftOn(b) > leftOn(a) ? b : a));
    left.set(datastore, leftOn(datastore) - demand.bytes);
    const group = charged.get(datastore);
    if (group) group.push(demand);
    else charged.set(datastore, [demand]);
  }
  return charged;
}

/** Adds up what the whole plan asks of each datastore. Thin disks may overbook one, unless one alone would fill it. */
export function shortfalls({ site }: CheckInput, vms: readonly CheckedVm[]): Diagnostic[] {
  const demands = vms.flatMap((vm) => vm.plan.steps.flatMap((step) => demandsOf(step, vm, site)));
  return [...byDatastore(demands)].flatMap(([datastore, group]) => {
    const free = freeOn(datastore);
    if (sumOf(group) <= free) return [];
    const summary = `The plan needs ${approximateSize(sumOf(group))} of "${datastore.name}", which has only ${approximateSize(free)} of free space.`;
    const { path, prop, bytes } = group.reduce((a, b) => (b.bytes > a.bytes ? b : a));
    if (bytes > free || sumOf(group.filter(({ isThin }) => !isThin)) > free) {
      const fix = "Free some space, ask for less, or use another datastore.";
      return error({ code: "overcommit", path, prop, summary, fix });
    }
    const fix = "It fits only for as long as the guests do not fill their disks.";
    return warning({ code: "overcommit", summary, fix });
  });
}

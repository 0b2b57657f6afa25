import { declaredIncarnations } from "../../../slots/incarnation";
import { GiB } from "../../../spec/size";
import { isBootDisk } from "../declared";
import { applyChanges } from "../diff";
import { emptyVm, type ObservedDevice, type ObservedDisk, type ObservedVm } from "../observed";
import type { VmRecord } from "../record";
import type { BootSource, Step, StepOf } from "../step";
import type { PlanVmInput, VmWork } from "./input";
import { planVm } from "./vm";

export const DEFAULT_ROOT_BYTES = 4 * GiB;

export function blankRecord({ project, owner, spec }: PlanVmInput, id: string): VmRecord {
  return { project, owner, key: spec.key, id, disks: [], devices: [], inherited: [], managed: [], marks: {} };
}

export function templateSource(template: ObservedVm, linked: boolean): BootSource {
  const { id, name, node } = template;
  const found = template.disks.find((disk) => disk.slot === template.bootSlot);
  const disk = found && {
    volume: found.volume,
    storage: found.storage,
    sizeBytes: found.sizeBytes,
    owned: false,
  };
  return { kind: "template", id, name, node, linked, disk };
}

/**
 * A new VM is made bare and then brought in line like any other. So its plan is the `create` step and the
 * plan of a forecast of that bare VM, and a run that is cut off needs no special way to finish it.
 */
export function planCreation(input: PlanVmInput, id: string, template: ObservedVm | undefined): VmWork {
  const { platform, spec, node } = input;
  const source = input.source?.kind === "template" ? input.source : undefined;
  const { sizeBytes = DEFAULT_ROOT_BYTES } = spec.bootDisk ?? {};
  const archive = input.source?.kind === "archive" ? { volume: input.source.volume, sizeBytes } : undefined;
  const slotsFromSource = archive ? platform.bootBus?.slots : template?.disks.map(({ slot }) => slot);
  const create: StepOf<"create"> = {
    type: "create",
    effect: "live",
    id,
    node,
    name: spec.name ?? spec.defaultName,
    storage: source?.linked ? undefined : (spec.bootDisk?.storage ?? spec.placement.storage),
    template: source,
    archive,
    defaultNic: source || spec.nics ? undefined : platform.defaultNic(spec),
    record: {
      ...blankRecord(input, id),
      incarnation: declaredIncarnations(input.locked, undefined, input.minted)?.at(-1),
      creatingOn: node,
      clonedSlots: (slotsFromSource ?? []).join(),
      preventDestroy: spec.preventDestroy,
      rebuild: input.rebuildRun === undefined ? undefined : { run: input.rebuildRun, open: true },
    },
  };
  const bare = bareVm(create, input, template);
  const { plan, diagnostics, locked } = planVm(input, bare, create.record);
  const steps = [create, ...plan.steps.filter((step) => step.type !== "record")];
  // The forecast's volumes are the template's, not those that the VM will have.
  const slots = plan.slots.map((row) => (row.storage === undefined ? row : { ...row, volume: undefined }));
  return {
    plan: { ...plan, action: "create", steps, slots },
    diagnostics,
    locked: locked && { ...locked, unmade: true },
  };
}

export function bareVm(
  { id, name, node, record, storage, archive, defaultNic }: StepOf<"create">,
  { platform, spec }: Pick<PlanVmInput, "platform" | "spec">,
  template?: ObservedVm,
): ObservedVm {
  const vm = { ...emptyVm({ id, name, node, isContainer: spec.isContainer }), record };
  if (!template) {
    const [slot = ""] = platform.nicBus.slots;
    const nic = { kind: "nic", slot, network: spec.placement.network } as const;
    const bare = { ...vm, settings: { name }, devices: defaultNic ? [{ ...nic, options: defaultNic }] : [] };
    const [bootSlot] = platform.bootBus?.slots ?? [];
    if (!archive || bootSlot === undefined) return bare;
    const root = { volume: `new volume for ${bootSlot}`, owned: true, storage, sizeBytes: archive.sizeBytes };
    return { ...bare, bootSlot, disks: [{ kind: "disk", slot: bootSlot, ...root, options: { path: "/" } }] };
  }
  // What is set last, such as being a template, is not copied.
  const copied = Object.entries(template.settings).filter(
    ([key, after]) => platform.phaseOf({ key, after }) !== "last",
  );
  return {
    ...vm,
    bootSlot: template.bootSlot,
    settings: { ...Object.fromEntries(copied), name },
    disks: template.disks.map((disk) => ({
      ...disk,
      owned: !disk.hostDisk,
      ownerUnknown: undefined,
      storage: storage ?? disk.storage,
    })),
    devices: template.devices.map((device) => ({ ...device, mac: undefined })),
  };
}

/** Good enough to plan a clone by: which slots are taken, the settings, and the boot disk's size. */
export function foresee(vm: ObservedVm, steps: readonly Step[]): ObservedVm {
  const disks = new Map<string, ObservedDisk>(vm.disks.map((disk) => [disk.slot, disk]));
  const devices = new Map<string, ObservedDevice>(vm.devices.map((device) => [device.slot, device]));
  let { bootSlot } = vm;
  for (const step of steps) {
    if (step.type === "add-disk") {
      const { slot, storage, sizeBytes, options } = step;
      const volume = `new volume for ${slot}`;
      disks.set(slot, { kind: "disk", slot, volume, owned: true, storage, sizeBytes, options });
      if (isBootDisk(step.entry)) bootSlot = slot;
    } else if (step.type === "grow-disk") {
      const disk = disks.get(step.slot);
      if (disk) disks.set(step.slot, { ...disk, sizeBytes: step.afterBytes });
    } else if (step.type === "add-device") {
      devices.set(step.slot, { kind: step.kind, slot: step.slot, options: step.options, role: step.name });
    } else if (step.type === "detach-disk" || step.type === "remove-device") {
      disks.delete(step.slot);
      devices.delete(step.slot);
    }
  }
  const changes = steps.filter((step) => step.type === "set");
  const hardware = { disks: [...disks.values()], devices: [...devices.values()] };
  bootSlot ??= hardware.disks[0]?.slot;
  return { ...vm, ...hardware, bootSlot, settings: applyChanges(vm.settings, changes) };
}

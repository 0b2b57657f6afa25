import { Vm, VmFleet } from "slotwise";
import { Lab } from "../../support/lab";
import type { SimulatorBed } from "../../support/proxmox-bed";

/** `db` is one VM or a fleet, `db-2` only looks like a member, `old` is adopted, and `base` is a template. */
export const UNITS = ["db", "db-2", "old", "base"];
export const OLD_VMID = 300;

const unit = (isDeclared: boolean, names: string[]) => ({
  isDeclared,
  isFleet: false,
  props: {},
  disks: Object.fromEntries(
    ["a", "b"].map((name) => [name, { isDeclared: names.includes(name), props: {} }]),
  ),
});

export const unitsOf = (declared: string[]) =>
  Object.fromEntries(
    UNITS.map((name) => [
      name,
      unit(declared.includes(name), { db: ["a", "b"], old: ["a", "b"] }[name] ?? []),
    ]),
  );

/** One person's working copy: a stack and a lock. */
export class Checkout extends Lab<SimulatorBed> {
  /** Its lock has seen every run of its owner. */
  isCurrent = true;
  /** While set, the program ends early, and this cuts its VMs short. */
  crash?: (vms: readonly object[]) => object[];

  constructor(
    bed: SimulatorBed,
    readonly owner: string,
    public units: ReturnType<typeof unitsOf>,
  ) {
    super(bed, undefined, { owner });
  }

  override specOf(stack) {
    const spec = super.specOf(stack);
    return this.crash ? { ...spec, resources: this.crash(spec.resources), unfinished: true } : spec;
  }

  keys() {
    return UNITS.filter((name) => this.units[name].isDeclared).flatMap((name) =>
      this.units[name].isFleet ? [`${name}-0`, `${name}-1`] : name,
    );
  }

  readonly stack = (cluster) => {
    for (const [name, { isDeclared, isFleet }] of Object.entries(this.units)) {
      if (!isDeclared) continue;
      if (isFleet) new VmFleet(cluster, name, { count: 2, vm: (i) => this.propsOf(name, `${name}-${i}`) });
      else new Vm(cluster, name, this.propsOf(name, name));
    }
  };

  private propsOf(name: string, key: string) {
    const { props, disks } = this.units[name];
    const isOld = name === "old";
    const declared = Object.entries(disks).flatMap(([disk, each], index) => {
      // Adopted disks are alike but for their serials, and are bound by slot.
      const place = isOld ? { size: "1G", slot: `scsi${index + 1}` } : { size: `${index + 1}G` };
      return each.isDeclared ? [{ name: disk, ...place, ...each.props }] : [];
    });
    if (isOld) return { adopt: true, vmid: OLD_VMID, disks: declared, ...props };
    return {
      name: `${props.adopt ? "prod" : this.owner}-${key}`,
      template: "debian-12",
      disks: declared,
      ...(name === "base" && { bootDisk: { storage: "ceph" }, proxmox: { isTemplate: true } }),
      ...props,
    };
  }
}

import { Construct } from "constructs";
import { Vm, type VmProps } from "slotwise";

export interface PostgresProps extends Pick<VmProps, "template" | "nics"> {
  /** Each tablespace's size, by name. Each gets a disk of its own. */
  readonly tablespaces: Readonly<Record<string, string>>;
}

/** A construct of your own: a database server whose tablespaces come and go without disturbing each other. */
export class Postgres extends Construct {
  readonly vm: Vm;
  /** Where the guest finds each tablespace's disk. */
  readonly devicePaths: Readonly<Record<string, string>>;

  constructor(scope: Construct, id: string, { tablespaces, ...props }: PostgresProps) {
    super(scope, id);
    // A child named "Default" adds nothing to the key, so the VM goes by this construct's id.
    this.vm = new Vm(this, "Default", {
      ...props,
      cores: 4,
      memory: "16G",
      balloon: false,
      disks: [{ name: "wal", size: "20G" }],
      tags: ["postgres"],
    });
    this.devicePaths = Object.fromEntries(
      Object.entries(tablespaces).map(([name, size]) => [name, this.vm.addDisk({ name, size }).devicePath]),
    );
  }
}

import { App, TerraformStack } from "cdktf";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ProxmoxCluster, Vm, VsphereCluster } from "slotwise";
import { useLock } from "../../constructs/collect";
import { fileLock } from "../../lib/slots/lock-file";
import { scratchDir } from "../constructs/support";

const ROUTES = {
  telmate: {
    Cluster: ProxmoxCluster,
    type: "proxmox_vm_qemu",
    defaults: { node: "pve1", storage: "local-lvm", network: "vmbr0" },
  },
  vsphere: {
    Cluster: VsphereCluster,
    type: "vsphere_virtual_machine",
    defaults: { storage: "datastore1", network: "front" },
  },
};

export const disks = (...names) => names.map((name) => ({ name, size: "10G" }));
export const nics = (...names) => names.map((name) => ({ name }));

/** A project with a lock file, whose stack "lab" has a cluster "c" on a native route. */
export function nativeProject(route) {
  const { Cluster, type, defaults } = ROUTES[route];
  const lockPath = join(scratchDir(), "slotwise.lock.json");
  let frozen = false;

  /** `declare` adds to the cluster. */
  function synth(declare, clusterProps = {}) {
    const app = new App({ outdir: scratchDir(), stackTraces: false });
    useLock(app, fileLock(lockPath, { frozen }));
    const stack = new TerraformStack(app, "lab");
    const cluster = new Cluster(stack, "c", { terraform: route, defaults, ...clusterProps });
    declare(cluster, stack);
    app.synth();
    const textOf = (name) => readFileSync(join(app.outdir, "stacks", name, "cdk.tf.json"), "utf8");
    const json = JSON.parse(textOf("lab"));
    const warnings = cluster.node.metadata.filter((entry) => entry.type === "@cdktf/warn");
    return {
      json,
      textOf,
      vms: json.resource?.[type] ?? {},
      warnings: warnings.map(({ data }) => data).join("\n"),
      outputs: Object.fromEntries(
        Object.entries(json.output ?? {}).map(([name, { value }]) => [name, value]),
      ),
    };
  }

  return {
    synth,
    defaults,
    lockPath,
    freeze: () => void (frozen = true),
    lockText: () => readFileSync(lockPath, "utf8"),
    /** Synthesizes one VM, "db". */
    db(props, clusterProps = {}) {
      const result = synth((cluster) => new Vm(cluster, "db", props), clusterProps);
      return { ...result, vm: result.vms["lab-c_db"] };
    },
  };
}

// Never run. A test compiles it, and fails if a line that is marked as an error stops being one.
import * as gate from "../../../lib/engine/gate/gate";
import type { Permit } from "../../../lib/engine/gate/gate";
import type { Job } from "../../../lib/kinds/guest/driver";
import type { ObservedVm } from "../../../lib/kinds/guest/observed";
import type { ProxmoxClient } from "../../../lib/proxmox/client/client";
import { destroyWhole } from "../../../lib/proxmox/vm/write/destroy-whole";
import type { VmEditor } from "../../../lib/proxmox/vm/write/editor";
import type { VsphereClient } from "../../../lib/vsphere/client/client";
import type { TaskCall } from "../../../lib/vsphere/client/tasks";

export async function onlyTheGateMakesOne(job: Job, live: ObservedVm, use: (permit: Permit) => void) {
  const real = await job.permit([], live);
  const methods = { covers: () => true, demand: () => {} };
  class Lookalike {
    readonly #things: ReadonlySet<string> = new Set();
    covers = (thing: string) => this.#things.has(thing);
    demand = () => {};
  }
  use(real);
  // @ts-expect-error The class is exported only as a type.
  use(new gate.Permit(["guest 100"]));
  // @ts-expect-error An object with the same methods is none.
  use(methods);
  // @ts-expect-error Nor is a class with the same private field.
  use(new Lookalike());
}

export async function proxmoxNeedsOne(client: ProxmoxClient, work: VmEditor, permit: Permit) {
  await client.erase({ permit, things: ["guest 100"] }, "DELETE", "/path");
  // @ts-expect-error No permit.
  await client.erase({ things: ["guest 100"] }, "DELETE", "/path");
  // @ts-expect-error It must say what it erases, for the permit to be checked against.
  await client.erase({ permit, things: [] }, "DELETE", "/path");
  await client.write("POST", "/path");
  // @ts-expect-error An ordinary write cannot delete.
  await client.write("DELETE", "/path");

  await destroyWhole(work, permit);
  // @ts-expect-error No permit.
  await destroyWhole(work);
  await work.erase({ permit, things: ["volume"] }, "POST", "/move_disk");
  // @ts-expect-error No permit.
  await work.erase({ things: ["volume"] }, "POST", "/move_disk");
}

export async function vsphereNeedsOne(client: VsphereClient, target: TaskCall["target"], permit: Permit) {
  await client.erase(permit, ["guest 100"], { method: "Destroy_Task", target });
  // @ts-expect-error No permit.
  await client.erase(undefined, ["guest 100"], { method: "Destroy_Task", target });
  await client.runTask({ method: "PowerOnVM_Task", target });
  // @ts-expect-error Not a harmless task.
  await client.runTask({ method: "Destroy_Task", target });
  // @ts-expect-error Not a harmless task.
  await client.runTask({ method: "DeleteVirtualDisk_Task", target });
  // @ts-expect-error Not a harmless task.
  await client.runTask({ method: "DeleteDatastoreFile_Task", target });
  await client.call({ method: "CurrentTime", target });
  // @ts-expect-error A plain call starts no task.
  await client.call({ method: "Destroy_Task", target });
}

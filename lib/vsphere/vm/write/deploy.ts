import { z } from "zod";
import { PlatformError } from "../../../engine/faults";
import type { VmSpec } from "../../../kinds/guest/spec";
import type { StepOf } from "../../../kinds/guest/step";
import { decode, restId, restMessages } from "../../client";
import type { Ref } from "../../data";
import { failure } from "../../failure";
import { bootProvisioningOf } from "../provisioning";
import { deploymentNote } from "../read/library";
import { isReadable, type Machine } from "../read/machine";
import type { VmReader } from "../read/reader";
import type { Entity } from "../read/site";
import { reconfigure } from "./context";

/** The call returns only once all the disks are copied. */
const DEPLOY_TIMEOUT_SECONDS = 3600;

const summary = z.object({ networks: z.array(z.string()).nullish() });
const problem = z.object({
  message: z.object({ default_message: z.string() }).optional().catch(undefined),
  error: z.object({ messages: restMessages }).optional().catch(undefined),
});
const outcome = z.object({
  succeeded: z.boolean().default(false),
  resource_id: z.object({ type: z.string(), id: z.string() }).nullish(),
  error: z.object({ errors: z.array(problem).nullish() }).nullish(),
});

export interface Destination {
  readonly folder: Ref;
  readonly pool: Ref;
  readonly host?: Entity;
  readonly datastore: Entity;
}

/** Makes a stopped VM from a library's OVF package. Resolves to its id. */
export async function deployOvf(
  reader: VmReader,
  item: string,
  step: StepOf<"create">,
  spec: VmSpec | undefined,
  { folder, pool, host, datastore }: Destination,
): Promise<string> {
  const { client } = reader;
  const path = `com/vmware/vcenter/ovf/library-item/id:${restId(item)}?~action=`;
  const target = { resource_pool_id: pool.id, host_id: host?.ref.id, folder_id: folder.id };
  const { networks } = decode(
    summary,
    await client.rest({ path: `${path}filter`, body: { target }, isRead: true }),
    item,
  );
  // A package names no port group of this vCenter, which would otherwise choose any.
  const networkName = spec?.placement.network ?? spec?.nics?.[0]?.network;
  const network = networkName === undefined ? undefined : (await reader.site()).network(networkName, host);
  const disks = bootProvisioningOf(spec?.bootDisk) ?? { thin: true, isEagerZeroed: false };
  const deployment = {
    name: step.name,
    annotation: deploymentNote(step),
    accept_all_EULA: true,
    network_mappings: network && networks?.map((key) => ({ key, value: network.ref.id })),
    storage_provisioning: disks.thin ? "thin" : disks.isEagerZeroed ? "eagerZeroedThick" : "thick",
    default_datastore_id: datastore.ref.id,
  };
  const body = { target, deployment_spec: deployment };
  const reply = await client.rest({ path: `${path}deploy`, body, timeoutSeconds: DEPLOY_TIMEOUT_SECONDS });
  const { succeeded, resource_id: made, error } = decode(outcome, reply, "a deployment");
  if (!succeeded || !made) {
    const words = error?.errors?.flatMap(
      (each) => each.message?.default_message ?? each.error?.messages ?? [],
    );
    const reason = words?.join(" ").replace(/\.$/, "") || "it gave no reason";
    throw failure(
      "vsphere-refused",
      `vCenter could not deploy ${step.template?.name}: ${reason}.`,
      "Check the library's item.",
    );
  }
  if (made.type !== "VirtualMachine") {
    const fix = `Delete "${step.name}" in vSphere, and name a package of one VM.`;
    throw failure(
      "not-a-template",
      `${step.template?.name} holds a vApp, which is now deployed and left alone.`,
      fix,
    );
  }
  const machine = await reader.at({ $ref: made.type, id: made.id });
  if (machine && isReadable(machine)) return claimDeployed(reader, machine, step);
  throw new PlatformError("busy", {
    code: "vm-unreadable",
    summary: `The new VM ${step.name} cannot be read yet.`,
  });
}

/** Gives it the record, once the deployment has ended. It keeps the id that vCenter drew. */
export async function claimDeployed(
  reader: VmReader,
  deployed: Machine,
  { record }: StepOf<"create">,
): Promise<string> {
  await reader.locate(deployed.id);
  await reader.awaitTasks(deployed.id);
  const machine = await reader.again(deployed);
  const { id, disks } = machine;
  // A run beside ours may have been quicker.
  if (machine.record) return id;
  const clonedSlots = disks.map(({ slot }) => slot).join();
  await reconfigure(
    { reader, machine },
    { fields: { annotation: "" }, record: { ...record, id, clonedSlots } },
  );
  return id;
}

import { z } from "zod";
import { emptyVm, type ObservedVm } from "../../../kinds/guest/observed";
import type { VmRecord } from "../../../kinds/guest/record";
import { type Finding, isSlotwiseError } from "../../../spec/diagnostic";
import { decode, restId, type VsphereClient } from "../../client";
import { failure } from "../../failure";
import type { StepOf } from "../../../kinds/guest/step";
import { ANY_HOST, LIBRARY_PREFIX } from "../keys";
import type { Listed } from "./listing";
import { isReadable, type Machine } from "./machine";
import { pick } from "./pick";
import type { VmReader } from "./reader";

/*
 * A library's item is a VM template or an OVF package. The first is a template of the inventory, and is cloned like any
 * other. The second is only files, which vCenter deploys.
 */

const LIBRARIES = "com/vmware/content/library";
const OVF_PREFIX = "OVF item ";

const entry = z.object({ id: z.string(), name: z.string(), type: z.string().nullish() });

/** The item that a template's id stands for, if that is an OVF package. */
export const ovfItemOf = (templateId: string | undefined): string | undefined =>
  templateId?.startsWith(OVF_PREFIX) ? templateId.slice(OVF_PREFIX.length) : undefined;

type Whose = Pick<VmRecord, "owner" | "key">;

const noteStart = ({ owner, key }: Whose): string =>
  `slotwise is making this VM for ${JSON.stringify(owner)} as ${JSON.stringify(key)}`;

/** A deployment cannot carry the record. Until it has that, the VM's notes say whose it is, and of what. */
export const deploymentNote = ({ record, template }: StepOf<"create">): string =>
  `${noteStart(record)}, in project ${record.project}, from ${template?.id}.`;

/** In whichever project, and from whichever package. */
export const isDeployedFor = ({ record, config }: Machine, whose: Whose): boolean =>
  !record && config.annotation?.startsWith(noteStart(whose)) === true;

/** By its name if there is one, and otherwise among all, for the sake of a suggestion. */
async function findEntry(
  client: VsphereClient,
  kind: "library" | "template",
  name: string,
  library?: string,
): Promise<z.output<typeof entry>> {
  const path = library ? `${LIBRARIES}/item` : LIBRARIES;
  const read = async (reply: unknown): Promise<z.output<typeof entry>[]> => {
    const one = async (id: string): Promise<z.output<typeof entry>> =>
      decode(entry, await client.rest({ path: `${path}/id:${restId(id)}` }), name);
    return Promise.all(decode(z.array(z.string()), reply ?? [], name).map(one));
  };
  const body = { spec: { name, library_id: library } };
  const named = await read(await client.rest({ path: `${path}?~action=find`, body, isRead: true }));
  const all = library ? `${path}?library_id=${restId(library)}` : path;
  return pick(named.length > 0 ? named : await read(await client.rest({ path: all })), kind, name);
}

/** Either name may have slashes, so each is tried as the one between them. */
async function findItem(client: VsphereClient, path: string): Promise<z.output<typeof entry>> {
  let firstFailure: unknown;
  for (const { index } of path.matchAll(/\//g)) {
    try {
      const library = await findEntry(client, "library", path.slice(0, index));
      return await findEntry(client, "template", path.slice(index + 1), library.id);
    } catch (error) {
      if (!isSlotwiseError(error)) throw error;
      firstFailure ??= error;
    }
  }
  throw firstFailure;
}

/** Where the server does not say which template is behind the item, it is the only one of the item's name. */
async function templateOf(
  reader: VmReader,
  item: z.output<typeof entry>,
  listed: readonly Listed[],
): Promise<Machine> {
  const path = `vcenter/vm-template/library-items/${restId(item.id)}`;
  const id = z.object({ vm_template: z.string() }).safeParse(await reader.client.rest({ path }))
    .data?.vm_template;
  const namesakes = listed.filter(({ name, isTemplate }) => isTemplate && name === item.name);
  const found = await reader.at(
    id ? { $ref: "VirtualMachine", id } : namesakes.length === 1 ? namesakes[0]?.ref : undefined,
  );
  if (found && isReadable(found)) return found;
  const summary = `The template behind the library's item "${item.name}" cannot be read: ${found?.reason ?? "this user does not find it"}.`;
  throw failure("template-missing", summary, "Synchronize the item, or add it again.");
}

/** Its hardware shows only once it is deployed. The plan assumes the usual, and the apply goes by what it finds. */
function forecastOf(item: string, name: string): ObservedVm {
  const [disk, nic] = ["scsi0:0", "ethernet0"];
  return {
    ...emptyVm({ id: OVF_PREFIX + item, name, node: ANY_HOST }),
    isTemplate: true,
    bootSlot: disk,
    disks: [{ kind: "disk", slot: disk, volume: name, owned: true, options: {} }],
    devices: [{ kind: "nic", slot: nic, options: {} }],
  };
}

/** For `library:LIBRARY/ITEM`. */
export async function findInLibrary(
  reader: VmReader,
  text: string,
  listed: readonly Listed[],
): Promise<Machine | ObservedVm | Finding> {
  const { client } = reader;
  if ((await reader.site()).isStandalone) {
    const summary = "The endpoint is an ESXi host, and only vCenter has content libraries.";
    return { code: "needs-vcenter", summary, fix: "Connect to the vCenter that manages it." };
  }
  try {
    const item = await findItem(client, text.slice(LIBRARY_PREFIX.length));
    if (item.type === "vm-template") return await templateOf(reader, item, listed);
    if (item.type === "ovf") return forecastOf(item.id, text);
    const summary = `The library's item "${item.name}" is ${item.type ? `of the type "${item.type}"` : "empty"}.`;
    return { code: "not-a-template", summary, fix: "Name a VM template or an OVF package." };
  } catch (error) {
    // Only a VM that is to be made or rebuilt needs it.
    const [finding] = isSlotwiseError(error) ? error.diagnostics : [];
    if (!finding) throw error;
    return { code: finding.code, summary: finding.summary, fix: finding.fix };
  }
}

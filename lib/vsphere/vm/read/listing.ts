import { z } from "zod";
import type { RecordReading } from "../../../kinds/guest/record-format";
import { flag, ignoreFault, type ManagedObject, type VsphereClient } from "../../client";
import { type Ref, unescapeName } from "../../data";
import { RECORD_KEY } from "../keys";
import { extraConfig, recordIn } from "./machine";

/** The little that is read of every VM of a datacenter: enough to tell whether it matters to a run. */
export interface Listed extends RecordReading {
  readonly ref: Ref;
  /** Either is unset where the VM cannot be read, or is being made. */
  readonly name?: string;
  readonly id?: string;
  readonly isTemplate: boolean;
}

const ALL_SETTINGS = "config.extraConfig";
const ONLY_RECORD = `${ALL_SETTINGS}["${RECORD_KEY}"]`;

const listed = z.object({
  name: z.string().transform(unescapeName).optional(),
  "config.instanceUuid": z.string().optional(),
  "config.template": flag.catch(false),
});

function toListed({ ref, properties }: ManagedObject): Listed {
  const found = listed.safeParse(properties).data;
  return {
    ...recordIn(extraConfig.safeParse(properties[ONLY_RECORD] ?? properties[ALL_SETTINGS]).data),
    ref,
    name: found?.name,
    id: found?.["config.instanceUuid"],
    isTemplate: found?.["config.template"] ?? false,
  };
}

/** Asks for the record alone. A server that cannot give one advanced setting by its key is asked for all of them. */
export async function listVms(client: VsphereClient, datacenter: Ref): Promise<Listed[]> {
  const read = (settings: string): Promise<ManagedObject[]> =>
    client.readAll(datacenter, { VirtualMachine: [...Object.keys(listed.shape), settings] });
  const brief = await read(ONLY_RECORD).catch(ignoreFault("InvalidProperty"));
  const isUnderstood = brief?.every(({ unreadable }) => unreadable?.type !== "InvalidProperty");
  return (brief && isUnderstood ? brief : await read(ALL_SETTINGS)).map(toListed);
}

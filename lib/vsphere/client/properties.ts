import { z } from "zod";
import { data, type DataObject, type Ref } from "../data";
import { decode, fields, list, ref } from "./decode";
import { type Fault, isFault, localizedFault, refusal } from "./faults";
import type { ServiceContent } from "./session";
import type { Call } from "./transport";

const PAGE_SIZE = 250;

/** The property paths to read, by managed object type. */
export type Selection = Readonly<Record<string, readonly string[]>>;

export interface ManagedObject {
  readonly ref: Ref;
  /** By path. An unset property is absent. */
  readonly properties: Readonly<Record<string, unknown>>;
  /** Why some property could not be read. Its absence from `properties` then means nothing. */
  readonly unreadable?: Fault;
}

/** Sends a call within one login. */
export type Sender = (call: Call) => Promise<unknown>;

const objectContent = z.object({
  obj: ref,
  propSet: list(z.object({ name: z.string(), val: z.unknown().optional() })),
  missingSet: list(z.object({ fault: localizedFault })),
});
const page = fields({ token: z.string().optional(), objects: list(objectContent) });

/** Everything of the selected types at any depth below `container`, in one paged read. */
export async function readContainer(
  send: Sender,
  content: ServiceContent,
  container: Ref,
  selection: Selection,
): Promise<ManagedObject[]> {
  const target = content.viewManager;
  const args = { container, type: Object.keys(selection), recursive: true };
  const created = await send({ method: "CreateContainerView", target, args, isRead: true });
  const view = decode(ref, created, "a view");
  const selectSet = data("TraversalSpec", { type: "ContainerView", path: "view", skip: false });
  const objectSet = [data("ObjectSpec", { obj: view, skip: true, selectSet })];
  const destroyView = (): Promise<unknown> => send({ method: "DestroyView", target: view, isRead: true });
  try {
    const objects = await retrieve(send, content, objectSet, selection);
    // A view that is left behind ends with the login.
    await destroyView().catch(() => undefined);
    return objects;
  } catch (error) {
    // The view of an expired login reads as missing. A call on it says what is really wrong.
    if (isFault(error, "ManagedObjectNotFound")) await destroyView();
    throw error;
  }
}

export async function retrieve(
  send: Sender,
  { propertyCollector: target }: ServiceContent,
  objectSet: readonly DataObject[],
  selection: Selection,
): Promise<ManagedObject[]> {
  const propSet = Object.entries(selection).map(([type, pathSet]) => data("PropertySpec", { type, pathSet }));
  const args = {
    specSet: data("PropertyFilterSpec", { propSet, objectSet }),
    options: data("RetrieveOptions", { maxObjects: PAGE_SIZE }),
  };
  const found: ManagedObject[] = [];
  let reply = await send({ method: "RetrievePropertiesEx", target, args, isRead: true });
  for (;;) {
    const { token, objects } = decode(page, reply, "properties");
    found.push(...objects.map(toManagedObject));
    if (!token) return found;
    reply = await send({ method: "ContinueRetrievePropertiesEx", target, args: { token }, isRead: true });
  }
}

function toManagedObject({ obj, propSet, missingSet }: z.output<typeof objectContent>): ManagedObject {
  // An expired login is answered with HTTP 200 and objects that seem to have no properties at all.
  const expired = missingSet.find(({ fault }) => fault.type === "NotAuthenticated");
  if (expired) throw refusal(`Reading ${obj.id}`, expired.fault);
  const properties = propSet
    .filter(({ val }) => val !== undefined)
    .map(({ name, val }) => [name, val] as const);
  return { ref: obj, properties: Object.fromEntries(properties), unreadable: missingSet[0]?.fault };
}

/** The properties of an object that must be readable. */
export function decodeObject<Result>(schema: z.ZodType<Result>, object: ManagedObject): Result {
  if (object.unreadable) throw refusal(`Reading ${object.ref.id}`, object.unreadable);
  return decode(schema, object.properties, object.ref.id);
}

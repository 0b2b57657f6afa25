import { fail, reject } from "../errors";
import { DEFAULT_APPLIANCES } from "../model/appliances";
import { startTask, type Call } from "../model/call";
import type { Config } from "../model/state";
import { required, textUpTo } from "../schema/field";
import { storageId } from "../schema/formats";
import { downloadJob } from "../transfer/download";
import { route, type Route } from "./route";
import { storeOf } from "./storage";

const indexOf = ({ cluster }: Call): readonly Config[] => cluster.appliances ?? DEFAULT_APPLIANCES;

/** Unlike a download from any URL, it needs no right to the network. */
function downloadAppliance(call: Call): string {
  const template = call.params.text("template");
  const store = storeOf(call, "Datastore.AllocateTemplate");
  const { location = "", sha512sum } =
    indexOf(call).find((row) => row.template === template) ?? reject("template", "no such template");
  if (!store.storage.content.includes("vztmpl"))
    fail(`storage '${store.storage.id}' does not support templates`);
  const checksum = sha512sum === undefined ? undefined : { algorithm: "sha512", value: sha512sum };
  return startTask(call, downloadJob({ store, name: `vztmpl/${template}`, checksum }, { url: location }));
}

export const applianceRoutes: readonly Route[] = [
  route("GET /nodes/{node}/aplinfo", {}, indexOf),
  route(
    "POST /nodes/{node}/aplinfo",
    { storage: required(storageId), template: required(textUpTo(255)) },
    downloadAppliance,
  ),
];

import { holds } from "../../cluster/catalog";
import { storageOf } from "../../codec/volume";
import { CLOUD_INIT } from "../codec/devices";
import { usesSeed } from "../rules/seed";
import { configKeyOf } from "../codec/settings";
import { changeOf } from "../rules/steps";
import type { CheckedVm, Problem } from "./checked-vm";
import type { Facts } from "./facts";
import { grant, type Permissions } from "./privileges";

/** A start reads the hook script, and the snippets of `cicustom` if Proxmox makes the cloud-init drive. */
export function snippetProblems(facts: Facts, vm: CheckedVm, permissions: Permissions): Promise<Problem[]> {
  const { plan, spec, after, node, runsAnew } = vm;
  const hasDrive = after.parts.some(({ name }) => name === CLOUD_INIT) && !(spec && usesSeed(spec));
  const snippets = Object.entries(after.settings).filter(
    ([key]) =>
      (key === "hookscript" || (hasDrive && key.startsWith("cicustom."))) &&
      (runsAnew || changeOf(plan.steps, key)),
  );
  const isThere = async (file: string): Promise<boolean> => {
    const storage = await facts.catalog.storage(node, storageOf(file));
    if (!storage?.active || !holds(storage, "snippets")) return false;
    // A listing hides them from any other login.
    if (await permissions.lacks(grant(`/storage/${storage.storage}`, "Datastore.Allocate"))) return true;
    return (await facts.volumes(node, storage.storage, { content: "snippets" })).includes(file);
  };
  return Promise.all(
    snippets.map(async ([key, file]): Promise<Problem> => {
      if (await isThere(file)) return undefined;
      const prop = `proxmox.extra.${configKeyOf(key)}`;
      const fix = `Put it there, or state ${prop} as "".`;
      return { code: "cannot-start", prop, summary: `${node} has no snippet ${file}.`, fix };
    }),
  );
}

import type { FilePlan, FileStep } from "../../kinds/file/model";
import type { ImageSpec } from "../../spec/cluster";
import { type Diagnostic, error, isSlotwiseError } from "../../spec/diagnostic";
import { storageOf } from "../codec/volume";
import type { ProxmoxConnection } from "../connection";
import { checksumError } from "../images/errors";
import { openFile } from "../images/prepare";
import { HEAD_BYTES } from "../images/sniff";
import { hasDeferredUrl, urlOf } from "../images/url";
import type { Problem } from "../vm/check/checked-vm";
import { grant, Permissions } from "../vm/check/privileges";
import { storageProblem } from "../vm/check/storage";
import type { ProxmoxFileRules } from "./rules";
import { needsRepacking } from "./transfer";

/** What the cluster, this machine's files and its secrets show to be wrong with these plans. */
export async function checkFiles(
  connection: ProxmoxConnection,
  { content }: ProxmoxFileRules,
  plans: readonly FilePlan[],
  sources: ReadonlyMap<string, ImageSpec>,
): Promise<Diagnostic[]> {
  const { catalog, client, spec, options } = connection;
  const permissions = new Permissions(connection);
  const ofStep = async ({ type, volume, node }: FileStep): Promise<Problem> => {
    const storage = storageOf(volume);
    const isPut = type === "put-file";
    const unfit =
      isPut && storageProblem({ storage, content, prop: "storage" }, node, await catalog.storagesOn(node));
    if (unfit || client.isRootLogin) return unfit || undefined;
    return permissions.lacks(
      grant(`/storage/${storage}`, isPut ? "Datastore.AllocateTemplate" : "Datastore.Allocate"),
    );
  };
  const ofSource = async (source: ImageSpec): Promise<void> => {
    if (hasDeferredUrl(source, options.env) || urlOf(source, options.env)) return;
    const file = await openFile(source);
    try {
      if (file.sha256 !== source.sha256) throw checksumError(source, file.sha256);
      needsRepacking(content, source, await file.read(0, HEAD_BYTES));
    } finally {
      await file.close();
    }
  };
  const found = plans.map(async ({ key, steps }) => {
    const source = steps.some(({ type }) => type === "put-file") ? sources.get(key) : undefined;
    const ofItsSource = source && (await ofSource(source).then(() => [], diagnosticsIn));
    const problems = [...(await Promise.all(steps.map(ofStep))), ...(ofItsSource ?? [])];
    const distinct = new Map(problems.flatMap((each) => (each ? [[each.summary, each] as const] : [])));
    return [...distinct.values()].map((each) =>
      error({ ...each, path: source?.path ?? `${spec.path}/${key}` }),
    );
  });
  return (await Promise.all(found)).flat();
}

function diagnosticsIn(cause: unknown): readonly Diagnostic[] {
  if (isSlotwiseError(cause)) return cause.diagnostics;
  throw cause;
}

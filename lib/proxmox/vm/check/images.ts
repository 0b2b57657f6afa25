import { isSameSize } from "../../../kinds/guest/evidence";
import type { ImageSpec } from "../../../spec/cluster";
import { type Diagnostic, error, note } from "../../../spec/diagnostic";
import { formatSize, MiB } from "../../../spec/size";
import {
  declaredImage,
  type DiskSize,
  diskSizeIn,
  findImage,
  hasDeferredUrl,
  hasSecretUrl,
  shownSource,
  unfitness,
  urlOf,
} from "../../images";
import { Memo } from "../../../spec/memo";
import type { DriverContext } from "../context";
import { bootDiskStep } from "../rules/steps";
import { type CheckedVm, diagnosticsOf } from "./checked-vm";

/** Says which images the plan fetches, and refuses one that does not fit or whose secret URL cannot be read. */
export async function checkImages(context: DriverContext, vms: readonly CheckedVm[]): Promise<Diagnostic[]> {
  const listings = new Memo<ReadonlyMap<string, unknown>>();
  const missing = new Map<ImageSpec, Set<string>>();
  const stored = new Set<ImageSpec>();
  const sizes = new Memo<DiskSize | undefined>();
  const misfits: Diagnostic[] = [];
  for (const { plan, node, path } of vms) {
    const { source, sizeBytes } = bootDiskStep(plan.steps) ?? {};
    if (source?.kind !== "image") continue;
    const image = declaredImage(context.spec, source.image);
    const { file } = image;
    if (file !== undefined && !missing.has(image)) misfits.push(...(await unfitness(image, file)));
    if (file !== undefined && sizeBytes !== undefined)
      misfits.push(...misfit(path, file, await sizes.get(file, () => diskSizeIn(file)), sizeBytes));
    const storage = await context.catalog.imageStorage(node, image.storage);
    if (!storage?.active) continue;
    const place = storage.shared ? storage.storage : `${storage.storage} on ${node}`;
    const files = await listings.get(place, () =>
      context.catalog.content(node, storage.storage, { content: "import" }),
    );
    if (findImage(image, [...files.keys()]) !== undefined) stored.add(image);
    else missing.set(image, (missing.get(image) ?? new Set<string>()).add(place));
  }
  return [
    ...misfits,
    ...[...missing].flatMap(([image, places]) => {
      const { env } = context.options;
      const problems = hasDeferredUrl(image, env) ? [] : diagnosticsOf(() => urlOf(image, env));
      if (problems.length === 0) return fetchNote(image, places);
      return problems.map((each) => ({ ...each, path: image.path, prop: "url" }));
    }),
    ...[...stored].filter((image) => hasSecretUrl(image) && image.sha256 === undefined).map(reuseNote),
  ];
}

function misfit(path: string, file: string, disk: DiskSize | undefined, sizeBytes: number): Diagnostic[] {
  if (!disk || disk.bytes <= sizeBytes || isSameSize(disk.bytes, sizeBytes)) return [];
  const holds = `${disk.isExact ? "" : "at least "}${formatSize(Math.ceil(disk.bytes / MiB) * MiB)}`;
  const summary = `The image at ${file} holds a disk of ${holds}, which does not fit in ${formatSize(sizeBytes)}.`;
  const fix = "State that size or more, or leave `size` out.";
  return [error({ code: "disk-shrink", path, prop: "bootDisk.size", summary, fix })];
}

function fetchNote(image: ImageSpec, places: ReadonlySet<string>): Diagnostic {
  const where = [...places].toSorted().join(", ");
  // Only its checksum could tell, and a plan does not read a large file for that.
  const unless = image.file !== undefined && image.sha256 === undefined ? ", unless it is already there" : "";
  const summary = `The image is fetched from ${shownSource(image)} and kept in ${where}${unless}.`;
  return note({ code: "image-fetch", path: image.path, summary });
}

function reuseNote({ path }: ImageSpec): Diagnostic {
  const summary = "The copy that is already stored is used, whatever the Secret now holds.";
  const fix = "If the URL names another image, change the Secret's `version`, or state `sha256`.";
  return note({ code: "image-reused", path, summary, fix });
}

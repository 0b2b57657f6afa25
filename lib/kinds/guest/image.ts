import type { ImageSpec } from "../../spec/cluster";
import { isObject } from "../../spec/declaration";
import { textDigest } from "../../spec/digest";
import { imageIdentities } from "../../spec/image-identity";
import { shownUrl } from "../../spec/url";

/** An image as a plan shows and saves it. A driver finds the real URL in its spec, by `key`. */
export interface PlannedImage extends Omit<ImageSpec, "url"> {
  /** Without its query and fragment, or `(secret)`. */
  readonly url?: string;
  /** Tells images apart that `url` does not. A VM that is built from it has this as its `origin`. */
  readonly origin: string;
}

export function plannedImage(image: ImageSpec): PlannedImage {
  const { url } = image;
  const shown = typeof url === "string" ? shownUrl(url) : url && "(secret)";
  return { ...image, url: shown, origin: imageOrigin(image) };
}

/** A `recorded` origin stands for as long as it means this image. */
export function imageOrigin(image: ImageSpec, recorded?: string): string {
  const [current, ...earlier] = imageIdentities(image);
  return earlier.map(originFrom).find((origin) => origin === recorded) ?? originFrom(current);
}

const originFrom = (identity: string): string => `image ${textDigest(identity)}`;

/** The first release saved each image's whole spec in a plan's steps. This gives them the form of a fresh plan. */
export function withPlannedImages<Plan>(saved: Plan): Plan {
  const upgrade = (key: string, value: unknown): unknown =>
    key === "image" && isWholeSpec(value) ? plannedImage(value) : value;
  return JSON.parse(JSON.stringify(saved), upgrade) as Plan;
}

function isWholeSpec(value: unknown): value is ImageSpec {
  return isObject(value) && !("origin" in value) && typeof (value.url ?? value.file) === "string";
}

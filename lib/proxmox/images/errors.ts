import type { ImageSpec } from "../../spec/cluster";
import type { Code } from "../../spec/codes";
import { messageOf, SlotwiseError } from "../../spec/diagnostic";
import { scrub } from "../client";
import { shownSource } from "./name";
import { secretParts } from "./url";

/** `problem` continues "The image at …". */
export function imageError(image: ImageSpec, code: Code, problem: string, fix: string): SlotwiseError {
  return new SlotwiseError({
    code,
    path: image.path,
    summary: `The image at ${shownSource(image)} ${problem}.`,
    fix,
  });
}

export function checksumError(image: ImageSpec, actual: string): SlotwiseError {
  return imageError(
    image,
    "image-checksum",
    `has the checksum ${actual}, not the stated sha256 ${image.sha256}`,
    "Compare it with the publisher's. It is the checksum of the file as published, before any unpacking.",
  );
}

export function downloadError(image: ImageSpec, url: URL, cause: unknown): SlotwiseError {
  const problem = `cannot be downloaded: ${scrub(messageOf(cause), secretParts(image, url))}`;
  return imageError(
    image,
    "image-download",
    problem,
    "Check the URL, and that no signature in it has expired.",
  );
}

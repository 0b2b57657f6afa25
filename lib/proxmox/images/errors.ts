import type { ImageSpec } from "../../spec/cluster";
import type { Code } from "../../spec/codes";
import { messageOf, SlotwiseError } from "../../spec/diagnostic";
import { scrub } from "../client";
import { shownSource } from "./name";
import { secretParts } from "./url";

/** `problem` continues "The image at …". */
export function imageError(image: ImageSpec, code: Code, problem: string, fix: string): SlotwiseError {
  const summary = `The image at ${shownSource(image)} ${problem}.`;
  return new SlotwiseError({ code, path: image.path, summary, fix });
}

export function checksumError(image: ImageSpec, actual: string): SlotwiseError {
  const problem = `has the checksum ${actual}, not the stated sha256 ${image.sha256}`;
  const fix =
    "Compare it with the publisher's. It is the checksum of the file as published, before any unpacking.";
  return imageError(image, "image-checksum", problem, fix);
}

export function downloadError(image: ImageSpec, url: URL, cause: unknown): SlotwiseError {
  const problem = `cannot be downloaded: ${scrub(messageOf(cause), secretParts(image, url))}`;
  const fix = "Check the URL, and that no signature in it has expired.";
  return imageError(image, "image-download", problem, fix);
}

export function archiveError(image: ImageSpec, compression: string, reason: string): SlotwiseError {
  const fix =
    "It is damaged, cut off, or has other data after its end. If not, unpack it yourself and give the result as file.";
  return imageError(
    image,
    "image-archive",
    `cannot be unpacked as ${compression}: ${reason.replace(/\.+$/, "")}`,
    fix,
  );
}

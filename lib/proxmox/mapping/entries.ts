import type { Values } from "../../kinds/guest/record";
import { parseProperties } from "../codec/property-string";

/* A mapping's `map` has one entry for each device, and as a field one line for each entry. */

export type Bus = "pci" | "usb";

export const linesOf = (map: string | undefined): string[] => map?.split("\n").filter(Boolean) ?? [];

export const entriesOf = (map: string | undefined): Values[] =>
  linesOf(map).map((line) => parseProperties(line));

/** A stack states less than an entry holds: the rest is read from the node when the entry is written. */
export function meets(line: string, stated: Values): boolean {
  const entry = parseProperties(line);
  const isSame = (key: string): boolean => entry[key]?.toLowerCase() === stated[key]?.toLowerCase();
  // A USB device without a path is another thing than one with: it is found on any port.
  return ["path", ...Object.keys(stated)].every(isSame);
}

import type { Referent } from "../../engine/gate/erasure";

/** The volume by which a guest names the file. */
export function fileOf(referent: Referent | undefined): string {
  return referent?.id ?? "";
}

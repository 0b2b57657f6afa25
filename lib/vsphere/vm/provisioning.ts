import type { DiskSpec } from "../../kinds/guest/spec";
import type { Entity } from "./read/site";

export const MULTI_WRITER = "sharingMultiWriter";

/** Only vSAN lets several VMs write to a disk that is not eager-zeroed. */
export const needsEagerZeroing = (sharing: unknown, datastore: Entity | undefined): boolean =>
  sharing === MULTI_WRITER && datastore?.["summary.type"]?.toLowerCase() !== "vsan";

/** How a blank disk is made. */
export function provisioningOf(
  disk: DiskSpec | undefined,
  datastore: Entity | undefined,
): { readonly thin: boolean; readonly isEagerZeroed: boolean } {
  const isEagerZeroed =
    disk?.options.eagerZeroed ?? (disk?.thin !== true && needsEagerZeroing(disk?.extra.sharing, datastore));
  return { thin: disk?.thin ?? !isEagerZeroed, isEagerZeroed };
}

/** Unset where a clone's disk is to be like its template's. */
export function bootProvisioningOf(
  disk: DiskSpec | undefined,
): ReturnType<typeof provisioningOf> | undefined {
  return disk?.thin !== undefined || disk?.options.eagerZeroed ? provisioningOf(disk, undefined) : undefined;
}

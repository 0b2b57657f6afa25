/* Far above real use. They turn a mistaken number into a quick refusal instead of a hang. */

export const MAX_VMS_IN_STACK = 20_000;
/** The `count` of a disk group, omitted members included. */
export const MAX_DISK_COUNT = 1_000;

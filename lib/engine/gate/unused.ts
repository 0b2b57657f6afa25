import type { Finding } from "../../spec/diagnostic";
import type { Located } from "../../kinds/guest/observed";
import type { Allowance } from "../plan";
import type { Usage, Use } from "../../kinds/guest/gate/question";

export interface Eraser {
  /** The VM whose volume or file it is. What that VM's own config says is a matter of identity. */
  readonly id: string;
  /** It is destroyed, and its snapshots with it. */
  readonly isDestroyed: boolean;
  /** It moves to another node, and its snapshots with it. */
  readonly isMigrated?: boolean;
  readonly allow: readonly Allowance[];
}

/** No other guest, snapshot or linked clone refers to it. */
export function usesOf({ volume, node }: Located, eraser: Eraser, usage: Usage): Finding[] {
  const { id, isDestroyed, isMigrated, allow } = eraser;
  const uses = usage.uses.get(volume);
  if (!uses)
    return [{ code: "vm-changed", summary: `Nobody has looked for users of ${volume}.`, fix: "Plan again." }];

  const counts = ({ guestId, snapshot }: Use): boolean =>
    guestId === id
      ? snapshot !== undefined && !isDestroyed && !isMigrated
      : !(isDestroyed && usage.doomed?.has(guestId));
  const unreadable = allow.includes("unreadable")
    ? []
    : usage.unreadable.filter(({ reaches }) =>
        reaches.some((each) => each.volume === volume && each.node === node),
      );
  return [
    ...uses.filter(counts).map((use) => inUse(volume, use)),
    ...unreadable.slice(0, 1).map(({ id: first, reason }) => ({
      code: "guest-unreadable",
      summary: `${volume} may be in use: guest ${first}${unreadable.length > 1 ? ` and ${unreadable.length - 1} more` : ""} can reach its storage, and could not be read (${reason}).`,
      fix: "Run again once it can be. If you know that it does not use it, add --allow unreadable.",
    })),
  ];
}

function inUse(volume: string, { guest, snapshot, isClone }: Use): Finding {
  const code = "disk-in-use";
  if (snapshot !== undefined) {
    const which = snapshot === "" ? "a snapshot" : `the snapshot "${snapshot}"`;
    return {
      code,
      summary: `${volume} is in use by ${which} of ${guest}.`,
      fix: "Delete that snapshot first.",
    };
  }
  return isClone
    ? {
        code,
        summary: `${volume} is in use by ${guest}, a linked clone.`,
        fix: "Destroy that clone first, or move its disks so that they are copies.",
      }
    : {
        code,
        summary: `${volume} is in use by ${guest}.`,
        fix: "Take it off that guest first, without erasing it.",
      };
}

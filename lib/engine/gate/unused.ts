import type { KindName } from "../../spec/codes";
import type { Finding } from "../../spec/diagnostic";
import type { Located } from "../observed";
import type { Allowance } from "../plan";

/** One guest's reference to a volume or file. */
export interface Use {
  readonly guestId: string;
  /** As a message names it. */
  readonly guest: string;
  /** Set if it is a snapshot of that guest that holds it: its name, or empty if the platform does not say which. */
  readonly snapshot?: string;
  /** The guest is a linked clone that rests on it. */
  readonly isClone?: boolean;
  /** How to end it, where what is used is no volume or file. */
  readonly fix?: string;
}

/** Who refers to what, of all that the login can see. */
export interface Usage {
  /** By volume, for each that was looked for. */
  readonly uses: ReadonlyMap<string, readonly Use[]>;
  readonly unreadable: readonly {
    readonly id: string;
    readonly reason: string;
    /** As a message names it, where what is used is no volume or file. */
    readonly label?: string;
    /** Those of the volumes and files that are on storage which it can reach. */
    readonly reaches: readonly Located[];
  }[];
  /** The ids of guests that this run destroys first. */
  readonly doomed?: ReadonlySet<string>;
}

export interface Eraser {
  /** The guest whose volume or file it is. What its own config says is a matter of identity. */
  readonly id: string;
  /** It is destroyed, and its snapshots with it. */
  readonly isDestroyed: boolean;
  /** It moves to another node, and its snapshots with it. */
  readonly isMigrated?: boolean;
}

/** No other guest, snapshot or linked clone refers to it. */
export function usesOf(
  { volume, node }: Located,
  eraser: Eraser,
  { kind, allow }: { readonly kind: KindName; readonly allow: readonly Allowance[] },
  usage: Usage,
): Finding[] {
  const { id, isDestroyed, isMigrated } = eraser;
  const uses = usage.uses.get(volume);
  if (!uses)
    return [
      { code: `${kind}-changed`, summary: `Nobody has looked for users of ${volume}.`, fix: "Plan again." },
    ];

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
    ...unreadable.slice(0, 1).map(({ id: first, label, reason }): Finding => ({
      code: "guest-unreadable",
      summary: `${volume} may be in use: ${label ?? `guest ${first}`}${unreadable.length > 1 ? ` and ${unreadable.length - 1} more` : ""} ${label ? "" : "can reach its storage, and "}could not be read (${reason}).`,
      fix: "Run again once it can be. If you know that it does not use it, add --allow unreadable.",
    })),
  ];
}

function inUse(volume: string, { guest, snapshot, isClone, fix: advice }: Use): Finding {
  if (advice !== undefined)
    return { code: "in-use", summary: `${volume} is in use by ${guest}.`, fix: advice };
  const by = (user: string, fix: string): Finding => {
    return { code: "disk-in-use", summary: `${volume} is in use by ${user}.`, fix };
  };
  const which = snapshot === "" ? "a snapshot" : `the snapshot "${snapshot}"`;
  if (snapshot !== undefined) return by(`${which} of ${guest}`, "Delete that snapshot first.");
  return isClone
    ? by(`${guest}, a linked clone`, "Destroy that clone first, or move its disks so that they are copies.")
    : by(guest, "Take it off that guest first, without erasing it.");
}

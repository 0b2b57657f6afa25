import type { Sort } from "../../kinds/guest/words";

/* What Proxmox calls each of its two sorts of guest. */

export const apiTypeOf = ({ isContainer }: Sort): string => (isContainer ? "lxc" : "qemu");

/** The content type of its volumes. */
export const contentOf = ({ isContainer }: Sort): "rootdir" | "images" =>
  isContainer ? "rootdir" : "images";

/** Its command on a node. */
export const toolOf = ({ isContainer }: Sort): string => (isContainer ? "pct" : "qm");

/** Its id in HA. */
export const sidOf = ({ id, isContainer }: Sort & { readonly id?: string }): string =>
  `${isContainer ? "ct" : "vm"}:${id}`;

export const idOfSid = (sid: string): string => sid.replace(/^\w+:/, "");

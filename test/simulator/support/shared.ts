import { existsSync } from "node:fs";
import { join } from "node:path";

/** Reference material that is kept beside the repository, not in it. */
export const sharedPath = (name: string) => join(__dirname, "../../../../shared/proxmox", name);

export const hasShared = existsSync(sharedPath("."));

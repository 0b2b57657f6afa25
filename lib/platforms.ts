import type { Kind } from "./engine/kind";
import { kindIn, type Platform } from "./engine/platform";
import { proxmox } from "./proxmox/platform";
import type { KindName } from "./spec/codes";
import { SlotwiseError } from "./spec/diagnostic";
import { listChoices } from "./spec/wording";
import { vsphere } from "./vsphere/platform";

/** A platform is a folder, its constructs, and its name in this list. */
const ALL: readonly Platform[] = [proxmox, vsphere];

export const PLATFORMS: readonly Platform[] = ALL.map((platform) => ({
  ...platform,
  others: ALL.filter((other) => other !== platform),
}));

export function platformOf(name: string): Platform {
  const platform = PLATFORMS.find((each) => each.name === name);
  if (platform) return platform;
  const fix = `Use ${listChoices(PLATFORMS.map((each) => each.name))}.`;
  throw new SlotwiseError({ code: "usage", summary: `There is no platform "${name}".`, fix });
}

export const kindsOf =
  (platform: string) =>
  (kind: KindName): Kind =>
    kindIn(platformOf(platform).kinds, kind).kind;

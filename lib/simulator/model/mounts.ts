import type { Config } from "./state";

/** A container's mount points and unused volumes, each with the volume id or host path that backs it. */
export function mountsOf(config: Config): [string, string][] {
  return Object.entries(config)
    .filter(([key]) => /^(rootfs|mp\d+|unused\d+)$/.test(key))
    .map(([key, value]) => {
      const volume = value.split(",").find((part) => !part.includes("=") || part.startsWith("volume="));
      return [key, volume?.replace(/^volume=/, "") ?? ""];
    });
}

export const KIB = 1024;
export const MIB = 1024 * KIB;
export const GIB = 1024 * MIB;
export const TIB = 1024 * GIB;

const UNITS = new Map([
  ["T", TIB],
  ["G", GIB],
  ["M", MIB],
  ["K", KIB],
]);

/** Bytes, from Proxmox's spelling: `32G`, `1.5T`, or a bare count of bytes. */
export function parseSize(size: string | undefined): number | undefined {
  const match = /^(\d+(?:\.\d+)?)([KMGT]?)$/.exec(size ?? "");
  return match ? Math.floor(Number(match[1]) * (UNITS.get(match[2] ?? "") ?? 1)) : undefined;
}

/** In the largest unit that divides exactly. */
export function formatSize(bytes: number): string {
  for (const [unit, factor] of UNITS) {
    if (bytes % factor === 0) return `${bytes / factor}${unit}`;
  }
  return String(bytes);
}

export const roundUp = (amount: number, step: number): number => Math.ceil(amount / step) * step;

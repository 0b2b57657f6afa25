export const KiB = 1024;
export const MiB = 1024 * KiB;
export const GiB = 1024 * MiB;
export const TiB = 1024 * GiB;

const UNITS: Readonly<Record<string, number>> = { T: TiB, G: GiB, M: MiB, K: KiB };

const LARGEST_FIRST = Object.entries(UNITS);

/** Bytes in `"10G"`, `"10GB"`, `"10 GiB"` or `"1.5t"`; undefined without a unit, or if bytes would be rounded. */
export function parseSize(text: string): number | undefined {
  const [, amount, unit] = /^\s*(\d+(?:\.\d+)?)\s*([KMGT])(?:i?B)?\s*$/i.exec(text) ?? [];
  const bytes = Number(amount) * (UNITS[unit?.toUpperCase() ?? ""] ?? Number.NaN);
  return Number.isSafeInteger(bytes) ? bytes : undefined;
}

/** Exact, in the largest unit that divides it: 1.5G reads `1536M`. */
export function formatSize(bytes: number): string {
  const unit = LARGEST_FIRST.find(([, size]) => bytes > 0 && bytes % size === 0);
  return unit ? `${bytes / unit[1]}${unit[0]}` : `${bytes}B`;
}

/** Rounded to one decimal, for free space and progress. */
export function approximateSize(bytes: number): string {
  const [unit, size] = LARGEST_FIRST.find(([, each]) => bytes >= each) ?? ["B", 1];
  return `${Number((bytes / size).toFixed(1))}${unit}`;
}

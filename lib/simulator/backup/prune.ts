import type { Config, Volume } from "../model/state";

const DAY_SECONDS = 24 * 60 * 60;

const datePrefix =
  (length: number) =>
  (ctime: number): string =>
    new Date(ctime * 1000).toISOString().slice(0, length);

/** In the order in which they apply. Each names the period that a time lies in. 1970 began on a Thursday. */
const PERIODS: Readonly<Record<string, (ctime: number) => string>> = {
  "keep-last": String,
  "keep-hourly": datePrefix(13),
  "keep-daily": datePrefix(10),
  "keep-weekly": (ctime) => String(Math.floor((ctime / DAY_SECONDS + 3) / 7)),
  "keep-monthly": datePrefix(7),
  "keep-yearly": datePrefix(4),
};

/** Those that a retention does not keep. A protected backup stays, and does not count. */
export function surplusOf(backups: readonly Volume[], retention: Config): Volume[] {
  const rules = Object.entries(PERIODS).filter(([name]) => Number(retention[name]) > 0);
  if (rules.length === 0 || retention["keep-all"] === "1") return [];
  const newestFirst = backups
    .filter(({ backup }) => !backup?.isProtected)
    .toSorted((a, b) => b.ctime - a.ctime);
  const kept = new Set<Volume>();
  for (const [name, periodOf] of rules) {
    const covered = new Set([...kept].map(({ ctime }) => periodOf(ctime)));
    const limit = covered.size + Number(retention[name]);
    const oldest = Math.min(...[...kept].map(({ ctime }) => ctime));
    for (const volume of newestFirst.filter(({ ctime }) => ctime < oldest)) {
      if (covered.has(periodOf(volume.ctime)) || covered.size >= limit) continue;
      covered.add(periodOf(volume.ctime));
      kept.add(volume);
    }
  }
  return newestFirst.filter((volume) => !kept.has(volume));
}

import { notA, type Reader } from "./schema";

const SECONDS: Readonly<Record<string, number>> = { ms: 0.001, s: 1, m: 60, min: 60, h: 3600 };
const LONGEST_WAIT_SECONDS = 24 * 3600;

export const duration: Reader<number> = (value) => {
  const isWellFormed = typeof value === "string" && /^(?:\d+(?:\.\d+)? ?[a-z]+ ?)+$/.test(value);
  const seconds = (isWellFormed ? [...value.matchAll(/([\d.]+) ?([a-z]+)/g)] : []).reduce(
    (sum, [, amount, unit = ""]) => sum + Number(amount) * (SECONDS[unit] ?? Number.NaN),
    0,
  );
  if (seconds > 0 && seconds <= LONGEST_WAIT_SECONDS) return seconds;
  return notA("a duration of up to 24 hours", value, 'Write it with a unit, such as "90s" or "5m".');
};

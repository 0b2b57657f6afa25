import { fail } from "../errors";
import { words } from "../schema/field";

/** The values that each part may have, ascending. Weekdays count from Monday as 0. */
export type CalendarEvent = Readonly<
  Record<"weekdays" | "years" | "months" | "days" | "hours" | "minutes" | "seconds", readonly number[]>
>;

const SHORTHANDS = new Map([
  ["minutely", "*:*"],
  ["hourly", "*:0"],
  ["daily", "0:0"],
  ["weekly", "mon"],
  ["monthly", "*-1"],
  ["quarterly", "1,4,7,10-1"],
  ["semiannually", "1,7-1"],
  ["semi-annually", "1,7-1"],
  ["yearly", "1-1"],
  ["annually", "1-1"],
]);

const WEEKDAYS = words("monday tuesday wednesday thursday friday saturday sunday");
const YEAR_LIMIT = 2200;
const DAY_SECONDS = 86_400;

const ITEM = String.raw`\d+(?:\.\.\d+)?(?:/\d+)?`;
// The look-ahead keeps a number from being split between two parts.
const PART = String.raw`(?:\*(?:/\d+)?|${ITEM}(?:,${ITEM})*)(?!\d)`;
const EVENT = new RegExp(
  String.raw`^(?:(?<weekdays>[a-z][a-z.,]*)[ \t]*)?` +
    String.raw`(?:(?:(?<years>${PART})-)?(?<months>${PART})-(?<days>${PART})[ \t]*)?` +
    `(?:(?:(?<hours>${PART}):)?(?<minutes>${PART})(?::(?<seconds>${PART}))?)?$`,
  "i",
);

const refuse = (): never => fail("unable to parse calendar event");

function steps(from: number, to: number, step: number): number[] {
  const count = step === 0 ? 1 : Math.floor((to - from) / step) + 1;
  return Array.from({ length: count }, (_, index) => from + index * step);
}

/** `*`, or a list of `n`, `n..m`, either with `/step`. Every number must be below `limit`. */
function valuesOf(part: string, first: number, limit: number): number[] {
  if (part === "*/0" || part.match(/\d+/g)?.some((digits) => Number(digits) >= limit)) refuse();
  const values = part.split(",").flatMap((item) => {
    const [range = "", step] = item.split("/");
    const [from = first, to] = range === "*" ? [] : range.split("..").map(Number);
    if (to !== undefined && to < from) refuse();
    const isOpen = range === "*" || step !== undefined;
    return steps(from, to ?? (isOpen ? limit - 1 : from), Number(step ?? 1));
  });
  return values.toSorted((a, b) => a - b);
}

function weekdayOf(name: string): number {
  const index = WEEKDAYS.findIndex((day) => day === name || day.slice(0, 3) === name);
  return index < 0 ? refuse() : index;
}

/** A range may run over the end of the week, as `sat..mon` does. */
function weekdaysOf(list: string): number[] {
  return list
    .toLowerCase()
    .split(",")
    .flatMap((range) => {
      const [from = 0, to = from, ...more] = range.split("..").map(weekdayOf);
      return more.length > 0 ? refuse() : steps(from, to < from ? to + 7 : to, 1).map((day) => day % 7);
    });
}

/** `[weekdays] [[years-]months-days] [[hours:]minutes[:seconds]] [UTC]`, or a word such as `daily`. */
export function parseCalendarEvent(text: string): CalendarEvent {
  const bare = text.replace(/ *UTC$/, "");
  const parts = (bare === "" ? undefined : EVENT.exec(SHORTHANDS.get(bare) ?? bare)?.groups) ?? refuse();
  return {
    weekdays: weekdaysOf(parts.weekdays ?? "mon..sun"),
    years: valuesOf(parts.years ?? "*", 0, YEAR_LIMIT),
    months: valuesOf(parts.months ?? "*", 1, 13),
    days: valuesOf(parts.days ?? "*", 1, 32),
    // Minutes alone mean every hour, and no time at all means midnight.
    hours: valuesOf(parts.hours ?? (parts.minutes ? "*" : "0"), 0, 24),
    minutes: valuesOf(parts.minutes ?? "0", 0, 60),
    seconds: valuesOf(parts.seconds ?? "0", 0, 60),
  };
}

function firstTimeAfter({ hours, minutes, seconds }: CalendarEvent, secondOfDay: number): number | undefined {
  for (const minute of hours.flatMap((hour) => minutes.map((past) => hour * 60 + past))) {
    const second = seconds.find((candidate) => minute * 60 + candidate > secondOfDay);
    if (second !== undefined) return minute * 60 + second;
  }
  return undefined;
}

/** In seconds since 1970. The simulated nodes keep UTC. */
export function nextEventAfter(event: CalendarEvent, after: number): number | undefined {
  const lastYear = event.years.at(-1) ?? 0;
  for (let midnight = Math.floor(after / DAY_SECONDS) * DAY_SECONDS; ; midnight += DAY_SECONDS) {
    const date = new Date(midnight * 1000);
    const year = date.getUTCFullYear();
    if (!(year >= 0 && year <= lastYear)) return undefined;
    const isOn =
      event.months.includes(date.getUTCMonth() + 1) &&
      event.days.includes(date.getUTCDate()) &&
      event.weekdays.includes((date.getUTCDay() + 6) % 7) &&
      event.years.includes(year);
    const time = isOn ? firstTimeAfter(event, after - midnight) : undefined;
    if (time !== undefined) return midnight + time;
  }
}

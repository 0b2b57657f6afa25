import { stripVTControlCharacters } from "node:util";
import { expect, onTestFinished, test, vi } from "vitest";
import { liveProgress } from "../../lib/cli/progress/live";

const signalListeners = (): number[] => ["SIGINT", "SIGTERM"].map((name) => process.listenerCount(name));

test.each([
  [80, 24],
  [24, 8],
  [10, 2],
])("live progress fits %i columns and %i rows, and leaves the signals alone", (columns, rows) => {
  const written: string[] = [];
  const terminal = { isTTY: true, columns, rows, write: (text: string) => written.push(text) };
  vi.spyOn(process, "stderr", "get").mockReturnValue(terminal as unknown as typeof process.stderr);
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers().restoreAllMocks());
  const before = signalListeners();

  const progress = liveProgress(50);
  for (let index = 0; index < 50; index++) progress.onEvent({ type: "started", key: `a-long-name-${index}` });
  vi.advanceTimersByTime(100);
  const lines = stripVTControlCharacters(written.join("")).split("\n");
  expect(lines[0]).toMatch(/^░/);
  expect(lines.length).toBeLessThanOrEqual(rows);
  expect(lines.filter((line) => line.length >= columns)).toEqual([]);
  expect(signalListeners()).toEqual(before);

  progress.close();
  expect(vi.getTimerCount()).toBe(0);
});

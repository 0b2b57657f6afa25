// `npm run bench`. docs/performance.md explains the rows. It exits with 1 if a target is missed.
import { availableParallelism, cpus, loadavg } from "node:os";
import { Command, InvalidArgumentError, Option } from "commander";
import type { Measurement } from "./measure";
import { type Row, ROWS } from "./rows";

interface Flags {
  readonly row: readonly string[];
  readonly latency: readonly string[];
  readonly rounds?: number;
}

const HEADINGS = [
  "Row",
  "Latency",
  "Time",
  "Baseline",
  "Ratio",
  "Peak memory",
  "Requests",
  "Traffic",
  "Target",
  "Met",
];

function parseRounds(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number from 1 up.");
}

function readFlags(): Flags {
  const choice = (flags: string, description: string, all: string[]): Option =>
    new Option(flags, description).choices(all).default(all, "all");
  const names = ROWS.map((row) => row.name);
  return new Command("npm run bench --")
    .addOption(choice("--row <names...>", "run only these rows", names))
    .addOption(choice("--latency <ms...>", "the simulator's delay for each reply", ["0", "20"]))
    .option("--rounds <count>", "measured runs of each command (default: by row)", parseRounds)
    .parse()
    .opts<Flags>();
}

const printCells = (cells: readonly string[]): void => console.log(`| ${cells.join(" | ")} |`);

function report(row: Row, latencyMs: number, [ours, baseline]: readonly [Measurement, Measurement]): void {
  const ratio = ours.seconds / baseline.seconds;
  const megabytes = ours.peakBytes / 1e6;
  const { requests = 0, bytes = 0 } = ours;
  const bytesRatio = bytes / (baseline.bytes ?? 0);
  const target = (value: number, most: number | undefined, unit: string): [string, boolean][] =>
    most === undefined ? [] : [[`${most}${unit}`, value <= most]];
  const targets = [
    ...target(ratio, (row.ratioAtMs ?? latencyMs) === latencyMs ? row.maxRatio : undefined, ""),
    ...target(megabytes, row.maxMegabytes, " MB"),
    ...target(requests, row.maxRequests, " requests"),
    ...target(bytesRatio, row.maxBytesRatio, " times the traffic"),
  ];
  const isMet = targets.every(([, isWithin]) => isWithin);
  if (!isMet) process.exitCode = 1;
  printCells([
    row.name,
    row.usesCluster ? `${latencyMs} ms` : "",
    `${ours.seconds.toPrecision(3)} s`,
    `${baseline.seconds.toPrecision(3)} s (${row.baseline})`,
    ratio.toFixed(2),
    megabytes > 0 ? `${megabytes.toFixed(0)} MB` : "",
    requests > 0 ? String(requests) : "",
    bytes > 0
      ? `${(bytes / 1e6).toFixed(2)} MB${baseline.bytes ? ` (${bytesRatio.toFixed(2)} times)` : ""}`
      : "",
    targets.map(([text]) => text).join(", "),
    isMet ? "yes" : "no",
  ]);
}

async function main(flags: Flags): Promise<void> {
  console.log(`Node ${process.versions.node}, ${availableParallelism()} cores of ${cpus()[0]?.model}\n`);
  printCells(HEADINGS);
  printCells(HEADINGS.map(() => "---"));
  for (const row of ROWS.filter(({ name }) => flags.row.includes(name))) {
    for (const latencyMs of row.usesCluster ? flags.latency.map(Number) : [0]) {
      report(row, latencyMs, await row.run(flags.rounds ?? row.rounds, latencyMs));
    }
  }
  console.log(`\nLoad average over the last 5 minutes: ${loadavg()[1]?.toFixed(1)}`);
}

void main(readFlags());

import { CommanderError } from "commander";
import { error } from "../spec/diagnostic";
import { diagnosticsOf } from "./errors";
import { createProgram } from "./program";
import { Report } from "./report";
import { setShortRunFlags } from "./v8-flags";

export async function main(argv: readonly string[]): Promise<void> {
  // Read before parsing, so that a mistake in the other flags is reported as JSON too.
  const report = new Report(argv.includes("--json"));
  try {
    await createProgram(report)
      .hook("preAction", (_program, command) => {
        if (command.name() !== "sim") setShortRunFlags();
      })
      .parseAsync(argv);
  } catch (problem) {
    explain(problem, report);
  }
  process.exit(await report.finish());
}

function explain(problem: unknown, report: Report): void {
  if (!(problem instanceof CommanderError)) {
    report.fail(diagnosticsOf(problem));
  } else if (problem.code === "commander.help") {
    report.exitCode = problem.exitCode === 0 ? 0 : 1;
  } else if (problem.exitCode !== 0) {
    const summary = problem.message.replace(/^error: /, "");
    report.fail([error({ code: "usage", summary, fix: "Add --help to see what the command takes." })]);
  }
}

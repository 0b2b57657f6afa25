import { CommanderError } from "commander";
import { error } from "../spec/diagnostic";
import { diagnosticsOf } from "./errors";
import { createProgram } from "./program";
import { Report } from "./report";
import { setShortRunFlags } from "./v8-flags";

export async function main(argv: readonly string[]): Promise<void> {
  // Read before parsing, so that a mistake in the other flags is reported as JSON too.
  const report = new Report(argv.includes("--json"));
  // Node would call it a success if the work stalled with nothing left to wait for.
  const stalled = (code: number): void => {
    if (code !== 0) return;
    process.stderr.write(
      "Error: slotwise stopped with its work unfinished. That is a bug: please report it.\n",
    );
    process.exitCode = 1;
  };
  try {
    await createProgram(report)
      .hook("preAction", (_program, command) => {
        if (command.name() !== "sim") setShortRunFlags();
        // Under `synth`, the program may end the process itself.
        if (command.name() !== "synth") process.once("exit", stalled);
      })
      .parseAsync(argv);
  } catch (problem) {
    explain(problem, report);
  }
  process.off("exit", stalled);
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

import { type Diagnostic, error } from "../spec/diagnostic";

const flush = (stream: NodeJS.WriteStream): Promise<unknown> =>
  new Promise((resolve) => stream.write("", resolve));

/** Output that cannot be written must not cut an apply short, so a failure is only noted for the end. */
export class OutputStreams {
  private failure?: Error;

  constructor() {
    process.stderr.on("error", () => {});
    process.stdout.on("error", (problem: NodeJS.ErrnoException) => {
      // A reader that leaves early, such as `head`, has had all that it wants.
      if (problem.code !== "EPIPE") this.failure ??= problem;
    });
  }

  /** Waits until all output has been taken, and says if a result was lost. */
  async flush(): Promise<Diagnostic | undefined> {
    await Promise.all([process.stdout, process.stderr].map(flush));
    // A stream reports its error a moment after the write has ended.
    await new Promise(setImmediate);
    if (!this.failure) return undefined;
    const summary = `The result cannot be written to standard output: ${this.failure.message}.`;
    const fix = "Make room there, or send it elsewhere. Whatever the command has changed stays so.";
    return error({ code: "write-failed", summary, fix });
  }
}

import { type Diagnostic, isError } from "../spec/diagnostic";
import { OutputStreams } from "./output-streams";
import { diagnosticLines } from "./render/diagnostics";
import { type Line, print, type Tone } from "./render/text";

/** Of the `--json` document. It goes up when a field is removed or changes its meaning. */
const JSON_VERSION = 1;

type Shapes = typeof import("./json");

/** Everything that a command says. Results go to stdout, as text or as one JSON document; the rest to stderr. */
export class Report {
  exitCode: 0 | 1 | 2 = 0;
  private readonly parts: ((shapes: Shapes) => object)[] = [];
  private readonly diagnostics: Diagnostic[] = [];
  private formatFailure?: (errors: readonly Diagnostic[]) => string;
  private readonly streams = new OutputStreams();

  constructor(private isJson: boolean) {}

  /** A result for people. */
  show(lines: readonly Line[]): void {
    if (!this.isJson) printTo(process.stdout, lines);
  }

  /** A result that is a file's text, such as a stack. It is written as it is. */
  write(text: string): void {
    if (!this.isJson) process.stdout.write(text);
  }

  /** Before a question about a result: repeats it on stderr, unless `show` put it on the terminal. */
  ensureSeen(lines: readonly Line[]): void {
    if (this.isJson || !process.stdout.isTTY) printTo(process.stderr, lines);
  }

  /** A result for scripts. */
  add(fields: (shapes: Shapes) => object): void {
    this.parts.push(fields);
  }

  /** For a command whose result is always JSON. */
  useJson(): void {
    this.isJson = true;
  }

  /** For a result that is posted somewhere, and must not look like success there when the command has failed. */
  writeFailuresAs(format: (errors: readonly Diagnostic[]) => string): void {
    this.formatFailure = format;
  }

  /** Progress and advice. */
  tell(text: string, tone?: Tone): void {
    printTo(process.stderr, [{ text, tone }]);
  }

  warn(diagnostics: readonly Diagnostic[]): void {
    for (const diagnostic of diagnostics) this.diagnostics.push(diagnostic);
    printTo(process.stderr, diagnosticLines(diagnostics));
  }

  fail(diagnostics: readonly Diagnostic[]): void {
    this.exitCode = 1;
    this.warn(diagnostics);
  }

  /** Resolves to the exit code, once a pipe has taken all the output. */
  async finish(): Promise<number> {
    if (this.isJson) {
      const shapes = await import("./json");
      const document = { version: JSON_VERSION, ok: this.exitCode !== 1 };
      for (const part of this.parts) Object.assign(document, part(shapes));
      process.stdout.write(toJson({ ...document, diagnostics: shapes.diagnosticsJson(this.diagnostics) }));
    }
    if (this.exitCode === 1 && this.formatFailure)
      this.write(this.formatFailure(this.diagnostics.filter(isError)));
    const loss = await this.streams.flush();
    if (!loss) return this.exitCode;
    this.fail([loss]);
    await this.streams.flush();
    return this.exitCode;
  }

  /** Waits for what has been written, and says whether it got out. */
  async isHeard(): Promise<boolean> {
    return (await this.streams.flush()) === undefined;
  }
}

export const toJson = (value: unknown): string => `${JSON.stringify(value, undefined, 2)}\n`;

/** `hasColors` honours NO_COLOR and TERM. */
function printTo(stream: NodeJS.WriteStream, lines: readonly Line[]): void {
  stream.write(print(lines, { color: stream.isTTY && stream.hasColors() }));
}

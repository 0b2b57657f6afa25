/** A program of the user's, such as a hook. */
export interface ProgramRun {
  /** The program and its arguments. No shell reads them. */
  readonly command: readonly string[];
  /** Added to our own environment. */
  readonly env: Readonly<Record<string, string>>;
  readonly timeoutSeconds: number;
  readonly signal?: AbortSignal;
  /** Gets each line of both its streams. */
  readonly print: (line: string) => void;
}

export type ProgramEnd =
  | { readonly how: "succeeded" | "timed-out" | "interrupted" }
  /** `unstarted`: trying again cannot help. */
  | { readonly how: "failed" | "unstarted"; readonly why: string };

export interface RunProgram {
  (run: ProgramRun): Promise<ProgramEnd>;
  /** Whether there is such a program to run. */
  readonly finds?: (program: string) => boolean;
}

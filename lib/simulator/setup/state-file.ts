import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { z } from "zod";
import type { Code } from "../../spec/codes";
import { messageOf, SlotwiseError } from "../../spec/diagnostic";
import { type State, stateSchema } from "../model/state";

const FORMAT = "slotwise-simulator";
const VERSION = 2;
const SAVE_DELAY_MS = 250;

const header = z.object({ format: z.literal(FORMAT), version: z.number().int().positive() });

/** The simulated world on disk. */
export class StateFile {
  private timer?: NodeJS.Timeout;

  constructor(private readonly path: string) {}

  /** What `open` makes of the saved state, or nothing if there is no file yet. */
  read<Result>(open: (state: State) => Result): Result | undefined {
    if (!existsSync(this.path)) return undefined;
    const json = this.orDamaged((): unknown => JSON.parse(readFileSync(this.path, "utf8").trim()));
    const { version } =
      header.safeParse(json).data ??
      this.refuse(
        "simulator-state-foreign",
        "This is not a state file of the simulator.",
        "Give another path.",
      );
    if (version > VERSION) {
      this.refuse(
        "simulator-state-newer",
        `This state file has version ${version}, and this slotwise reads version ${VERSION}.`,
        "Upgrade slotwise, or delete the file to start afresh.",
      );
    }
    return this.orDamaged(() => open(stateSchema.parse(json)));
  }

  save(state: State): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    try {
      mkdirSync(dirname(this.path), { recursive: true });
      // It holds the simulator's token, and any password that a VM was created with.
      writeFileAtomic.sync(this.path, `${JSON.stringify({ format: FORMAT, version: VERSION, ...state })}\n`, {
        mode: 0o600,
      });
    } catch (cause) {
      this.refuse(
        "simulator-state-unwritable",
        `The simulator's state cannot be written (${messageOf(cause)}).`,
        "Give a path that can be written.",
      );
    }
  }

  saveSoon(current: () => State): void {
    this.timer ??= setTimeout(() => {
      try {
        this.save(current());
      } catch {
        // The save on closing tries again, and has a caller to report to.
      }
    }, SAVE_DELAY_MS);
  }

  private orDamaged<Result>(read: () => Result): Result {
    try {
      return read();
    } catch (cause) {
      const [issue] = cause instanceof z.ZodError ? cause.issues : [];
      const detail = issue
        ? `${issue.path.join(".")}: ${issue.message}`
        : cause instanceof SyntaxError
          ? "it is not JSON"
          : messageOf(cause);
      return this.refuse(
        "simulator-state-damaged",
        `The simulator's state file cannot be read (${detail}).`,
        "Restore it, or delete it to start afresh.",
      );
    }
  }

  private refuse(code: Code, summary: string, fix: string): never {
    throw new SlotwiseError({ code, path: this.path, summary, fix });
  }
}

import { createLogUpdate } from "log-update";
import { Board } from "./board";
import type { Progress } from "./progress";

const FRAME_MILLISECONDS = 100;
const MOST_ROWS = 12;

/** Redraws one block on the terminal. It is cleared at the end, when the result takes its place. */
export function liveProgress(expected: number): Progress {
  const board = new Board(expected);
  // To hide the cursor, it would install signal handlers of its own.
  const draw = createLogUpdate(process.stderr, { showCursor: true });
  let announcement: string[] = [];

  const frames = setInterval(() => {
    const { rows, columns } = process.stderr;
    const lines = [board.title, ...announcement, ...board.lines(Math.max(1, Math.min(MOST_ROWS, rows - 5)))];
    const fit = (text: string): string => (text.length < columns ? text : `${text.slice(0, columns - 2)}…`);
    const visible = lines.slice(0, Math.max(1, rows - 1));
    draw(visible.map(fit).join("\n"));
  }, FRAME_MILLISECONDS);

  return {
    onEvent: (event): void => {
      if (event.type !== "output") return board.record(event);
      // It stays, above the block.
      draw.clear();
      process.stderr.write(`${event.key}: | ${event.message}\n`);
    },
    announce: (message) => (announcement = [message]),
    close: (): void => {
      clearInterval(frames);
      draw.clear();
    },
  };
}

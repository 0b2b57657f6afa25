import { once } from "node:events";
import { Listr, ListrLogger, ProcessOutput } from "listr2";
import { Board } from "./board";
import type { Progress } from "./progress";

const FRAME_MILLISECONDS = 100;
const MOST_ROWS = 12;

/** Redraws one block on the terminal. It is cleared at the end, when the result takes its place. */
export function liveProgress(expected: number): Progress {
  const board = new Board(expected);
  const closing = new AbortController();
  const closed = once(closing.signal, "abort");
  let announcement: string[] = [];

  const drawing = new Listr(
    {
      title: board.title,
      task: async (_, task): Promise<void> => {
        const frames = setInterval(() => {
          const rows = Math.max(1, Math.min(MOST_ROWS, process.stderr.rows - 5));
          task.title = [board.title, ...announcement, ...board.lines(rows)].join("\n");
        }, FRAME_MILLISECONDS);
        await closed;
        clearInterval(frames);
      },
    },
    {
      registerSignalListeners: false,
      rendererOptions: {
        clearOutput: true,
        formatOutput: "truncate",
        logger: new ListrLogger({
          useIcons: true,
          processOutput: new ProcessOutput(process.stderr, process.stderr),
        }),
      },
    },
  ).run();

  return {
    onEvent: (event) => board.record(event),
    announce: (message) => (announcement = [message]),
    close: async (): Promise<void> => {
      closing.abort();
      await drawing;
    },
  };
}

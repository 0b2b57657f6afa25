import { simple } from "acorn-walk";
import { parseBundle } from "./bundle";

const ATTEMPT = "__slotwiseAttempt";

/**
 * Has each `try` statement report to the object that the expression `begin` gives: `fail()` if its block throws,
 * and `end()` after its `catch` and `finally`. It adds no line, so the source map still holds.
 */
export function markAttempts(code: string, begin: string): string {
  const tree = parseBundle(code);
  if (!tree) return code;
  const marks: [position: number, text: string][] = [];
  simple(tree, {
    TryStatement({ start, end, block }): void {
      marks.push(
        [start, `{ const ${ATTEMPT} = ${begin}; try { `],
        [block.start, "{ try "],
        [block.end, ` catch (problem) { ${ATTEMPT}?.fail(); throw problem; } }`],
        [end, ` } finally { ${ATTEMPT}?.end(); } }`],
      );
    },
  });
  marks.sort(([a], [b]) => a - b);
  const pieces = marks.map(([position, text], index) => code.slice(marks[index - 1]?.[0], position) + text);
  return pieces.join("") + code.slice(marks.at(-1)?.[0]);
}

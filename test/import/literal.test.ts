import fc from "fast-check";
import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { block, comment } from "../../lib/import/literal";

const awkward = fc.constantFrom(
  "\n",
  "\r",
  "\u2028",
  "\u202e",
  "\u001b",
  "\ud800",
  '"',
  "\\",
  "`",
  "${",
  "*/",
  " ",
);
const text = fc.string({ unit: fc.oneof(awkward, fc.string({ unit: "binary" })), maxLength: 60 });

test("any text is printed as itself, with nothing that a terminal would obey", () => {
  fc.assert(
    fc.property(text, (value) => {
      const props = { value, list: [{ value }] };
      const source = block(props);
      expect(structuredClone(runInNewContext(`(${source})`))).toEqual(props);
      expect(source.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\p{Bidi_Control}\u2028]/u);
    }),
  );
});

test("no text can end a comment", () => {
  fc.assert(fc.property(text, (value) => runInNewContext(comment(`${value} throw 1`)) === undefined));
});

import type { Document, YAMLError } from "yaml";
import type { TextProblem } from "./normalize";
import { loadYaml } from "./yaml";

/** As PyYAML reads it: a key may be repeated, and the last one wins. The parser's check of that is also quadratic. */
export function parseLikePyYaml(text: string): { document: Document.Parsed; problem?: TextProblem } {
  const parse = (source: string): { document: Document.Parsed; error?: YAMLError } => {
    const document = loadYaml().parseDocument(source, { ...LENIENT, version: "1.1" });
    const error = document.errors.find(({ message }) => !message.startsWith("Comments must be separated"));
    return { document, error };
  };
  const first = parse(text);
  if (!first.error) return first;
  const second = parse(withValuesOnOneLine(text));
  return second.error ? { ...first, problem: describeError(text, first.error) } : second;
}

/** As Talos reads it: several documents, and no key twice. */
export function checkStrictYaml(text: string): TextProblem | undefined {
  const { parseAllDocuments, visit, isScalar } = loadYaml();
  let problem: TextProblem | undefined;
  for (const document of parseAllDocuments(text, LENIENT)) {
    problem ??= document.errors[0] && describeError(text, document.errors[0]);
    visit(document, {
      Map(_, { items }) {
        const seen = new Set<unknown>();
        for (const { key } of items) {
          if (!isScalar(key)) continue;
          if (seen.has(key.value)) problem ??= invalidAt(text, key.range?.[0] ?? 0, "a key is repeated");
          seen.add(key.value);
        }
      },
    });
  }
  return problem;
}

const LENIENT = { uniqueKeys: false, prettyErrors: false } as const;

/**
 * PyYAML lets a value in brackets or quotes go on at any indentation, which the standard does not. Joining
 * its lines gives the parser a text that it takes. Only the verdict is used, never this text.
 */
function withValuesOnOneLine(text: string): string {
  const opening = /^ *(?:- +)*(?:[\w./-]+: +)?(?=["'[{])/gm;
  const token = /"(?:[^"\\]|\\[^])*"|'[^']*'|[[\]{}]|\s+|#.*|[,:]|[^\s[\]{},]+/y;
  let [joined, done] = ["", 0];
  while (opening.exec(text)) {
    joined += text.slice(done, opening.lastIndex);
    token.lastIndex = opening.lastIndex;
    let depth = 0;
    do {
      const [word] = token.exec(text) ?? [];
      if (word === undefined) return text;
      depth += Number(word === "[" || word === "{") - Number(word === "]" || word === "}");
      if (!word.startsWith("#")) joined += word.replaceAll("\n", " ");
    } while (depth > 0);
    done = opening.lastIndex = token.lastIndex;
  }
  return joined + text.slice(done);
}

/** Leaves out the parser's excerpt, since user-data often holds secrets. */
function describeError(text: string, { code, message, pos }: YAMLError): TextProblem {
  const reason = code === "MULTIPLE_DOCS" ? "a second document starts" : message.split(/: |\n/, 1).join("");
  return invalidAt(text, pos[0], reason);
}

function invalidAt(text: string, offset: number, reason: string): TextProblem {
  const lines = text.slice(0, offset).split("\n");
  return {
    problem: `The text is not valid YAML at line ${lines.length}, column ${(lines.at(-1)?.length ?? 0) + 1}: ${reason}.`,
    fix: "Check the indentation and quoting there.",
  };
}

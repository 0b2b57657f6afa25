import { PLACEHOLDER } from "../spec/secret-text";
import type { TextProblem } from "./normalize";
import { isIgnition, isScript, userDataFormat } from "./user-data";
import { loadYaml } from "./yaml";

/** A stretch of a template's fixed text that holds placeholders, and is written anew with their values. */
export interface SecretPlace {
  readonly start: number;
  readonly end: number;
  /** What the stretch says, with YAML's quotes and folding undone. */
  readonly content: string;
  /** `unparsed`: a Jinja template, a MIME message or the like, which may have YAML within. */
  readonly within: "scalar" | "data-url" | "script" | "unparsed";
}

/** Needs no value, so a Secret in a place that cannot be made safe is refused at synth. */
export function secretPlaces(text: string): SecretPlace[] | TextProblem {
  const format = userDataFormat(text);
  const found = [...text.matchAll(PLACEHOLDER)];
  if (format === "other" || format === "mime") {
    const within = isScript(text) ? "script" : "unparsed";
    return found.map(({ 0: content, index }) => ({
      start: index,
      end: index + content.length,
      content,
      within,
    }));
  }

  const { parseAllDocuments, visit, isPair, isScalar } = loadYaml();
  const lineAt = (offset: number): number => text.slice(0, offset).split("\n").length;
  const places: SecretPlace[] = [];
  const hasDataUrls = format === "headerless" && isIgnition(text);
  for (const document of parseAllDocuments(text, { uniqueKeys: false, prettyErrors: false })) {
    const [error] = document.errors;
    if (error) {
      return {
        problem: `A text with Secrets must be standard YAML, and line ${lineAt(error.pos[0])} is not.`,
        fix: "Indent each line of a value further than its key, and put a space before a comment.",
      };
    }
    visit(document, {
      Scalar(role, { source: content = "", range }, path) {
        if (role === "key" || !range || content.search(PLACEHOLDER) < 0) return;
        const pair = path.at(-1);
        const isSource = isPair(pair) && isScalar(pair.key) && pair.key.value === "source";
        const within = hasDataUrls && isSource && content.startsWith("data:") ? "data-url" : "scalar";
        // A block ends with its line break, which the next key needs.
        const end = text[range[1] - 1] === "\n" ? range[1] - 1 : range[1];
        places.push({ start: range[0], end, content, within });
      },
    });
  }
  const stray = found.find(({ 0: word }) => !places.some(({ content }) => content.includes(word)));
  if (!stray) return places;
  return {
    problem: `The Secret at line ${lineAt(stray.index)} is in a key or a comment, and not in a value.`,
    fix: 'Put it after a key and a space, as in "token: ${secret}", or take it out.',
  };
}

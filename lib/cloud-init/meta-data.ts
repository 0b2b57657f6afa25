import { isObject } from "../spec/declaration";
import { parseLikePyYaml } from "./check-yaml";
import { checkIsContent, normalizeText, type TextProblem } from "./normalize";
import { checkSize } from "./user-data";
import { loadYaml, toJson, toYaml } from "./yaml";

/* The user's own meta-data, which is laid over ours key by key. */

export type MetaData = Readonly<Record<string, unknown>>;

export function checkMetaData(text: string): TextProblem | undefined {
  const early = checkSize(text) ?? checkIsContent(text);
  if (early) return early;
  const { document, problem } = parseLikePyYaml(normalizeText(text));
  if (problem || document.contents === null) return problem;
  if (loadYaml().isMap(document.contents)) return checkAliases(normalizeText(text));
  return {
    problem: "Meta-data must be a YAML or JSON mapping, and this is a list or a plain value.",
    fix: 'Write "key: value" entries, such as "local-hostname: web".',
  };
}

function checkAliases(text: string): TextProblem | undefined {
  try {
    toJson(parseMetaData(text));
    return undefined;
  } catch {
    return { problem: "The text has a YAML alias that cannot be resolved.", fix: "Write its value out." };
  }
}

/** Only what JSON would write the same way is taken for a number, so that an id such as 010 stays text. */
export function parseMetaData(text = ""): MetaData {
  if (text === "") return {};
  const { document } = parseLikePyYaml(text);
  loadYaml().visit(document, {
    Scalar(_, node) {
      const { value, source } = node;
      if (typeof value !== "string" && value !== null && JSON.stringify(value) !== source)
        node.value = source;
    },
  });
  const parsed: unknown = document.toJS();
  return isObject(parsed) ? parsed : {};
}

/** The user's text as it was typed, with those of our keys that it lacks put before its first. */
export function metaDataText(ours: MetaData, text = ""): string {
  const theirs = parseMetaData(text);
  if (Object.keys(theirs).length === 0) return toYaml(ours);
  const added = Object.entries(ours).filter(([key, value]) => value !== undefined && !(key in theirs));
  const { contents } = loadYaml().parseDocument(text, { uniqueKeys: false, prettyErrors: false });
  if (added.length === 0 || !loadYaml().isMap(contents)) return text;

  const [start] = contents.range;
  if (contents.flow) {
    const entries = added.map(([key, value]) => `${JSON.stringify(key)}: ${toJson(value)}, `);
    return text.slice(0, start + 1) + entries.join("") + text.slice(start + 1);
  }
  const lineStart = text.lastIndexOf("\n", start) + 1;
  const indent = /^ */.exec(text.slice(lineStart))?.[0] ?? "";
  const lines = toYaml(Object.fromEntries(added)).replace(/^(?=.)/gm, indent);
  return text.slice(0, lineStart) + lines + text.slice(lineStart);
}

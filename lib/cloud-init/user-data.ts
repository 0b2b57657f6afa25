import { isMap, parseAllDocuments, parseDocument, type YAMLError } from "yaml";
import { approximateSize, formatSize, MiB } from "../spec/size";
import { checkIsContent, normalizeText, type TextProblem } from "./normalize";

export const MAX_USER_DATA_BYTES = MiB;

type UserDataFormat =
  | "cloud-config"
  | "mime"
  /** Anything else that cloud-init or Cloudbase-Init knows by its first line, such as a script. */
  | "other"
  /** Not for cloud-init: a Talos machine config, an Ignition config, or a mistake. */
  | "headerless";

const OTHER_HEADERS =
  /^(?:#!|#include|#cloud-boothook|#part-handler|#cloud-config-(?:archive|jsonp)|## ?template: ?jinja|#ps1|rem cmd|<powershell>|<script>)/i;

/** Tells formats apart as cloud-init does: by how the text starts, whatever its case or leading space. */
export function userDataFormat(text: string): UserDataFormat {
  const start = text.trimStart().slice(0, 4096);
  if (OTHER_HEADERS.test(start)) return "other";
  if (/^#cloud-config/i.test(start)) return "cloud-config";
  return /^(?:content-type|mime-version):/i.test(start) ? "mime" : "headerless";
}

const REMEMBERED_TEXTS = 64;
const verdicts = new Map<string, TextProblem | undefined>();

/** Checks user-data or vendor-data. A fleet shares one text, so verdicts are remembered. */
export function checkUserData(text: string): TextProblem | undefined {
  if (!verdicts.has(text)) {
    if (verdicts.size >= REMEMBERED_TEXTS) verdicts.clear();
    verdicts.set(text, checkSize(text) ?? checkIsContent(text) ?? checkFormat(normalizeText(text)));
  }
  return verdicts.get(text);
}

function checkSize(text: string): TextProblem | undefined {
  const bytes = Buffer.byteLength(text);
  if (bytes <= MAX_USER_DATA_BYTES) return undefined;
  return {
    problem: `The text is ${approximateSize(bytes)}, over the limit of ${formatSize(MAX_USER_DATA_BYTES)}.`,
    fix: "Have the guest download large files instead.",
  };
}

function checkFormat(text: string): TextProblem | undefined {
  const format = userDataFormat(text);
  if (format === "cloud-config") return checkCloudConfig(text);
  if (format === "headerless") return checkHeaderless(text);
  if (format === "mime" && !/^mime-version:/im.test(text.slice(0, 4096))) {
    return {
      problem: "This MIME message has no MIME-Version header, so cloud-init would ignore it.",
      fix: 'Add "MIME-Version: 1.0" to its headers.',
    };
  }
  return undefined;
}

function checkCloudConfig(text: string): TextProblem | undefined {
  const { errors, contents } = parseDocument(text, { version: "1.1" });
  if (errors[0]) return describeYamlError(errors[0]);
  if (contents === null || isMap(contents)) return undefined;
  return {
    problem: "A #cloud-config text must be a YAML mapping, and this is a list or a plain value.",
    fix: 'Write "key: value" entries, such as "packages: [git]".',
  };
}

/** cloud-init skips such text in silence, so it passes only where it is plainly for Talos or Ignition. */
function checkHeaderless(text: string): TextProblem | undefined {
  if (text.trim() === "") return undefined;
  if (!/^(?:machine:|apiVersion: *v1alpha1|\s*\{[^]*"(?:ignition|machine)"\s*:)/m.test(text)) {
    return {
      problem: "The text has no first line that cloud-init knows, so it would be ignored.",
      fix: 'Start it with "#cloud-config", or with "#!/bin/sh" for a script.',
    };
  }
  const error = parseAllDocuments(text).flatMap((document) => document.errors)[0];
  return error && describeYamlError(error);
}

/** Leaves out the parser's excerpt, since user-data often holds secrets. */
function describeYamlError({ code, message, linePos }: YAMLError): TextProblem {
  const where = linePos ? ` at line ${linePos[0].line}, column ${linePos[0].col}` : "";
  const reason =
    code === "MULTIPLE_DOCS" ? "a second document starts" : message.split(/ at line \d|: |\n/, 1).join("");
  return {
    problem: `The text is not valid YAML${where}: ${reason}.`,
    fix: "Check the indentation and quoting there.",
  };
}

import { approximateSize, formatSize, MiB } from "../spec/size";
import { parseJson } from "../spec/json";
import { checkStrictYaml, parseLikePyYaml } from "./check-yaml";
import { checkIsContent, normalizeText, type TextProblem } from "./normalize";
import { loadYaml } from "./yaml";

export const MAX_USER_DATA_BYTES = MiB;

type UserDataFormat =
  | "cloud-config"
  | "mime"
  /** Anything else that cloud-init or Cloudbase-Init knows by its first line, such as a script. */
  | "other"
  /** Not for cloud-init: a Talos machine config, an Ignition config, or a mistake. */
  | "headerless";

const OTHER_HEADERS =
  /^(?:#!|#include|#cloud-boothook|#part-handler|#cloud-config-(?:archive|jsonp)|##\s*template:\s*jinja)/i;
const WINDOWS_HEADERS = /^(?:#ps1|rem\s+cmd|-----BEGIN CERTIFICATE-----)/i;
/** Cloudbase-Init finds these anywhere in the text. */
const SCRIPT_TAG = /<(?:powershell|script)>/i;
const MIME_HEADER = /^(?:content-type|mime-version):/im;

const startOf = (text: string): string => text.trimStart().slice(0, 4096);

/** Tells formats apart as cloud-init does: by how the text starts, whatever its case or leading space. */
export function userDataFormat(text: string): UserDataFormat {
  const start = startOf(text);
  if (OTHER_HEADERS.test(start) || WINDOWS_HEADERS.test(start)) return "other";
  if (/^#cloud-config/i.test(start)) return "cloud-config";
  if (/^(?:From |[\w-]+:)/.test(start) && MIME_HEADER.test(start.split("\n\n", 1).join(""))) return "mime";
  return SCRIPT_TAG.test(text) && !isTalosConfig(text) && !isIgnition(text) ? "other" : "headerless";
}

export const isScript = (text: string): boolean =>
  /^(?:#!|#cloud-boothook)/i.test(startOf(text)) || isForWindowsOnly(text);

export const isForWindowsOnly = (text: string): boolean =>
  userDataFormat(text) === "other" && !OTHER_HEADERS.test(startOf(text));

const isJsonWith = (key: RegExp, text: string): boolean => /^[ \t]*\{/m.test(text) && key.test(text);
export const isIgnition = (text: string): boolean => isJsonWith(/"ignition"\s*:/, text);

export const isTalosConfig = (text: string): boolean =>
  !/^(?:#cloud-config|#!)/i.test(startOf(text)) &&
  (/^(?:machine:|apiVersion: *v1alpha1)/m.test(text) || isJsonWith(/"machine"\s*:/, text));

/** Cloudbase-Init needs no such header in a multipart message, so this is a mistake only for other guests. */
export function missingMimeVersion(text: string): TextProblem | undefined {
  if (userDataFormat(text) !== "mime" || /^mime-version:/im.test(text.slice(0, 4096))) return undefined;
  return {
    problem: "This MIME message has no MIME-Version header, so cloud-init would ignore it.",
    fix: 'Add "MIME-Version: 1.0" to its headers.',
  };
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

export function checkSize(text: string): TextProblem | undefined {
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
  return startOf(text).includes("Content-Type: multipart") ? undefined : missingMimeVersion(text);
}

function checkCloudConfig(text: string): TextProblem | undefined {
  const { document, problem } = parseLikePyYaml(text);
  if (problem || document.contents === null || loadYaml().isMap(document.contents)) return problem;
  return {
    problem: "A #cloud-config text must be a YAML mapping, and this is a list or a plain value.",
    fix: 'Write "key: value" entries, such as "packages: [git]".',
  };
}

/** cloud-init skips such text in silence, so it passes only where it is plainly for Talos or Ignition. */
function checkHeaderless(text: string): TextProblem | undefined {
  if (text.trim() === "" || (isIgnition(text) && parseJson(text) !== undefined)) return undefined;
  if (isTalosConfig(text) || isIgnition(text)) return checkStrictYaml(text);
  return {
    problem: "The text has no first line that cloud-init knows, so it would be ignored.",
    fix: 'Start it with "#cloud-config", or with "#!/bin/sh" for a script.',
  };
}

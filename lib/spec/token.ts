import { isObject, type PropPath } from "./declaration";

/* cdktf hides a token in an ordinary value: a marker inside a string, or a number near -8.11e+298. */

/** A string token, or a number token that was put into a template string. */
export const TOKEN_IN_TEXT = /(\$\{TfToken\[[\w:.-]+\]\}|-8\.109562\d*e\+298)/;

export const isTextToken = (value: unknown): value is string =>
  typeof value === "string" && TOKEN_IN_TEXT.test(value);

export const isNumberToken = (value: unknown): value is number =>
  typeof value === "number" && value < -8.1e298 && value > -8.2e298;

/** Whether only Terraform can tell this value. */
export const isToken = (value: unknown): boolean =>
  isTextToken(value) || isNumberToken(value) || (isObject(value) && "$token" in value);

export interface FoundToken {
  readonly path: PropPath;
  readonly value: unknown;
}

export function findTokens(value: unknown, path: PropPath = []): FoundToken[] {
  if (isToken(value)) return [{ path, value }];
  if (Array.isArray(value)) return value.flatMap((item, index) => findTokens(item, [...path, index]));
  if (!isObject(value)) return [];
  return Object.entries(value).flatMap(([key, item]) => findTokens(item, [...path, key]));
}

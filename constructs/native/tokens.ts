import { Lazy } from "cdktf";
import { isObject } from "../../lib/spec/declaration";
import { isTextToken, TOKEN_IN_TEXT } from "../../lib/spec/token";

/**
 * cdktf resolves a token without its own `${…}` when the text around it has an open one, even an escaped
 * one such as a shell script's. So here each token in a text is resolved by itself.
 */
export function isolateTokens(json: unknown): unknown {
  if (Array.isArray(json)) return json.map(isolateTokens);
  if (isObject(json)) {
    return Object.fromEntries(Object.entries(json).map(([key, value]) => [key, isolateTokens(value)]));
  }
  if (!isTextToken(json)) return json;
  // Text and tokens alternate.
  const parts = json.split(TOKEN_IN_TEXT);
  if (!parts.some((part, index) => index % 2 === 0 && part.includes("${"))) return json;
  return Lazy.anyValue({
    produce: (context) =>
      parts.map((part, index) => (index % 2 === 0 ? part : String(context.resolve(part)))).join(""),
  });
}

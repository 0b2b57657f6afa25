import { normalizeText } from "../../../cloud-init/normalize";
import { secretPlaces } from "../../../cloud-init/secret-places";
import { isObject } from "../../../spec/declaration";
import {
  choose,
  fixed,
  Mistake,
  type Reader,
  type Schema,
  SECRET_IN_TEXT,
  textual,
} from "../../../spec/props/schema";
import { badSecret, readSecretRef } from "../../../spec/props/secret";
import type { SecretRef } from "../../../spec/secret";
import { PLACEHOLDER, placeholderFor, type SecretText } from "../../../spec/secret-text";
import { isTextToken } from "../../../spec/token";

type Text = string | SecretText | undefined;

/** A text, or a `Secret.template` whose fixed text `read` takes. */
export function textOrTemplate(read: Reader<string>): Schema<Text> {
  const plain = textual(read);
  const template = fixed((value) => readTemplate(partsOf(value), read));
  return choose<Text>((value) => (isObject(value) && "$secret" in value ? template : plain));
}

const partsOf = (value: unknown): unknown =>
  isObject(value) && isObject(value.$secret) && value.$secret.parts;

function readTemplate(parts: unknown, read: Reader<string>): string | SecretText | Mistake {
  if (!Array.isArray(parts)) {
    const fix = "Write the text as Secret.template`…`, with a Secret for each value that is secret.";
    return badSecret("A Secret cannot be the whole text, since a plan has to check that without it.", fix);
  }
  const secrets: SecretRef[] = [];
  let given = "";
  for (const part of parts) {
    const each = readPart(part);
    if (each instanceof Mistake) return each;
    given += typeof each === "string" ? each : placeholderFor(secrets.push(each) - 1, each);
  }
  if ([...given.matchAll(PLACEHOLDER)].length !== secrets.length)
    return badSecret(
      "The text holds a word that slotwise keeps for the place of a Secret.",
      'Rename "slotwise_secret_…".',
    );

  // The bridge reads it again once Terraform has filled in the tokens.
  const text = isTextToken(given) ? normalizeText(given) : read(given);
  if (text instanceof Mistake || secrets.length === 0) return text;
  const places = isTextToken(text) ? [] : secretPlaces(text);
  return Array.isArray(places) ? { text, secrets } : badSecret(places.problem, places.fix);
}

function readPart(part: unknown): string | SecretRef | Mistake {
  if (isObject(part)) return readSecretRef(part);
  if (typeof part !== "string") {
    return badSecret(
      "This template holds something that is no Secret, text or number, or a backslash that starts no escape.",
      "Look for a value that is undefined. Write a backslash twice.",
    );
  }
  if (!part.includes(SECRET_IN_TEXT)) return part;
  const summary =
    "A Secret was turned into text before it reached this template, so nothing would fill it in.";
  return badSecret(summary, "Make the inner text a Secret.template too.");
}

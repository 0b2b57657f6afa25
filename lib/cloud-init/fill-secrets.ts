import type { CloudInitSpec } from "../kinds/guest/spec";
import { SlotwiseError } from "../spec/diagnostic";
import { type Environment, isDeferred, placeOf, resolveSecretLines, type SecretRef } from "../spec/secret";
import { PLACEHOLDER, type SecretText, secretsIn } from "../spec/secret-text";
import type { TextProblem } from "./normalize";
import { type SecretPlace, secretPlaces } from "./secret-places";
import type { SeedInput } from "./seed";
import { checkSize } from "./user-data";
import { loadYaml, toJson } from "./yaml";

/* What comes out of here goes to the guest, and must reach no name, hash or message. */

type Text = string | SecretText | undefined;

const refusal = ({ problem, fix }: TextProblem): SlotwiseError =>
  new SlotwiseError({ code: "secret-invalid", summary: problem, fix });

/** Each YAML or JSON value that holds a Secret is written anew as a quoted string. The rest stays as typed. */
export function fillSecrets(given: Text, env: Environment): string | undefined {
  if (typeof given !== "object") return given;
  const { text, secrets } = given;
  const places = secretPlaces(text);
  if (!Array.isArray(places)) throw refusal(places);
  let [filled, done] = ["", 0];
  for (const place of places) {
    const content = place.content.replace(PLACEHOLDER, (word, index: string) => {
      const secret = secrets[Number(index)];
      return secret ? spelled(secret, resolveSecretLines(secret, env), place, word) : word;
    });
    const isQuoted = place.within === "scalar" || place.within === "data-url";
    filled += text.slice(done, place.start) + (isQuoted ? toJson(content) : content);
    done = place.end;
  }
  filled += text.slice(done);
  const tooLarge = checkSize(filled);
  if (tooLarge) throw refusal(tooLarge);
  return filled;
}

export const withSecretsFilled = (cloudInit: CloudInitSpec, env: Environment): SeedInput["cloudInit"] => ({
  ...cloudInit,
  userData: fillSecrets(cloudInit.userData, env),
  vendorData: fillSecrets(cloudInit.vendorData, env),
});

/** For a plan's checks: throws what `fillSecrets` would, as far as that shows without running a command. */
export function checkSecretsIn(given: Text, env: Environment): void {
  const secrets = secretsIn(given);
  const atHand = secrets.filter((secret) => !isDeferred(secret, env));
  if (atHand.length === secrets.length) fillSecrets(given, env);
  else for (const secret of atHand) resolveSecretLines(secret, env);
}

function spelled(secret: SecretRef, value: string, { within, content }: SecretPlace, word: string): string {
  const refuse = (problem: string, fix: string): SlotwiseError =>
    refusal({ problem: `The secret in ${placeOf(secret)} ${problem}.`, fix });
  if (within === "data-url") {
    if (!/^data:[^,]*;base64,/.test(content)) return encodeURIComponent(value);
    if (/^[A-Za-z\d+/=\n]+$/.test(value)) return value.replaceAll("\n", "");
    throw refuse("is not base64, which its data URL calls for", 'Start the URL with "data:," instead.');
  }
  if (within === "scalar") {
    // Amid other words, as in `runcmd`, its second line would be a command of its own.
    if (!value.includes("\n") || content.trim() === word) return value;
    throw refuse("has more than one line, and stands amid other text", "Make it a whole value by itself.");
  }
  if (within === "script" ? SHELL_WORD.test(value) : isYamlWord(value)) return value;
  throw refuse(
    `could be read as more than text in ${within === "script" ? "a script" : "this kind of user-data"}, where slotwise cannot quote it`,
    "Use a plain #cloud-config, or store the secret in base64 and decode it in the guest.",
  );
}

/** The same bare, in single quotes and in double quotes. */
const SHELL_WORD = /^[\w.+/=:-]+$/;

const isYamlWord = (value: string): boolean =>
  SHELL_WORD.test(value) &&
  /^[A-Za-z\d](?:.*[^:])?$/.test(value) &&
  loadYaml().parse(value, { version: "1.1", logLevel: "silent" }) === value;

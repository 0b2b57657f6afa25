import type { WantedField } from "../../../kinds/settings/model";
import { fixed, matching, Mistake, notA, type Reader, trueOrFalse } from "../../../spec/props/schema";
import { timeOf } from "../fields";

/* The props that the access kinds share. None takes a Terraform token: a plan must know who may do what. */

/** Proxmox splits lists of users at commas and semicolons, and takes a leading `@` for a group. */
const USER = String.raw`(?!@)(?=[^!]{3,64}(?:!|$))[^\s\p{Cc}:/,;!]+@[A-Za-z][\w.-]+`;
const TOKEN = String.raw`[A-Za-z][\w.-]+`;

export const userId = matching(
  new RegExp(`^${USER}$`, "u"),
  "a user's name with its realm",
  'Write it like "ann@pve", in up to 64 characters, with no space and none of ":/,;!".',
);

export const tokenName = matching(
  new RegExp(`^${TOKEN}$`),
  "a token's name",
  'Use a letter, and then one or more letters, digits, "_", "-" and ".".',
);

export const tokenId = matching(
  new RegExp(`^${USER}!${TOKEN}$`, "u"),
  "a token's id",
  'Write it like "ann@pve!ci", without the secret.',
);

export const plainName = (of: string): Reader<string> =>
  matching(/^\w[\w.-]{0,127}$/, `the name of ${of}`, 'Use letters, digits, "_", "-" and ".".');

export const yesOrNo = fixed(trueOrFalse);

/** Proxmox drops the spaces around a text, and a lone 0. */
export const text = fixed((value) => {
  const line = matching(/^\P{Cc}{0,512}$/u, "one line of up to 512 characters")(value);
  if (line instanceof Mistake) return line;
  const isKept = line.trim() !== "0" && !line.includes("slotwise:{");
  return isKept ? line.trim() : notA("a text that can be stored here", value, "Word it differently.");
});

const TIME = /^(\d{4}-\d\d-\d\d)(?:T\d\d:\d\d(?::\d\d)?(?:Z|[+-]\d\d:\d\d))?$/;

export const expiry = fixed((value) => {
  const [whole = "", day = ""] = (typeof value === "string" && TIME.exec(value)) || [];
  if (Date.parse(whole) <= 0)
    return notA(
      "after 1970-01-01, as Proxmox demands",
      value,
      "To lock it out, state a later day that has passed.",
    );
  // The parser takes February 30 for a day in March.
  const time = timeOf(Date.parse(day) / 1000)?.startsWith(day) ? timeOf(Date.parse(whole) / 1000) : undefined;
  return time ?? notA("a date", value, 'Write it like "2030-01-31", or "2030-01-31T18:00:00Z" with a zone.');
});

/** A field for each of these props that is stated, under the same name. An empty text asks for none. */
export function statedFields(
  props: Readonly<Record<string, string | boolean | undefined>>,
): [string, WantedField][] {
  return Object.entries(props).flatMap(([prop, value]): [string, WantedField][] =>
    value === undefined ? [] : [[prop, { prop, value: String(value) || undefined }]],
  );
}

/** For kinds whose flags are on unless they say otherwise. */
export const isOnByDefault =
  (flag: string) =>
  (field: string, wanted = "true", actual = "true"): boolean =>
    field === flag && wanted === actual;

/** A construct's own id. */
export const lastPartOf = (key: string): string => key.slice(key.lastIndexOf("/") + 1);

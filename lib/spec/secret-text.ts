import { textDigest } from "./digest";
import type { SecretRef } from "./secret";

/** A `Secret.template`. Checks and hashes see `text`, which has a placeholder where each value will go. */
export interface SecretText {
  readonly text: string;
  readonly secrets: readonly SecretRef[];
}

/** A plain word to YAML, JSON and a shell. Its group is the index of its Secret. */
export const PLACEHOLDER = /slotwise_secret_(\d+)_[\da-f]{8}/g;

/** Seeds are named by a hash of this, so it must never change. Of a Secret, only the version counts. */
export const placeholderFor = (index: number, { version = "" }: SecretRef): string =>
  `slotwise_secret_${index}_${textDigest(version)}`;

export const fixedText = (given: string | SecretText | undefined): string | undefined =>
  typeof given === "object" ? given.text : given;

export const secretsIn = (given: string | SecretText | undefined): readonly SecretRef[] =>
  typeof given === "object" ? given.secrets : [];

import { existsSync, lstatSync, readFileSync, rmdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { makeTemporaryFolder, writingTemporary } from "../../spec/temporary";
import type { InputValues } from "../../terraform/bridge-file";

/* A private folder, for the length of one plan. The groups of inputs that Terraform knows by then arrive in it. */

/** What a data source is given. */
export interface Query {
  readonly values: InputValues;
  /** The names of the inputs that Terraform does not show. */
  readonly sensitive: readonly string[];
}

export interface KnownInputs extends Query {
  /** The names of the inputs that have not arrived. */
  readonly unknown: ReadonlySet<string>;
}

export const openInbox = makeTemporaryFolder;

export const inputsAmong = (values: InputValues): InputValues =>
  Object.fromEntries(Object.entries(values).filter(([name]) => name.startsWith("input")));

/** Its name is in a saved plan, so once it is gone, someone else may have made another of that name. */
function isPrivate(folder: string): boolean {
  const found = lstatSync(folder, { throwIfNoEntry: false });
  const user = process.getuid?.();
  if (!found?.isDirectory()) return false;
  return user === undefined || (found.uid === user && found.mode % 0o100 === 0);
}

/** A group that is read only during the apply finds the folder gone. */
export function leaveInInbox({ values, sensitive }: Query): object {
  const { inbox, group } = values;
  if (inbox === undefined || !isPrivate(inbox)) return {};
  const letter: Query = { values: inputsAmong(values), sensitive };
  writingTemporary(() =>
    writeFileSync(join(inbox, `${Number(group)}.json`), JSON.stringify(letter), { flag: "wx", mode: 0o600 }),
  );
  return {};
}

/** Adds what has arrived to the plan's own query, and removes the folder. */
export function emptyInbox(own: Query, groups: readonly (readonly string[])[] = []): KnownInputs {
  const { inbox } = own.values;
  const letters = groups.map((_names, index) => {
    const path = inbox === undefined ? "" : join(inbox, `${index}.json`);
    if (!existsSync(path)) return undefined;
    const letter = JSON.parse(readFileSync(path, "utf8")) as Query;
    rmSync(path);
    return letter;
  });
  if (inbox !== undefined) rmdirSync(inbox);
  const all = [own, ...letters.filter((letter) => letter !== undefined)];
  return {
    values: inputsAmong(Object.fromEntries(all.flatMap(({ values }) => Object.entries(values)))),
    sensitive: all.flatMap(({ sensitive }) => sensitive),
    unknown: new Set(groups.flatMap((names, index) => (letters[index] ? [] : names))),
  };
}

import type { Values } from "../../kinds/guest/record";
import { digestOf } from "../../spec/digest";

/* How the access kinds spell their ids and fields, for their rules and their stores alike. */

export const ROOT = "root@pam";

export const isToken = (id: string): boolean => /![^!@]*$/.test(id);

/** Of a token. A user's own id stays as it is. */
export const userOf = (id: string): string => id.replace(/![^!@]*$/, "");

export const realmOf = (user: string): string => user.slice(user.lastIndexOf("@") + 1);

export const privilegesIn = (list = ""): string[] => list.split(",").filter(Boolean);

export const privilegeList = (names: readonly string[]): string => [...new Set(names)].toSorted().join();

export const roleClaim = ({ privileges }: Values): string => digestOf(privileges ?? "");

/** Each group is a field of its own, so that those which others have given a user stay. */
export const groupField = (group: string): string => `group ${group}`;

export const groupsIn = (fields: Values): string[] =>
  Object.keys(fields).flatMap((field) => /^group (.+)/.exec(field)?.[1] ?? []);

export const MEMBER = "member";

/** The value of a token's `secret` from just before it is issued until it is in its file. */
export const UNFINISHED = "unfinished";

/** Proxmox has 0 for never. */
export const timeOf = (seconds: number): string | undefined =>
  seconds > 0 ? new Date(seconds * 1000).toISOString().replace(".000Z", "Z") : undefined;

export const secondsOf = (time: string | undefined): number => (time ? Date.parse(time) / 1000 : 0);

/** One line of the access list. `to` is a user, a token, or `@` and a group. */
export type Entry = Readonly<Record<"role" | "path" | "to", string>>;

export const entryId = ({ role, path, to }: Partial<Entry>): string => `${role} on ${path} for ${to}`;

/** None of the three can hold a space. */
export function entryAt(id: string): Entry {
  const [role = "", , path = "", , to = ""] = id.split(" ");
  return { role, path, to };
}

export const idList = (ids: readonly string[]): string => ids.join(", ");

export const idsIn = (list: string | undefined): string[] => (list ? list.split(", ") : []);

export function subjectOf(to: string): { readonly type: "user" | "token" | "group"; readonly name: string } {
  if (to.startsWith("@")) return { type: "group", name: to.slice(1) };
  return { type: isToken(to) ? "token" : "user", name: to };
}

import { digestOf } from "../spec/digest";

const ID_LENGTH = 14;

/** Hashed from where the disk began. A renamed or replaced disk may still hold that id, hence `inUse`. */
export function newDiskId(owner: string, key: string, name: string, inUse: ReadonlySet<string>): string {
  for (let attempt = 0; ; attempt++) {
    const id = hashId([owner, key, name, attempt]);
    if (!inUse.has(id)) return id;
  }
}

/** The id of the disk that a rebuild puts in the place of `id`. */
export const successorId = (id: string): string => hashId(["rebuilt", id]);

const hashId = (parts: readonly (string | number)[]): string => digestOf(parts, ID_LENGTH);

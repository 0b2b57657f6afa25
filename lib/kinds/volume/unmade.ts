/* What a plan calls a volume that has no name yet. */

const MARK = ":new volume for ";

export const unmadeVolume = (storage: string, key: string): string =>
  storage + MARK + key.replaceAll("/", " ");

export function volumeInWords(volume: string): string {
  const [storage, key] = volume.split(MARK);
  return key === undefined ? volume : `the new Volume "${key.replaceAll(" ", "/")}" on ${storage}`;
}

import { isDisk, type Matches } from "./match";
import type { ObservedVm, ObservedVolume } from "./observed";

export interface Holding extends ObservedVolume {
  readonly label: string;
}

/** Every volume that the VM's config or record leads to, whoever owns it. */
export const volumesOf = (live: ObservedVm): (ObservedVolume & { readonly slot?: string })[] => [
  ...live.disks,
  ...live.spareVolumes,
  ...live.systemVolumes,
];

/** The VM's own volumes that its record accounts for. */
export function holdingsOf(live: ObservedVm, matches: Matches): Holding[] {
  const labelled = (found: ObservedVolume | undefined, label: string): Holding[] =>
    found?.owned
      ? [{ volume: found.volume, storage: found.storage, sizeBytes: found.sizeBytes, owned: true, label }]
      : [];
  const oldBootDisks = [matches.replaced, ...matches.pushedOut.map(({ spare }) => spare)];
  return [
    ...matches.disks.flatMap(({ entry, attached, spare }) =>
      labelled(attached ?? spare, attached ? entry.name : `${entry.name} (kept)`),
    ),
    ...matches.inherited.filter(isDisk).flatMap((disk) => labelled(disk, `${disk.slot} (inherited)`)),
    ...oldBootDisks.flatMap((disk) => labelled(disk, "old boot disk")),
    ...live.systemVolumes.flatMap((volume) =>
      labelled(volume, live.isContainer ? "unfinished root disk" : "firmware or TPM state"),
    ),
  ];
}

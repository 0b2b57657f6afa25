import type { Referent } from "../../engine/gate/erasure";
import { fileOf } from "../file/model";
import { withNames } from "../firewall/spec";
import { lendingOf } from "../volume/model";
import type { DiskSpec, VmSpec } from "./spec";

/** The spec, with the volume of each file and `Volume` that it names. */
export function resolved(spec: VmSpec, referents: ReadonlyMap<string, Referent> | undefined): VmSpec {
  if (!referents) return spec;
  const { source, placement } = spec;
  const lending = ({ volume }: DiskSpec): ReturnType<typeof lendingOf> =>
    lendingOf(referents.get(volume?.key ?? ""));
  const tiedTo = spec.disks.map((disk) => lending(disk)?.onlyOn).find((node) => node !== undefined);
  return {
    ...spec,
    source:
      source.kind === "archive" && source.key !== undefined
        ? { ...source, volume: fileOf(referents.get(source.key)) }
        : source,
    placement: tiedTo === undefined ? placement : { ...placement, nodes: [tiedTo] },
    firewall: spec.firewall && { ...spec.firewall, rules: withNames(spec.firewall.rules, referents) },
    cdroms: spec.cdroms.map((cdrom) =>
      cdrom.image ? { ...cdrom, iso: fileOf(referents.get(cdrom.image.key)) } : cdrom,
    ),
    disks: spec.disks.map((disk) => {
      const found = lending(disk);
      return found ? { ...disk, device: found.volume, sizeBytes: found.wantedBytes, lent: found.lent } : disk;
    }),
  };
}

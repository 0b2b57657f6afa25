import type { Referent } from "../../engine/gate/erasure";
import { fileOf } from "../file/model";
import { withNames } from "../firewall/spec";
import { lendingOf } from "../volume/model";
import type { VmSpec } from "./spec";

/** The spec, with the volume of each file and `Volume` that it names. */
export function resolved(spec: VmSpec, referents: ReadonlyMap<string, Referent> | undefined): VmSpec {
  if (!referents) return spec;
  const { source } = spec;
  return {
    ...spec,
    source:
      source.kind === "archive" && source.key !== undefined
        ? { ...source, volume: fileOf(referents.get(source.key)) }
        : source,
    firewall: spec.firewall && { ...spec.firewall, rules: withNames(spec.firewall.rules, referents) },
    cdroms: spec.cdroms.map((cdrom) =>
      cdrom.image ? { ...cdrom, iso: fileOf(referents.get(cdrom.image.key)) } : cdrom,
    ),
    disks: spec.disks.map((disk) => {
      const lent = disk.volume && lendingOf(referents.get(disk.volume.key));
      return lent ? { ...disk, device: lent.volume, sizeBytes: lent.wantedBytes, lent } : disk;
    }),
  };
}

import { volumesIn } from "../container/mount";
import type { Cluster } from "../model/cluster";
import type { Config, Vm } from "../model/state";
import { volidOf } from "../model/volume-name";
import { agentAnswers } from "../vm/agent";
import { isRunning } from "../vm/config";

export interface VolumeInfo {
  readonly volid: string;
  /** Absent on shared storage. */
  readonly node?: string;
  /** In bytes, as a guest would see it. */
  readonly size: number;
  readonly content: string;
  /** Stands for the contents. It is kept when they are renamed, moved, migrated or restored. */
  readonly mark: string;
  /** The mark of the volume that this one was cloned, imported or unpacked from. */
  readonly origin?: string;
}

export interface SurveyedVolume extends Omit<VolumeInfo, "size"> {
  /** The vmid that it is filed under. */
  readonly owner?: number;
  /** For a linked clone, the mark of the volume that it cannot do without. */
  readonly restsOn?: string;
}

interface Reference {
  readonly slot: string;
  readonly volid: string;
  readonly serial?: string;
  /** Of a mount point, inside its container. */
  readonly path?: string;
  /** The snapshot that holds it. Absent for the config itself, and what is pending. */
  readonly snapshot?: string;
}

export interface SurveyedGuest {
  /** The same object for as long as the guest lasts, and another for a later guest with its vmid. */
  readonly identity: object;
  readonly kind: "vm" | "container";
  readonly vmid: number;
  readonly node: string;
  readonly config: Config;
  readonly isRunning: boolean;
  readonly agentAnswers: boolean;
  readonly references: readonly Reference[];
}

export interface Survey {
  readonly guests: readonly SurveyedGuest[];
  readonly volumes: readonly SurveyedVolume[];
}

export const kindOf = ({ type }: Vm): SurveyedGuest["kind"] => (type === "lxc" ? "container" : "vm");

const referencesOf = (guest: Vm, section: Config, snapshot?: string): Reference[] =>
  volumesIn(guest, section).map(([slot, { file, serial, mp }]) => ({
    slot,
    volid: file,
    serial,
    path: mp,
    snapshot,
  }));

function surveyGuest(cluster: Cluster, guest: Vm): SurveyedGuest {
  return {
    identity: guest,
    kind: kindOf(guest),
    vmid: guest.vmid,
    node: guest.node,
    config: { ...guest.config },
    isRunning: isRunning(guest),
    agentAnswers: agentAnswers(cluster, guest),
    references: [
      ...referencesOf(guest, guest.config),
      ...referencesOf(guest, guest.pending),
      ...guest.snapshots.flatMap(({ name, config }) => referencesOf(guest, config, name)),
    ],
  };
}

export function survey(cluster: Cluster): Survey {
  return {
    guests: cluster.allGuests().map((guest) => surveyGuest(cluster, guest)),
    volumes: cluster.storages.allVolumes().map(({ store, volume, content, owner }) => {
      const { node, mark, origin, base } = volume;
      const restsOn = base === undefined ? undefined : store.find(base)?.mark;
      return { volid: volidOf(volume), node, content, owner, mark, origin, restsOn };
    }),
  };
}

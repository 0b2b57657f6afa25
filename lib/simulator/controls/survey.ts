import type { Cluster } from "../model/cluster";
import { mountsOf } from "../model/mounts";
import type { Config, Container, Vm } from "../model/state";
import { volidOf } from "../model/volume-name";
import { agentAnswers } from "../vm/agent";
import { isRunning } from "../vm/config";
import { volumesOf } from "../vm/drive";

export interface VolumeInfo {
  readonly volid: string;
  /** Absent on shared storage. */
  readonly node?: string;
  /** In bytes, as a guest would see it. */
  readonly size: number;
  readonly content: string;
  /** Stands for the contents. It is kept when they are renamed, moved, migrated or restored. */
  readonly mark: string;
  /** The mark of the volume that this one was cloned or imported from. */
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

const referencesOf = (config: Config, snapshot?: string): Reference[] =>
  volumesOf(config).map(([slot, { file, serial }]) => ({ slot, volid: file, serial, snapshot }));

function surveyVm(cluster: Cluster, vm: Vm): SurveyedGuest {
  return {
    identity: vm,
    kind: "vm",
    vmid: vm.vmid,
    node: vm.node,
    config: { ...vm.config },
    isRunning: isRunning(vm),
    agentAnswers: agentAnswers(cluster, vm),
    references: [
      ...referencesOf(vm.config),
      ...referencesOf(vm.pending),
      ...vm.snapshots.flatMap(({ name, config }) => referencesOf(config, name)),
    ],
  };
}

function surveyContainer(container: Container): SurveyedGuest {
  return {
    ...container,
    identity: container,
    kind: "container",
    isRunning: false,
    agentAnswers: false,
    references: mountsOf(container.config).map(([slot, volid]) => ({ slot, volid })),
  };
}

export function survey(cluster: Cluster): Survey {
  return {
    guests: [
      ...[...cluster.vms.values()].map((vm) => surveyVm(cluster, vm)),
      ...[...cluster.containers.values()].map(surveyContainer),
    ],
    volumes: cluster.storages.allVolumes().map(({ store, volume, content, owner }) => {
      const { node, mark, origin, base } = volume;
      const restsOn = base === undefined ? undefined : store.find(base)?.mark;
      return { volid: volidOf(volume), node, content, owner, mark, origin, restsOn };
    }),
  };
}

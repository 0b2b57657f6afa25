import type { Terms } from "../../engine/approval";
import type { Kind } from "../../engine/kind";
import { valueAt } from "../../spec/declaration";
import { error } from "../../spec/diagnostic";
import { deferrable, oneOf, optional } from "../../spec/props/schema";
import { diskSize, line } from "../../spec/props/values";
import { formatSize, KiB } from "../../spec/size";
import type { VmKind } from "../guest/kind";
import { parseKind } from "../settings/parse";
import { planVolumeRemoval, volumeErasures } from "./erase";
import type { VolumeSpec, VolumeStep, VolumeTypes } from "./model";
import { planVolume } from "./plan";
import { VolumePlanner } from "./planner";

export const HOLDER_PREFIX = "slotwise-volume";

/** A host name. It is only for people, and for finding a holder without reading every guest. */
export function holderName(key: string): string {
  const words = key.toLowerCase().match(/[a-z\d]+/g) ?? [];
  return [HOLDER_PREFIX, ...words].join("-").slice(0, 63).replace(/-$/, "");
}

/** `vms` reads the cluster's defaults. */
export function volumeKind(vms: VmKind): Kind<VolumeTypes> {
  return {
    name: "volume",
    noun: "Volume",
    doubtCode: "volume-missing",
    holds: "only-data",
    usedBy: ["vm", "backup-job"],
    parse: (declaration) =>
      parseKind(
        declaration,
        "volume",
        () => ({
          size: deferrable(diskSize),
          ...optional({ storage: line, node: line, format: deferrable(oneOf("raw", "qcow2", "vmdk")) }),
        }),
        ({ props: { size: sizeBytes, storage, node, format }, ...head }): VolumeSpec => {
          const { spec: defaults } = vms.parser.parseDefaults(declaration);
          const pool = valueAt(defaults, [declaration.platform, "pool"]);
          const placement = {
            nodes: defaults.node,
            storage: defaults.storage,
            pool: typeof pool === "string" && pool !== "" ? pool : undefined,
          };
          return { ...head, defaultName: holderName(head.key), sizeBytes, storage, node, format, placement };
        },
      ),
    validate: ({ sizeBytes = 0, path }) => {
      const summary = `${formatSize(sizeBytes)} is not a multiple of 1K.`;
      const fix = `Use ${formatSize(Math.ceil(sizeBytes / KiB) * KiB)}.`;
      return sizeBytes % KiB === 0 ? [] : [error({ code: "bad-size", path, prop: "size", summary, fix })];
    },
    // Each stack may have its own under one key.
    isApart: (spec, { record }) => !spec.adopt && record !== undefined,
    isProtected: ({ preventDestroy }) => preventDestroy === true,
    planner: (input) => new VolumePlanner(input),
    plan: (task, live) => {
      if (task.goal === "declared" && task.intent.spec) return planVolume(task, task.intent.spec, live);
      if (!live) throw new Error(`Cannot ${task.goal} a Volume that does not exist`);
      return planVolumeRemoval(task, live);
    },
    erasures: volumeErasures,
    describe,
    termsOf,
  };
}

function describe(step: VolumeStep): string {
  switch (step.type) {
    case "create":
      return `create its holder on ${step.node}, a VM that never runs`;
    case "record":
      return step.reasons.join("; ") || "update the record";
    case "allocate":
      return `make a volume of ${formatSize(step.sizeBytes)} on ${step.storage}${step.isShared ? "" : ` on ${step.node}`}`;
    case "destroy": {
      const erased = step.volumes.map(
        ({ volume, sizeBytes = 0 }) => `erase ${volume} (${formatSize(sizeBytes)}), and `,
      );
      return `${erased.join("")}destroy its holder`;
    }
  }
}

function termsOf(step: VolumeStep): Terms {
  switch (step.type) {
    case "create":
      return { does: ["create"], values: { ...step, record: undefined } };
    case "record":
      return { does: step.reasons, values: { reasons: step.reasons } };
    case "allocate":
      return { does: [`allocate on ${step.storage}`], values: step };
    case "destroy": {
      const erases = step.volumes.map(({ volume }) => `erase ${volume}`);
      return { does: ["destroy", ...erases], values: { erases } };
    }
  }
}

import { applyChanges } from "../../../kinds/guest/diff";
import type { ObservedVm } from "../../../kinds/guest/observed";
import type { VmSpec } from "../../../kinds/guest/spec";
import { isArrival, type Step } from "../../../kinds/guest/step";
import { compareNaturally } from "../../../slots/bus";
import { type Diagnostic, error, type Finding, note } from "../../../spec/diagnostic";
import { parseBoolean } from "../../codec/property-string";
import { reviewFirewall } from "../../firewall/guest";
import { deviceAt, diskAt } from "../../vm/codec/devices";
import { ownFieldsOf } from "../../vm/codec/own-fields";
import { type Hardware, hardwareAfter, type Part, propOfPart } from "../../vm/rules/hardware";
import { type Outlook, overflowRefusal, stepRefusal } from "../../vm/rules/review";
import { bootDiskStep, changeOf } from "../../vm/rules/steps";
import { NEXT_ROOT, ROOT_SLOT } from "../codec";
import { isWithin } from "./effects";
import { accessMark, isUnmade } from "./wanted";

export function reviewContainer(steps: readonly Step[], live: ObservedVm, spec?: VmSpec): Diagnostic[] {
  const notes = [spec && accessNote(steps, live, spec), live.running ? hostnameNote(steps) : undefined];
  const outlook = {
    steps,
    live,
    after: applyChanges(
      live.settings,
      steps.filter((step) => step.type === "set"),
    ),
  };
  const refusals =
    steps.length === 0
      ? []
      : [
          ...steps.map((step) => stepRefusal(step, live) ?? rebuildRefusal(step, live)),
          isUnmade(live, spec) ? undefined : privilegeRefusal(steps),
          protectionRefusal(outlook),
          ...clashes(outlook, spec),
          hiddenMount(hardwareAfter(live, steps), steps),
          overflowRefusal(outlook),
        ];
  return [
    ...refusals.flatMap((each) => (each ? error(each) : [])),
    ...reviewFirewall(steps, live, spec),
    ...notes.flatMap((each) => (each ? note(each) : [])),
  ];
}

function accessNote(steps: readonly Step[], { record }: ObservedVm, spec: VmSpec): Finding | undefined {
  const { access } = ownFieldsOf(record);
  const { sshKeys, password } = spec.container ?? {};
  if (
    !(sshKeys ?? password) ||
    record?.creatingOn !== undefined ||
    access === accessMark(spec) ||
    bootDiskStep(steps)
  )
    return undefined;
  const summary =
    "Its root disk was not made with these `sshKeys` and this `password`, and Proxmox cannot write them later.";
  return { code: "creation-only", summary, fix: "Change them inside the container, or use --rebuild." };
}

function hostnameNote(steps: readonly Step[]): Finding | undefined {
  if (!changeOf(steps, "name") || steps.some(({ type }) => type === "shutdown")) return undefined;
  return {
    code: "hostname-waits",
    prop: "name",
    summary: "The container sees its new host name only after its next start.",
  };
}

function privilegeRefusal(steps: readonly Step[]): Finding | undefined {
  const change = changeOf(steps, "unprivileged");
  if (!change) return undefined;
  const isUnprivileged = change.before !== undefined;
  return {
    code: "creation-only",
    prop: "unprivileged",
    summary: `It is ${isUnprivileged ? "unprivileged" : "privileged"}, and that cannot change, since it decides who owns each of its files.`,
    fix: `State ${isUnprivileged}, or declare a new container under another key.`,
  };
}

function rebuildRefusal(step: Step, live: ObservedVm): Finding | undefined {
  if (step.type !== "add-disk" || !step.source) return undefined;
  const refusal = (summary: string, fix: string): Finding => ({ code: "cannot-rebuild", summary, fix });
  if (step.source.kind !== "archive")
    return refusal(
      "Proxmox cannot give a container the root disk of a template container.",
      "Name a template's file in `template`.",
    );
  if (live.isTemplate)
    return refusal("A template container cannot be rebuilt.", "Declare a new one under another key.");
  if (!deviceAt(live, NEXT_ROOT.slot)) return undefined;
  return refusal(
    `A rebuild needs the slot ${NEXT_ROOT.slot}, which is taken.`,
    "Move that mount to another slot.",
  );
}

/** Unlike on a VM, the flag also forbids adding and changing. It is set after the mounts, but before an old root disk is erased. */
function protectionRefusal({ steps, live, after }: Outlook): Finding | undefined {
  const isForbidden = (step: Step): boolean =>
    ["destroy", "erase-disk"].includes(step.type) ||
    (parseBoolean(live.settings.protection) === true &&
      (["add-disk", "attach-disk", "detach-disk"].includes(step.type) ||
        (step.type === "update-device" && step.kind === "disk")));
  if (!parseBoolean(after.protection) || !steps.some(isForbidden)) return undefined;
  const summary =
    "Proxmox's protection flag is on, which forbids removing the container, and any change to its mounts.";
  return {
    code: "protected",
    prop: "proxmox.protection",
    summary,
    fix:
      live.version === ""
        ? "Its template has it. State `protection: false` until it is made."
        : "Apply `protection: false` first.",
  };
}

/** Proxmox takes both, and then one mount hides the other, or the container does not start. */
function clashes(outlook: Outlook, spec?: VmSpec): Finding[] {
  const { live, steps } = outlook;
  const { parts, settings } = hardwareAfter(live, steps);
  return parts
    .filter((part) => isWritten(part, steps))
    .flatMap((part): Finding[] => {
      const { kind, options } = part;
      const key = kind === "nic" ? "name" : "path";
      const prop = propOfPart(part);
      const rival = parts.find(
        (each) => each !== part && each.kind === kind && each.options[key] === options[key],
      );
      if (parseBoolean(options.quota) && settings.unprivileged !== undefined)
        return [
          {
            code: "cannot-start",
            prop,
            summary: "An unprivileged container can have no quotas.",
            fix: "Remove `extra.quota`.",
          },
        ];
      if (!rival || kind === "device") return [];
      return kind === "nic"
        ? [
            {
              code: "cannot-start",
              prop,
              summary: `${rival.slot} is also named ${options.name} inside the container.`,
              fix: "State another `interface`.",
            },
          ]
        : [
            {
              code: "path-clash",
              prop,
              summary: `${rival.slot} is also mounted at ${options.path}, and one would hide the other.`,
              fix: pathRemedy(part, rival, outlook, spec),
            },
          ];
    });
}

/** A new mount at the path of a volume that has no name yet is most likely meant to be that one. */
function pathRemedy({ slot }: Part, rival: Part, { live, steps }: Outlook, spec?: VmSpec): string {
  const record = steps.find((step) => step.type === "record")?.record ?? live.record;
  const isNew = steps.some((step) => step.type === "add-disk" && step.slot === slot);
  const isNamed = record?.disks.some((entry) => entry.slot === rival.slot && !entry.off);
  if (!isNew || isNamed || !diskAt(live, rival.slot)?.owned)
    return "State another `path`, or take that one off.";
  const isFree = spec?.adopt || record?.inherited.some((entry) => entry.slot === rival.slot);
  return `If that is the one you mean, state slot: "${rival.slot}"${isFree ? "" : ", and `adopt: true` on the container"}. Otherwise state another \`path\`.`;
}

const isWritten = ({ slot }: Part, steps: readonly Step[]): boolean =>
  steps.some((step) => (isArrival(step) || step.type === "update-device") && step.slot === slot);

/** Proxmox mounts them in the order of their slots. */
function hiddenMount({ parts }: Hardware, steps: readonly Step[]): Finding | undefined {
  const mounts = parts
    .filter(({ kind, slot }) => kind === "disk" && slot !== ROOT_SLOT)
    .toSorted((a, b) => compareNaturally(a.slot, b.slot));
  for (const [index, inner] of mounts.entries()) {
    const { path } = inner.options;
    const outer = mounts
      .slice(index + 1)
      .find((each) => each.options.path !== path && isWithin(path, each.options.path));
    if (!outer || !(isWritten(inner, steps) || isWritten(outer, steps))) continue;
    const summary = `${outer.options.path} (${outer.slot}) would be mounted after ${path} (${inner.slot}), and hide it.`;
    return {
      code: "path-clash",
      prop: propOfPart(outer),
      summary,
      fix: `Give "${inner.name}" a higher \`slot\` than this one. It keeps its data.`,
    };
  }
  return undefined;
}

import type { ResourcePlan } from "../../engine/plan";
import { isPutBy } from "../../kinds/file/model";
import { diskProp } from "../../kinds/guest/declared";
import type { ObservedVm } from "../../kinds/guest/observed";
import { BOOT_DISK } from "../../kinds/guest/spec";
import type { Step } from "../../kinds/guest/step";
import type { VmPlan } from "../../kinds/guest/vm-plan";
import { type Diagnostic, type Finding, SlotwiseError } from "../../spec/diagnostic";
import { isDeferred, resolveSecret } from "../../spec/secret";
import { holds } from "../cluster/catalog";
import { storageOf } from "../codec/volume";
import { typeOf } from "../storage-types";
import { check } from "../vm/check/check";
import { type CheckedVm, diagnosticsOf, type Problem, useOneOf } from "../vm/check/checked-vm";
import { cloneProblems, inactiveStorages, replicationProblems, templateProblems } from "../vm/check/disks";
import { Facts } from "../vm/check/facts";
import { type Grant, grant, grantsFor, type Need, ofSetting, onVm } from "../vm/check/privileges";
import { needsRoot } from "../vm/check/root-only";
import type { StorageNeed } from "../vm/check/storage";
import { diskAt } from "../vm/codec/devices";
import { configKeyOf } from "../vm/codec/settings";
import type { DriverContext } from "../vm/context";
import { propOfPart } from "../vm/rules/hardware";
import { bootDiskStep, changeOf } from "../vm/rules/steps";
import { proxmoxContainers } from "./rules";
import { containerValueProblems } from "./values";

export function checkContainers(
  context: DriverContext,
  plans: readonly VmPlan[],
  observed: readonly ObservedVm[],
  all: readonly ResourcePlan[],
): Promise<Diagnostic[]> {
  return check(context, plans, observed, all, {
    platform: proxmoxContainers,
    needs: (_, container) =>
      Promise.resolve(container.plan.steps.flatMap((step) => needsOf(step, container))),
    problems,
    grants,
    rootOnly: onlyForRoot,
  });
}

const LEAST_PASSWORD_LENGTH = 5;

async function problems(facts: Facts, container: CheckedVm): Promise<Problem[]> {
  const found = await Promise.all([
    archiveProblem(facts, container),
    templateStorageProblem(facts, container),
    cloneProblems(facts, container),
    replicationProblems(facts, container),
    inactiveStorages(facts, container),
  ]);
  return [
    ...containerValueProblems(container),
    ...passwordProblems(facts.context, container),
    ...templateProblems(facts, container),
    ...found.flat(),
  ];
}

function needsOf(step: Step, { plan, base }: CheckedVm): StorageNeed[] {
  const need = (storage: string | undefined, prop: string, bytes?: number): StorageNeed => ({
    storage,
    content: "rootdir",
    prop,
    bytes,
  });
  if (step.type === "create") {
    if (step.archive) return [need(step.storage, diskProp(BOOT_DISK), step.archive.sizeBytes)];
    return step.template?.linked
      ? []
      : (base?.disks ?? []).map((disk) => need(step.storage ?? disk.storage, "template", disk.sizeBytes));
  }
  if (step.type === "add-disk") return [need(step.storage, diskProp(step.name), step.sizeBytes)];
  if (step.type === "move-disk") return [need(step.after, diskProp(step.name), step.sizeBytes)];
  if (step.type !== "grow-disk" || step.beforeBytes === undefined) return [];
  const { storage } = plan.slots.find(({ slot, status }) => slot === step.slot && status === "ours") ?? {};
  return [need(storage, diskProp(step.name), step.afterBytes - step.beforeBytes)];
}

/** The template's file that the plan unpacks. */
function archiveOf({ create, plan }: CheckedVm): string | undefined {
  const source = bootDiskStep(plan.steps)?.source;
  return source?.kind === "archive" ? source.volume : create?.archive?.volume;
}

async function archiveProblem(facts: Facts, container: CheckedVm): Promise<Problem> {
  const { node } = container;
  const volume = archiveOf(container);
  if (volume === undefined || isPutBy(facts.plans, { volume, node })) return undefined;
  const storage = await facts.catalog.activeStorage(node, storageOf(volume));
  const files =
    storage && holds(storage, "vztmpl")
      ? await facts.volumes(node, storage.storage, { content: "vztmpl" })
      : [];
  if (files.includes(volume)) return undefined;
  const fix = `${useOneOf(files.toSorted().slice(0, 10)) ?? "Download it there."} Or declare a ContainerTemplate.`;
  return { code: "template-missing", prop: "template", summary: `${node} has no template ${volume}.`, fix };
}

/** The call that makes a template has no task to say that it failed. */
async function templateStorageProblem({ catalog }: Facts, { plan, node }: CheckedVm): Promise<Problem> {
  if (!changeOf(plan.steps, "template")) return undefined;
  const storages = await Promise.all(
    plan.slots.filter(({ status }) => status !== "kept").map(({ storage }) => catalog.storage(node, storage)),
  );
  const unfit = storages.find((storage) => storage && typeOf(storage).lacksLinkedClones);
  const summary = `It has a volume on "${unfit?.storage}", and a storage of type ${unfit?.type} holds no template container.`;
  return (
    unfit && { code: "storage-format", prop: "proxmox.isTemplate", summary, fix: "State another `storage`." }
  );
}

function passwordProblems({ options }: DriverContext, container: CheckedVm): Finding[] {
  const password = container.spec?.container?.password;
  if (!password || archiveOf(container) === undefined || isDeferred(password, options.env)) return [];
  const found = diagnosticsOf(() => {
    if (resolveSecret(password, options.env).length >= LEAST_PASSWORD_LENGTH) return;
    const summary = `Proxmox takes no password of fewer than ${LEAST_PASSWORD_LENGTH} characters.`;
    throw new SlotwiseError({ code: "value-refused", summary, fix: "Use a longer one." });
  });
  return found.map((each) => ({ ...each, prop: "password" }));
}

const PRIVILEGE_OF_KEYS: readonly (readonly [privilege: string, keys: RegExp])[] = [
  ["VM.Config.CPU", /^(?:cores|cpulimit|cpuunits)$/],
  ["VM.Config.Memory", /^(?:memory|swap)$/],
  ["VM.Config.Network", /^(?:name|nameserver|searchdomain)$/],
  ["VM.Allocate", /^features\./],
];

function ofContainerSetting(key: string): Need[] {
  const privilege = PRIVILEGE_OF_KEYS.find(([, keys]) => keys.test(key))?.[0];
  return privilege ? [onVm(privilege)] : ofSetting(key);
}

function grants(container: CheckedVm, needs: readonly StorageNeed[]): Grant[] {
  const { spec, create, after, plan } = container;
  const archive = archiveOf(container);
  const all = grantsFor(container, needs, ofContainerSetting);
  if (archive === undefined) return all;
  const pool = spec?.proxmox?.pool;
  // A rebuild unpacks it by way of a container with another id.
  const paths = [create ? `/vms/${plan.id}` : "/vms", ...(pool ? [`/pool/${pool}`] : [])];
  return [
    ...all,
    ...["VM.Allocate", "VM.Config.Disk", "VM.Config.Network"].map((privilege) => ({
      paths,
      privileges: [privilege],
    })),
    grant(
      `/storage/${storageOf(archive)}`,
      "Datastore.Audit",
      "Datastore.AllocateSpace",
      "Datastore.Allocate",
    ),
    ...(after.settings.unprivileged === undefined ? [grant("/", "Sys.Modify")] : []),
  ];
}

function onlyForRoot(step: Step, { live, after }: CheckedVm): Finding[] {
  if (step.type === "set") {
    const isPrivileged = after.settings.unprivileged === undefined;
    const isFeature =
      configKeyOf(step.key) === "features" && (isPrivileged || step.key !== "features.nesting");
    const what = `The setting ${step.key}${isFeature && isPrivileged ? " of a privileged container" : ""}`;
    return isFeature || step.key === "hookscript" ? [needsRoot(step.prop, what)] : [];
  }
  if (step.type === "attach-disk" && step.hostDisk)
    return [needsRoot(diskProp(step.name), `The host's folder ${step.volume}`)];
  if (step.type === "update-device" && live && diskAt(live, step.slot)?.hostDisk)
    return [needsRoot(diskProp(step.name), `An option of the host's folder at ${step.slot}`)];
  return "kind" in step && step.kind === "device"
    ? [needsRoot(propOfPart(step), "A device of the host")]
    : [];
}

import type { BootSource, Step } from "../../../kinds/guest/step";
import type { Finding } from "../../../spec/diagnostic";
import { Memo } from "../../../spec/memo";
import { permissionsReply } from "../../cluster/replies";
import { storageOf } from "../../codec/volume";
import { BUILT_IN } from "../codec/devices";
import { configKeyOf } from "../codec/settings";
import type { DriverContext } from "../context";
import { SETTINGS } from "../props/settings";
import { attachedSeed } from "../read/seed-index";
import { changesInstanceId } from "../rules/review";
import { type CheckedVm, type WrittenDevice, writtenDevice } from "./checked-vm";
import type { StorageNeed } from "./storage";

/** Any one of `privileges` on any one of `paths` will do. */
export interface Grant {
  readonly paths: readonly string[];
  readonly privileges: readonly string[];
}

/** Without `paths` it is on the VM, or on its pool. */
export type Need = Pick<Grant, "privileges"> & Partial<Grant>;

export const onVm = (...privileges: string[]): Need => ({ privileges });
export const grant = (path: string, ...privileges: string[]): Grant => ({ paths: [path], privileges });

/** For the keys that only `extra` reaches. The others have their rows. */
const PRIVILEGE_OF_KEYS: readonly (readonly [privilege: string, keys: RegExp])[] = [
  ["VM.Config.CPU", /^(?:cpulimit|cpuunits|smp|vcpus)$/],
  ["VM.Config.Memory", /^shares$/],
  ["VM.Config.Disk", /^(?:boot|bootdisk|efidisk0)$/],
  ["VM.Config.HWType", /^(?:acpi|kvm|smbios1|watchdog|audio0)$/],
];

export function grantsFor(vm: CheckedVm, needs: readonly StorageNeed[], ofKey = ofSetting): Grant[] {
  const { plan, spec, live } = vm;
  const pool = spec?.proxmox?.pool;
  const paths = [`/vms/${plan.id}`, ...(pool ? [`/pool/${pool}`] : [])];
  // Deleting what no config refers to takes more than making it.
  const toDelete = (volume: string): Grant => grant(`/storage/${storageOf(volume)}`, "Datastore.Allocate");
  const seed = live && plan.action !== "create" ? attachedSeed(live) : undefined;
  const toDropSeed = seed ? [toDelete(seed.volume)] : [];
  const loose = (live?.spareVolumes ?? []).flatMap(({ reference, volume }) => (reference ? [] : [volume]));
  const toImport = (source: BootSource | undefined): Need[] => {
    if (source?.kind !== "template") return [];
    const toStageClone =
      source.node === vm.node ? [] : [onVm("VM.Allocate"), onVm("VM.Migrate"), onVm("VM.Clone")];
    return [grant(`/vms/${source.id}`, "VM.Clone"), ...toStageClone];
  };
  const inHa = live?.settings.ha === "on";

  const ofStep = (step: Step): Need[] => {
    switch (step.type) {
      case "create":
        return [
          onVm("VM.Allocate"),
          onVm("VM.Audit"),
          onVm("VM.Config.Options"),
          ...(step.template && live ? [grant(`/vms/${step.template.id}`, "VM.Clone")] : []),
        ];
      case "destroy":
        return [
          onVm("VM.Allocate"),
          ...(plan.running ? [onVm("VM.PowerMgmt")] : []),
          ...toDropSeed,
          ...loose.map(toDelete),
        ];
      case "release":
      case "record":
        return [onVm("VM.Config.Options")];
      case "set":
        return ofKey(step.key);
      case "add-disk":
        return [onVm("VM.Config.Disk"), ...toImport(step.source)];
      case "attach-disk":
      case "detach-disk":
      case "grow-disk":
      case "move-disk":
        return [onVm("VM.Config.Disk")];
      case "erase-disk":
        return [loose.includes(step.volume) ? toDelete(step.volume) : onVm("VM.Config.Disk")];
      case "add-device":
      case "update-device":
      case "remove-device":
        return [
          ...writtenDevice(step, vm).flatMap(ofDevice),
          ...(step.slot === seed?.slot ? toDropSeed : []),
        ];
      case "migrate":
        return [onVm("VM.Migrate"), ...toDropSeed];
      case "shutdown":
        return [onVm("VM.PowerMgmt"), ...(inHa ? [grant("/", "Sys.Console")] : [])];
      case "start":
        return [onVm("VM.PowerMgmt")];
      case "erase-file":
        return [toDelete(step.volume)];
      case "hook":
      case "await-return":
      case "tidy":
        return [];
    }
  };
  const agent =
    spec?.waitFor && !vm.isContainer
      ? [onVm("VM.GuestAgent.Audit", "VM.GuestAgent.Unrestricted", "VM.Monitor")]
      : [];
  const renewsCloudInit =
    plan.running &&
    live?.devices.some(({ options }) => options.source === BUILT_IN) &&
    plan.steps.some(changesInstanceId);
  return [
    ...plan.steps.flatMap(ofStep),
    ...needs.flatMap(ofStorage),
    ...agent,
    ...(renewsCloudInit ? [onVm("VM.Config.Cloudinit")] : []),
  ].map((need) => ({ paths, ...need }));
}

function ofStorage({ storage, content }: StorageNeed): Need[] {
  if (storage === undefined) return [];
  const path = `/storage/${storage}`;
  const toWrite =
    content === "images" || content === "rootdir" ? "Datastore.AllocateSpace" : "Datastore.AllocateTemplate";
  return [grant(path, "Datastore.Audit", "Datastore.Allocate"), grant(path, toWrite)];
}

export function ofSetting(settingKey: string): Need[] {
  const key = configKeyOf(settingKey);
  if (key === "ha") return [grant("/", "Sys.Console"), grant("/", "Sys.Audit")];
  if (key === "firewall") return [onVm("VM.Config.Network")];
  if (key === "startup") return [onVm("VM.Config.Options"), grant("/", "Sys.Modify")];
  if (key === "citype" || key === "cicustom") return [onVm("VM.Config.Cloudinit", "VM.Config.Network")];
  const privileges =
    SETTINGS.rowAt(key)?.privileges ?? PRIVILEGE_OF_KEYS.find(([, keys]) => keys.test(key))?.[0];
  // For a key that we do not know, Proxmox has the last word.
  return privileges?.length ? [onVm(...[privileges].flat())] : [];
}

function ofDevice({ kind, before, after }: WrittenDevice): Need[] {
  if (kind === "disk") return [onVm("VM.Config.Disk")];
  if (kind === "nic") return [onVm("VM.Config.Network")];
  if (kind === "cdrom")
    return [
      onVm("VM.Config.CDROM"),
      ...([before.source, after.source].includes(BUILT_IN) ? [onVm("VM.Config.Cloudinit")] : []),
    ];
  return [
    onVm("VM.Config.HWType"),
    ...(after.mapping ? [grant(`/mapping/${kind}/${after.mapping}`, "Mapping.Use")] : []),
  ];
}

/** The login's privileges: one read for the usual case, and an exact one before anything is called missing. */
export class Permissions {
  private readonly reads = new Memo<Record<string, Record<string, boolean>>>();

  constructor(private readonly context: Pick<DriverContext, "client">) {}

  async lacks({ paths, privileges }: Grant): Promise<Finding | undefined> {
    const all = await this.read("");
    if (paths.some((path) => privileges.some((privilege) => inherits(all, path, privilege))))
      return undefined;
    for (const path of paths) {
      const exact = (await this.read(path))[path] ?? {};
      if (privileges.some((privilege) => privilege in exact)) return undefined;
    }
    const fix = "Grant it. A token with privilege separation needs the grant as well as its user.";
    return { code: "privilege-missing", summary: `This login lacks ${privileges[0]} on ${paths[0]}.`, fix };
  }

  /** Destroying a guest drops every grant on it, which may be all that let this login make it. */
  async strandedBy(vmid: string | undefined): Promise<Finding | undefined> {
    const path = `/vms/${vmid}`;
    const { [path]: own, ...rest } = await this.read("");
    const inPool = (each: string): boolean =>
      /^\/pool(?:\/|$)/.test(each) && inherits(rest, each, "VM.Allocate");
    if (!own || !("VM.Allocate" in own)) return undefined;
    if (inherits(rest, path, "VM.Allocate") || Object.keys(rest).some(inPool)) return undefined;
    const summary = `This login has its rights on ${path} only from a grant there, which Proxmox removes with the guest. It could not make the guest again.`;
    return { code: "own-rights", summary, fix: "Grant it the same on /vms or on a pool first." };
  }

  private read(path: string): Promise<Record<string, Record<string, boolean>>> {
    return this.reads.get(path, () =>
      this.context.client.get("/access/permissions", permissionsReply, { path: path || undefined }),
    );
  }
}

/** The nearest path that is listed decides. */
function inherits(all: Record<string, Record<string, boolean>>, path: string, privilege: string): boolean {
  if (all[path]) return privilege in all[path];
  const segments = path.split("/");
  const above = segments.map((_, index) => segments.slice(0, -index - 1).join("/") || "/");
  return all[above.find((each) => all[each]) ?? ""]?.[privilege] === true;
}

import { diskProp } from "../../plan/declared";
import type { Step } from "../../plan/step";
import type { Finding } from "../../spec/diagnostic";
import { CLOUD_INIT } from "../codec/devices";
import { configKeyOf, isStateVolumeKey } from "../codec/settings";
import { Memo } from "../read/memo";
import { permissionsReply } from "../read/replies";
import { CLOUD_INIT_KEYS } from "../rules/effects";
import type { Session } from "../session";
import type { StorageNeed } from "./storage";
import { type CheckedVm, type WrittenDevice, writtenDevice } from "./subject";

/** Any one of `privileges` on any one of `paths` will do. */
export interface Grant {
  readonly paths: readonly string[];
  readonly privileges: readonly string[];
}

export const grant = (path: string, ...privileges: string[]): Grant => ({ paths: [path], privileges });

const words = (text: string): string[] => text.split(" ");
const ROOT_ONLY_KEYS =
  /^(?:args|hookscript|affinity|arch|hugepages|keephugepages|ivshmem|vmgenid|spice_enhancements|amd-sev|intel-tdx|parallel\d+)$/;
const PRIVILEGE_OF_KEYS: readonly (readonly [privilege: string, keys: readonly string[]])[] = [
  ["VM.Config.CPU", words("cores cpu cpulimit cpuunits numa smp sockets vcpus")],
  ["VM.Config.Memory", words("memory balloon shares")],
  ["VM.Config.Disk", words("boot bootdisk efidisk0 tpmstate0")],
  ["VM.Config.HWType", words("acpi hotplug kvm machine scsihw smbios1 tablet vga watchdog audio0 serial0")],
  ["VM.Allocate", ["template"]],
];

/** What only root@pam may write, and never with a token. */
export function rootOnly(step: Step, vm: CheckedVm): Finding[] {
  const finding = (prop: string | undefined, what: string, alternative = ""): Finding[] => [
    {
      code: "root-only",
      prop,
      summary: `${what} needs a password login as root@pam. No API token may write it, not even root's.`,
      fix: `${alternative}Log in with PROXMOX_VE_USERNAME=root@pam and PROXMOX_VE_PASSWORD for this one apply.`,
    },
  ];
  const byMapping = "Use a resource mapping (Datacenter > Resource Mappings) with `mapping` instead. Or: ";
  if (step.type === "set") {
    const key = configKeyOf(step.key);
    const isRawDevice =
      /^(?:hostpci|usb|serial)\d+$/.test(step.key) && ![undefined, "spice", "socket"].includes(step.after);
    return ROOT_ONLY_KEYS.test(key) || isRawDevice
      ? finding(step.prop, `The setting ${key}`, key.startsWith("hostpci") ? byMapping : "")
      : [];
  }
  const isHostDisk =
    step.type === "update-device" &&
    vm.live?.disks.some(({ slot, hostDisk }) => slot === step.slot && hostDisk);
  if ((step.type === "attach-disk" && step.hostDisk) || isHostDisk)
    return finding(diskProp(step.name), "A host disk");
  const isRaw = ({ host, romfile }: WrittenDevice["after"]): boolean =>
    (host !== undefined && host !== "spice") || romfile !== undefined;
  return writtenDevice(step, vm)
    .filter(
      ({ kind, before, after }) => (kind === "pci" || kind === "usb") && (isRaw(before) || isRaw(after)),
    )
    .flatMap(({ kind, name }) =>
      finding(`proxmox.${kind}[${name}]`, "A device given by its host address", byMapping),
    );
}

export function grantsFor(vm: CheckedVm, needs: readonly StorageNeed[]): Grant[] {
  const { plan, spec } = vm;
  const pool = spec?.proxmox?.pool;
  const onVm = (...privileges: string[]): Grant => ({
    paths: [`/vms/${plan.id}`, ...(pool ? [`/pool/${pool}`] : [])],
    privileges,
  });
  const ofStorage = ({ storage, content }: StorageNeed): Grant[] =>
    storage === undefined
      ? []
      : [
          grant(
            `/storage/${storage}`,
            content === "images" ? "Datastore.AllocateSpace" : "Datastore.AllocateTemplate",
          ),
        ];

  const ofStep = (step: Step): Grant[] => {
    switch (step.type) {
      case "create":
        return [
          onVm("VM.Allocate"),
          onVm("VM.Audit"),
          onVm("VM.Config.Options"),
          ...(step.template && vm.live ? [grant(`/vms/${step.template.id}`, "VM.Clone")] : []),
        ];
      case "destroy":
        return [onVm("VM.Allocate"), ...(plan.running ? [onVm("VM.PowerMgmt")] : [])];
      case "record":
        return [onVm("VM.Config.Options")];
      case "set":
        return ofSetting(step.key, step.after ?? step.before, onVm);
      case "add-disk":
      case "attach-disk":
      case "detach-disk":
      case "grow-disk":
      case "move-disk":
      case "erase-disk":
        return [onVm("VM.Config.Disk")];
      case "add-device":
      case "update-device":
      case "remove-device":
        return writtenDevice(step, vm).flatMap((device) => ofDevice(device, onVm));
      case "migrate":
        return [onVm("VM.Migrate")];
      case "shutdown":
      case "start":
        return [onVm("VM.PowerMgmt")];
      case "tidy":
        return [];
    }
  };
  const agent = spec?.waitFor
    ? [onVm("VM.GuestAgent.Audit", "VM.GuestAgent.Unrestricted", "VM.Monitor")]
    : [];
  return [...plan.steps.flatMap(ofStep), ...needs.flatMap(ofStorage), ...agent];
}

function ofSetting(
  settingKey: string,
  value: string | undefined,
  onVm: (...privileges: string[]) => Grant,
): Grant[] {
  const key = configKeyOf(settingKey);
  if (key === "pool")
    return [grant(`/pool/${value}`, "Pool.Allocate"), grant(`/pool/${value}`, "Pool.Audit")];
  if (key === "ha") return [grant("/", "Sys.Console")];
  if (key === "startup") return [onVm("VM.Config.Options"), grant("/", "Sys.Modify")];
  if (CLOUD_INIT_KEYS.has(key)) return [onVm("VM.Config.Cloudinit", "VM.Config.Network")];
  const privilege = PRIVILEGE_OF_KEYS.find(([, keys]) => keys.includes(key))?.[0];
  // For a key that we do not know, Proxmox has the last word.
  const isOption = words("name description tags agent bios ostype onboot protection").includes(key);
  return privilege || isOption || isStateVolumeKey(key) ? [onVm(privilege ?? "VM.Config.Options")] : [];
}

function ofDevice({ kind, name, after }: WrittenDevice, onVm: (...privileges: string[]) => Grant): Grant[] {
  if (kind === "disk") return [onVm("VM.Config.Disk")];
  if (kind === "nic") return [onVm("VM.Config.Network")];
  if (kind === "cdrom")
    return [
      onVm("VM.Config.CDROM"),
      ...(name === CLOUD_INIT && after.source === "built-in" ? [onVm("VM.Config.Cloudinit")] : []),
    ];
  return [
    onVm("VM.Config.HWType"),
    ...(after.mapping ? [grant(`/mapping/${kind}/${after.mapping}`, "Mapping.Use")] : []),
  ];
}

/** The login's privileges: one read for the usual case, and an exact one before anything is called missing. */
export class Permissions {
  private readonly reads = new Memo<Record<string, Record<string, boolean>>>();

  constructor(private readonly session: Session) {}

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

  private read(path: string): Promise<Record<string, Record<string, boolean>>> {
    return this.reads.get(path, () =>
      this.session.client.get("/access/permissions", permissionsReply, { path: path || undefined }),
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

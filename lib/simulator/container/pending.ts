import { complaintOf, fail } from "../errors";
import type { Cluster } from "../model/cluster";
import type { Container } from "../model/state";
import { noLog, type Log } from "../model/tasks";
import { familyOf } from "../schema/drive-options";
import { sectionsOf } from "../vm/config";
import { addUnused } from "../vm/detach";
import { isUnusedSlot, newDiskRequest, without } from "../vm/drive";
import { isNicSlot, plugProblem } from "../vm/nic";
import { dropIdlePending, sortedEntries, type Failures } from "../vm/pending";
import { writeConfig } from "./config";
import { isMountedIn, mountedFrom, parseMount, printMount, typeOfMount, type Mount } from "./mount";
import { nicsOf, parseNic, printNic } from "./nic";
import { assertMountable, eraseOwn, MountAllocation } from "./volumes";

/** These need nothing of the running container. Its guest sees a new hostname only after a restart. */
const ONLY_IN_THE_FILE = /^(cores|description|hookscript|hostname|lock|onboot|protection|startup|tags)$/;

/** Only the first ten NICs can be unplugged. */
const REMOVED_LIVE = /^(cpulimit|cpuunits|swap|net\d|unused\d+)$/;
const SET_LIVE = /^(cpulimit|cpuunits|memory|swap|net\d+)$/;

/** Takes what is staged in a draft into its config. What it does to volumes stays, whether or not the draft does. */
export class PendingChanges {
  constructor(
    private readonly cluster: Cluster,
    private readonly container: Container,
    private readonly draft: Container,
    private readonly log: Log = noLog,
  ) {}

  /** On a stopped container. Without `keys`, all that is staged. */
  apply(keys?: ReadonlySet<string>): Failures {
    const failures: Failures = {};
    const attempt = (key: string, work: () => void): void => {
      const complaint = (keys?.has(key) ?? true) ? complaintOf(work) : undefined;
      if (complaint) failures[key] = `unable to apply pending change ${key} : ${complaint}\n`;
    };
    for (const key of Object.keys(this.draft.deletions).toSorted()) attempt(key, () => this.remove(key));
    dropIdlePending(this.draft);
    for (const [key, value] of sortedEntries(this.draft.pending))
      attempt(key, () => this.set(key, value, false));
    return failures;
  }

  /** On a running container. What cannot change live stays staged, and that is no failure. */
  hotplug(keys: ReadonlySet<string>): Failures {
    const { config, pending, deletions } = this.draft;
    const failures: Failures = {};
    const attempt = (key: string, work: () => void): void => {
      const complaint = keys.has(key) ? complaintOf(work) : undefined;
      if (complaint) failures[key] = `unable to hotplug ${key}: ${complaint}\n`;
    };
    for (const [key, value] of sortedEntries(pending)) {
      if (ONLY_IN_THE_FILE.test(key)) attempt(key, () => this.set(key, value, true));
    }
    for (const key of Object.keys(deletions).toSorted()) {
      if (ONLY_IN_THE_FILE.test(key) || REMOVED_LIVE.test(key)) attempt(key, () => this.remove(key));
    }
    for (const [key, value] of sortedEntries(pending)) {
      const fillsEmptySlot = ["mp", "dev"].includes(familyOf(key)) && !(key in config);
      if (SET_LIVE.test(key) || fillsEmptySlot) attempt(key, () => this.set(key, value, true));
    }
    return failures;
  }

  private remove(key: string): void {
    const { draft } = this;
    const value = draft.config[key] ?? "";
    if (familyOf(key) === "mp") this.setAside(value);
    // A volume that something else of this container names only loses its entry.
    if (isUnusedSlot(key) && !sectionsOf(draft).some((section) => isMountedIn(section, value)))
      eraseOwn(this.cluster, draft, parseMount(value), this.log);
    delete draft.config[key];
    delete draft.deletions[key];
  }

  /** `rootfs` is taken as it comes: nothing is allocated for it, and the old root is forgotten. */
  private set(key: string, value: string, isLive: boolean): void {
    const { config, pending } = this.draft;
    const old = config[key];
    if (familyOf(key) === "mp") {
      config[key] = printMount(key, this.mount(key, parseMount(value), isLive));
      if (old !== undefined) this.setAside(old);
    } else if (isNicSlot(key)) {
      const nic = printNic(this.cluster, parseNic(value));
      if (isLive) this.plug(key, nic);
      config[key] = nic;
    } else config[key] = value;
    delete pending[key];
  }

  /** Unlike on a VM, another guest's volume becomes unused too. */
  private setAside(value: string): void {
    const mount = parseMount(value);
    if (typeOfMount(mount) === "volume") addUnused(this.draft, mount.file);
  }

  private mount(slot: string, mount: Mount, isLive: boolean): Mount {
    const { storages } = this.cluster;
    const { node } = this.draft;
    if (newDiskRequest(mount)) return new MountAllocation(this.cluster, this.draft, this.log).resolve(mount);
    if (typeOfMount(mount) !== "volume") return mount;
    if (isLive)
      assertMountable(storages.existing(node, mount.file), `/var/lib/lxc/.pve-staged-mounts/${slot}`);
    const volume = storages.locate(node, mount.file)?.volume;
    return volume ? { ...mountedFrom(mount, volume), file: mount.file } : without(mount, "size");
  }

  /** Proxmox writes the file as it goes, with all that is staged. So a later failure no longer takes that back. */
  private plug(slot: string, value: string): void {
    const { container, draft } = this;
    const nic = parseNic(value);
    const old = parseNic(draft.config[slot] ?? "");
    if (slot in draft.config && (old.hwaddr !== nic.hwaddr || old.name !== nic.name)) {
      delete draft.config[slot];
      writeConfig(container, draft);
    }
    const problem = plugProblem(this.cluster.node(draft.node), nic);
    if (problem) fail(problem);
    if (nicsOf(draft.config).some(([other, { name }]) => other !== slot && name === nic.name)) {
      const peer = `veth${draft.vmid}i${slot.replace("net", "")}p`;
      fail(`command 'lxc-device -n ${draft.vmid} add ${peer} ${nic.name}' failed: exit code 1`);
    }
    draft.config[slot] = value;
    writeConfig(container, draft);
  }
}

/** At a stop or a start. A change that fails stays staged. */
export function applyPending(cluster: Cluster, container: Container, log: Log = noLog): void {
  const failures = new PendingChanges(cluster, container, container, log).apply();
  for (const failure of Object.values(failures)) log(failure.trimEnd());
  writeConfig(container);
}

import { createHash } from "node:crypto";
import { Accounts } from "../access/accounts";
import { BackupJobs } from "../backup/jobs";
import { fail, forbid, withContext } from "../errors";
import { FirewallFiles } from "../firewall/files";
import { Mappings } from "../hardware/mappings";
import type { Release } from "../schema/field";
import { TIB } from "../schema/size";
import { Caller, ROOT } from "./caller";
import { Guests } from "./guests";
import { HaFiles } from "./ha";
import { FileLocks } from "./locks";
import { Logins } from "./logins";
import type { ClusterNode, Config, Container, Pool, State, Vm } from "./state";
import { StorageLocks, type StorageLockSettings } from "./storage-locks";
import { Storages } from "./storages";
import { Tasks } from "./tasks";

export interface Settings extends StorageLockSettings {
  readonly release: Release;
  readonly taskMs: number;
  readonly timeScale: number;
  readonly statisticsMs: number;
  readonly haRoundMs: number;
  readonly deadNodeMs: number;
  /** Of the certificate that is served, if there is one. */
  readonly fingerprint?: string;
  readonly onChange: () => void;
}

/** What the statistics daemon last saw, by vmid. An entry outlives its VM until the next round. */
export interface Statistics {
  readonly takenAt: number;
  readonly vms: ReadonlyMap<number, Readonly<Record<string, unknown>>>;
}

export const VERSIONS = {
  8: { qemu: "9.2.0", api: { release: "8.4", version: "8.4.21", repoid: "2a5fa54a8503f96d" } },
  9: { qemu: "11.1.4", api: { release: "9.2", version: "9.2.11", repoid: "14a22df35955d97d" } },
} as const;

type Version = NonNullable<State["proxmox"]>;

/** The nearest of those that are simulated. */
export const releaseOf = ({ release }: Version): Release => (Number.parseInt(release, 10) <= 8 ? 8 : 9);

export const memoryOn = ({ memory }: ClusterNode): number => memory ?? TIB;

/** Stopped, and with nothing in its file but `config`. */
export function freshVm(config: Config): Omit<Vm, "vmid" | "node" | "startCount"> {
  return { config, pending: {}, deletions: {}, snapshots: [], power: "stopped" };
}

/** How Proxmox's messages name a guest's type. */
export const wordFor = ({ type }: Pick<Vm, "type">): string => (type === "lxc" ? "CT" : "VM");

/** The simulated cluster: its state, and the ways to look things up in it. */
export class Cluster {
  readonly release: Release;
  readonly version: Version;
  readonly realms: readonly string[];
  readonly name: string;
  readonly nodes: Map<string, ClusterNode>;
  readonly vms: Map<number, Vm>;
  readonly containers: Map<number, Container>;
  readonly appliances?: Config[];
  readonly pools: Map<string, Pool>;
  readonly mappings: Mappings;
  readonly cpuModels: Set<string>;
  /** The VM that last started with each PCI device, by `node/device`. */
  readonly pciUsers = new Map<string, number>();
  readonly hostDisks: Record<string, number>;
  readonly options: Config;
  readonly storages: Storages;
  readonly accounts: Accounts;
  readonly logins: Logins;
  readonly firewall: FirewallFiles;
  readonly backupJobs: BackupJobs;
  readonly locks: FileLocks;
  readonly tasks: Tasks;
  readonly ha: HaFiles;
  /** What crashed nodes last reported of their VMs. */
  readonly lastSamples = new Map<number, Readonly<Record<string, unknown>>>();
  /** The crashed nodes that a request has already waited for. */
  readonly unrouted = new Set<string>();
  readonly guests = new Guests();
  readonly root: Caller = new Caller(this, ROOT);
  quorate: boolean;
  statistics?: Statistics;
  /** The node that the endpoint belongs to, while it is up. */
  preferredContact?: string;
  private readonly identity?: string;
  private readonly copied: Pick<State, "proxmox" | "realms">;

  constructor(
    state: State,
    readonly settings: Settings,
  ) {
    this.release = state.proxmox ? releaseOf(state.proxmox) : settings.release;
    this.version = state.proxmox ?? VERSIONS[this.release].api;
    this.realms = [...new Set(["pam", "pve", ...(state.realms ?? [])])];
    this.copied = { proxmox: state.proxmox, realms: state.realms };
    this.name = state.name;
    this.nodes = new Map(state.nodes.map((node) => [node.name, node]));
    this.vms = new Map(state.vms.map((vm) => [vm.vmid, vm]));
    this.containers = new Map(state.containers.map((container) => [container.vmid, container]));
    this.appliances = state.appliances;
    this.identity = state.identity;
    this.pools = new Map(state.pools.map((pool) => [pool.id, pool]));
    this.mappings = new Mappings(state.mappings, this.nodes);
    this.cpuModels = new Set(state.cpuModels);
    this.hostDisks = state.hostDisks;
    this.options = state.options;
    this.quorate = state.quorate;
    this.storages = new Storages(state.storages, state.volumes, settings.clock, new StorageLocks(settings));
    this.accounts = new Accounts(state.access, state.credentials, this.release);
    this.logins = new Logins(state.credentials, this.accounts, settings.clock);
    this.firewall = new FirewallFiles(state.firewall, settings.clock);
    this.backupJobs = new BackupJobs(state.backupJobs);
    this.ha = new HaFiles(state);
    this.locks = new FileLocks(settings.clock);
    this.tasks = new Tasks(state.tasks, this.locks, this.storages.locks, settings);
  }

  /** The node that clients talk to: the first one that is up, unless another was chosen. */
  get contactNode(): string {
    const names = [...(this.preferredContact ? [this.preferredContact] : []), ...this.nodes.keys()];
    return names.find((name) => this.isReachable(name)) ?? names[0] ?? "localhost";
  }

  isReachable(name: string): boolean {
    const { online, crashed } = this.node(name);
    return online && !crashed;
  }

  addressOf(name: string): string {
    return this.node(name).address ?? `192.0.2.${11 + [...this.nodes.keys()].indexOf(name)}`;
  }

  node(name: string): ClusterNode {
    return this.nodes.get(name) ?? fail(`no such cluster node '${name}'`);
  }

  /** Each node has a certificate of its own, by which a client can tell one cluster from another. */
  fingerprintOf(node: string): string {
    if (this.settings.fingerprint) return this.settings.fingerprint;
    const hex = this.identity
      ? createHash("sha256").update(`${this.identity}/${node}`).digest("hex")
      : "0".repeat(64);
    return hex.toUpperCase().replace(/..(?!$)/g, "$&:");
  }

  /** VMs and containers share one range of ids. */
  isTaken(vmid: number): boolean {
    return this.vms.has(vmid) || this.containers.has(vmid);
  }

  findVm(node: string, vmid: number): Vm | undefined {
    const vm = this.vms.get(vmid);
    return vm?.node === node ? vm : undefined;
  }

  /** A VM on another node is as absent as one that does not exist. */
  vm(node: string, vmid: number): Vm {
    return (
      this.findVm(node, vmid) ??
      fail(`Configuration file 'nodes/${node}/qemu-server/${vmid}.conf' does not exist`)
    );
  }

  /** The same, in the words of the calls that first ask whether the VM runs. */
  vmProcess(node: string, vmid: number): Vm {
    return (
      this.findVm(node, vmid) ?? fail(`unable to find configuration file for VM ${vmid} on node '${node}'`)
    );
  }

  container(node: string, vmid: number): Container {
    const container = this.containers.get(vmid);
    return container?.node === node
      ? container
      : fail(`Configuration file 'nodes/${node}/lxc/${vmid}.conf' does not exist`);
  }

  /** The VM or container with that id, on any node. */
  guest(vmid: number): Vm | undefined {
    return this.vms.get(vmid) ?? this.containers.get(vmid);
  }

  allGuests(): Vm[] {
    return [...this.vms.values(), ...this.containers.values()];
  }

  assertFree(vmid: number): void {
    const other = this.guest(vmid);
    if (other) fail(`${wordFor(other)} ${vmid} already exists on node '${other.node}'`);
  }

  addVm(node: string, vmid: number, config: Config): Vm {
    withContext(`unable to create VM ${vmid} - `, () => this.assertFree(vmid));
    const vm: Vm = { vmid, node, ...freshVm(config), startCount: 0 };
    this.vms.set(vmid, vm);
    return vm;
  }

  addContainer(node: string, vmid: number, config: Config): Container {
    this.assertFree(vmid);
    const container: Container = { type: "lxc", vmid, node, ...freshVm(config), startCount: 0 };
    this.containers.set(vmid, container);
    return container;
  }

  /** What goes with a guest that is destroyed, with or without `purge`. */
  forgetGuest(vmid: number): void {
    this.accounts.forgetPath(`/vms/${vmid}`);
    this.firewall.removeGuest(vmid);
  }

  assertPoolExists(pool: string | undefined): void {
    if (pool !== undefined && !this.pools.has(pool)) forbid(`pool '${pool}' does not exist`);
  }

  /** How long one of Proxmox's own waits lasts here. */
  scaledMs(seconds: number): number {
    return seconds * 1000 * this.settings.timeScale;
  }

  toState(): State {
    return {
      ...this.copied,
      identity: this.identity,
      name: this.name,
      nodes: [...this.nodes.values()],
      storages: [...this.storages.definitions.values()],
      volumes: this.storages.allStores().flatMap((store) => store.all()),
      vms: [...this.vms.values()],
      containers: [...this.containers.values()],
      appliances: this.appliances,
      pools: [...this.pools.values()],
      mappings: this.mappings.toState(),
      cpuModels: [...this.cpuModels],
      ha: this.ha.toState(),
      hostDisks: this.hostDisks,
      options: this.options,
      quorate: this.quorate,
      credentials: this.logins.credentials,
      access: this.accounts.toState(),
      firewall: this.firewall.toState(),
      backupJobs: this.backupJobs.toState(),
      tasks: this.tasks.toState(),
    };
  }
}

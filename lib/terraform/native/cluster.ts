import type { Layout } from "../../kinds/guest/layout";
import type { VmPlatform } from "../../kinds/guest/platform";
import { vmsOf, type VmSpec } from "../../kinds/guest/spec";
import { compareNaturally } from "../../slots/bus";
import type { LockedCluster, LockedResource } from "../../slots/lock";
import { LOCK_FILE_NAME } from "../../slots/lock-file";
import type { ClusterSpec } from "../../spec/cluster";
import type { Diagnostic } from "../../spec/diagnostic";
import type { VmAttribute } from "../../kinds/guest/reference";
import { type Answer, answer } from "./attributes";
import { completeDevices, macsIn, rememberDevices, unlessToken } from "./devices";
import { ProviderDiagnostics } from "./diagnostics";
import { checkDevices, checkRename } from "./hazards";
import { blockName, type Body, toJson, unlessEmpty } from "./json";
import { MacPool } from "./macs";
import type { NativeContext, NativeProvider, NativeVm, Part } from "./provider";
import { SharedBlocks } from "./shared-blocks";
import { sizedLater, slotGuard } from "./slot-guard";
import { assignVmids } from "./vmids";

/** One VM of a cluster that has no mistakes so far. */
export interface VmInput {
  readonly spec: VmSpec;
  readonly layout: Layout;
  /** Its entry in the lock before this synth. */
  readonly before?: LockedResource;
  readonly reads: readonly VmAttribute[];
  /** Addresses of what it waits for, other than VMs of its own cluster. */
  readonly dependsOn: readonly string[];
}

interface NativeInput {
  readonly provider: NativeProvider;
  readonly platform: VmPlatform;
  readonly cluster: ClusterSpec;
  readonly vms: readonly VmInput[];
  /** The cluster's entry in the lock before this synth. */
  readonly locked?: LockedCluster;
  readonly isLockFrozen: boolean;
}

export interface Emission {
  /** A fragment of cdk.tf.json, which may hold tokens. */
  readonly json: Body;
  readonly diagnostics: readonly Diagnostic[];
  /** The next entries of the declared VMs, by key. */
  readonly locked: ReadonlyMap<string, LockedResource>;
  /** One for each of a VM's `reads`, by key. */
  readonly answers: ReadonlyMap<string, readonly Answer[]>;
}

/** It follows from the VM's identity alone, so moving constructs about changes no address. */
export const vmAddress = ({ resourceType }: NativeProvider, owner: string, key: string): string =>
  `${resourceType}.${blockName(owner, key)}`;

export function emitCluster(input: NativeInput): Emission {
  const { provider, platform, cluster, vms, locked, isLockFrozen } = input;
  const { owner } = cluster;
  const diagnostics: Diagnostic[] = [];
  const reportAt = (path: string): ProviderDiagnostics =>
    new ProviderDiagnostics(diagnostics, path, provider.title);
  // Always an alias. With a default provider, the VMs of a cluster that has left the stack would be
  // looked for, and destroyed, on whichever cluster took its place.
  const alias = blockName(owner);
  const providerAddress = `${provider.localName}.${alias}`;
  const shared = new SharedBlocks(owner, providerAddress);
  const context = { cluster, shared, report: reportAt(cluster.path), isLockFrozen };
  const connection = provider.connection(context);
  checkProtectedVms(context, locked);

  const macs = new MacPool(provider.macRange, [
    ...[...(locked?.resources.values() ?? [])].flatMap(macsIn),
    ...vmsOf(cluster).flatMap(({ nics = [] }) => nics.flatMap(({ mac }) => mac ?? [])),
  ]);
  // By key, so that the order of declaration decides no MAC and no vmid.
  const sorted = vms.toSorted((a, b) => compareNaturally(a.spec.key, b.spec.key));
  const vmids = assignVmids(context, sorted, locked);

  const emitted = sorted.map(({ spec, layout, reads, dependsOn }) => {
    const { vmid, before } = vmids.get(spec.key) ?? {};
    const vm: NativeVm = {
      ...context,
      spec,
      before,
      reads,
      report: reportAt(spec.path),
      address: vmAddress(provider, owner, spec.key),
      devices: completeDevices({ owner, platform, spec, layout, before, macs }),
      removed: layout.locked.devices.filter(({ removed }) => removed),
      vmid,
    };
    checkRename(vm, locked);
    const { body, next, answers } = emitVm(provider, vm, layout);
    const name = blockName(owner, spec.key);
    const guard = slotGuard(vm, next.devices);
    const after = spec.after.map((key) => vmAddress(provider, owner, key));
    const resource = {
      ...body,
      provider: providerAddress,
      depends_on: [guard.address, ...after, ...dependsOn],
    };
    return { vm, name, resource, guard, next, answers };
  });
  checkMacs(emitted.map(({ vm }) => vm));

  const resources = {
    [provider.resourceType]: Object.fromEntries(emitted.map(({ name, resource }) => [name, resource])),
    null_resource: Object.fromEntries(emitted.flatMap(({ guard }) => Object.entries(guard.resources))),
  };
  const renames = sorted.flatMap(({ spec: { key, formerly } }) =>
    formerly === undefined
      ? []
      : { from: vmAddress(provider, owner, formerly), to: vmAddress(provider, owner, key) },
  );
  const moved = [...renames, ...emitted.flatMap(({ guard }) => guard.moved)];

  const { localName, source, version } = provider;
  const json = toJson({
    terraform: { required_version: ">= 1.5", required_providers: { [localName]: { source, version } } },
    provider: { [localName]: [{ ...connection, alias }] },
    ...shared.blocks,
    resource: emitted.length > 0 ? resources : undefined,
    moved: unlessEmpty(moved),
  });
  return {
    json,
    diagnostics,
    locked: new Map(emitted.map(({ vm, next }) => [vm.spec.key, next])),
    answers: new Map(emitted.map(({ vm, answers }) => [vm.spec.key, answers])),
  };
}

function emitVm(
  provider: NativeProvider,
  vm: NativeVm,
  layout: Layout,
): { body: Body; next: LockedResource; answers: Answer[] } {
  const { spec, devices, report } = vm;
  if (spec.hooks) report.unsupported("hooks", "runs no program around a stop or a start");
  if (spec.whenRemoved && spec.whenRemoved !== "destroy")
    report.unsupported("whenRemoved", "destroys a VM that has left the stack");
  if (spec.adopt) {
    const fix = 'Use terraform: "bridge", or `terraform import`.';
    report.unsupported("adopt", "cannot take over a VM without overwriting what the stack leaves out", fix);
  }
  checkDevices(vm);

  const defaultNic = devices.find(({ kind, implicit }) => kind === "nic" && implicit);
  const isProtected = spec.preventDestroy || devices.some(({ disk }) => disk?.preventDestroy);
  const parts: Part[] = [
    { madeWith: { defaultMac: defaultNic?.mac, defaultNetwork: unlessToken(defaultNic?.place) } },
    ...provider.parts.map((partOf) => partOf(vm)),
    isProtected ? { lifecycle: { prevent_destroy: true } } : {},
  ];
  const attributes = merge(parts.map((part) => part.attributes));
  const lifecycle = merge(parts.map((part) => part.lifecycle));
  const madeWith = merge(parts.map((part) => part.madeWith));
  const ignored = parts.flatMap((part) => part.ignored ?? []);
  return {
    body: { ...attributes, lifecycle: { ...lifecycle, ignore_changes: ignored } },
    next: {
      devices: rememberDevices(layout, devices),
      madeWith: {
        ...madeWith,
        preventDestroy: lifecycle.prevent_destroy ? "true" : undefined,
        sizedLater: sizedLater(vm).join() || undefined,
      },
    },
    answers: vm.reads.map((attribute) => answer(provider, vm, attribute)),
  };
}

function merge<Value>(
  records: readonly (Readonly<Record<string, Value>> | undefined)[],
): Record<string, Value> {
  return Object.fromEntries(records.flatMap((record) => Object.entries(record ?? {})));
}

/** `prevent_destroy` leaves the JSON together with its resource, so only the lock can still object. */
function checkProtectedVms({ cluster, report }: NativeContext, locked: LockedCluster | undefined): void {
  const declared = new Set(cluster.resources.flatMap(({ key, formerly }) => [key, formerly]));
  for (const [key, { madeWith }] of locked?.resources ?? []) {
    if (declared.has(key) || !madeWith?.preventDestroy) continue;
    report.refuse({
      code: "native-vm-protected",
      summary: `"${key}" has left the stack, so Terraform would destroy it, but it had preventDestroy.`,
      fix: `Declare it again, and synth with preventDestroy: false first. If it is gone, delete its lines in ${LOCK_FILE_NAME}.`,
    });
  }
}

/** A stated MAC may be one that the lock gave to another NIC, and so may a merge of two branches. */
function checkMacs(vms: readonly NativeVm[]): void {
  const holders = new Map<string, string>();
  for (const { spec, devices, report } of vms) {
    for (const { mac, prop } of devices) {
      if (mac === undefined || unlessToken(mac) === undefined) continue;
      const holder = holders.get(mac);
      holders.set(mac, `${spec.path} ${prop}`);
      if (holder === undefined) continue;
      const summary = `The MAC ${mac} is also that of ${holder}.`;
      report.refuse({ code: "mac-clash", prop, summary, fix: "State another `mac` on one of them." });
    }
  }
}

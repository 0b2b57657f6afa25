import { isGuestKind } from "./words";

/** What is true of a VM now, for `slotwise output` and for the bridge's tokens. */
export interface VmOutput {
  readonly name: string;
  /** A number where the platform numbers its VMs, and else a UUID. */
  readonly vmid: number | string;
  readonly node: string;
  readonly running: boolean;
  readonly tags: readonly string[];
  readonly user?: string;
  /** By name. */
  readonly nics: Readonly<Record<string, NicOutput>>;
  readonly disks: Readonly<Record<string, DiskOutput>>;
}

export interface NicOutput {
  readonly slot: string;
  readonly mac?: string;
  /** Bare. The declared one if it is static, else what the guest reports, if it does. */
  readonly address?: string;
  readonly address6?: string;
}

export interface DiskOutput {
  readonly slot: string;
  readonly volume: string;
  readonly storage?: string;
  readonly sizeBytes?: number;
  readonly devicePath?: string;
  /** Where a container has it mounted. */
  readonly path?: string;
}

/** The VMs and containers among a run's outputs. */
export function vmOutputs(
  outputs: ReadonlyMap<string, ReadonlyMap<string, object>>,
): ReadonlyMap<string, VmOutput> {
  // Each kind's driver has made its own, which the engine passes on unseen.
  const guests = [...outputs].flatMap(([kind, byKey]) => (isGuestKind(kind) ? [...byKey] : []));
  return new Map(guests) as Map<string, VmOutput>;
}

/** What is true of a VM now, for `slotwise output` and for the bridge's tokens. */
export interface VmOutput {
  readonly name: string;
  /** A number on Proxmox, the instance UUID on vSphere. */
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
}

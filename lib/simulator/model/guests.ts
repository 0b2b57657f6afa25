export interface GuestAddress {
  readonly "ip-address": string;
  readonly "ip-address-type": "ipv4" | "ipv6";
  readonly prefix: number;
}

/** One interface, as the QEMU guest agent reports it. */
export interface GuestInterface {
  readonly name: string;
  readonly "hardware-address"?: string;
  readonly "ip-addresses"?: readonly GuestAddress[];
}

/** How the operating system inside a VM or a container behaves. */
export interface Guest {
  readonly obeysShutdown: boolean;
  readonly releasesDevices: boolean;
  /** Whether the agent is installed. It answers only if the VM's `agent` option is on as well. */
  readonly agent: boolean;
  /** For a container: whether a resize also grows the file system. If not, its task only logs that. */
  readonly growsFileSystems?: boolean;
  /** The mark of the one disk that boots. Without that disk the VM runs, and its agent never answers. */
  readonly bootsOnlyFrom?: string;
  /** Reported after the loopback interface, in place of what the VM's config implies. */
  readonly interfaces?: readonly GuestInterface[];
}

const WELL_BEHAVED: Guest = {
  obeysShutdown: true,
  releasesDevices: true,
  agent: true,
  growsFileSystems: true,
};

export class Guests {
  private readonly quirks = new Map<number | "default", Partial<Guest>>();

  set(which: number | "default", quirks: Partial<Guest>): void {
    this.quirks.set(which, { ...this.quirks.get(which), ...quirks });
  }

  of(vmid: number): Guest {
    return { ...WELL_BEHAVED, ...this.quirks.get("default"), ...this.quirks.get(vmid) };
  }
}

// vcsim runs no guests. These are scripted: what VMware Tools says, one report for each time that it is asked.
import { node, typed } from "./xml";

export interface GuestNic {
  mac: string;
  /** A string is an address in the preferred state. */
  addresses: (string | { address: string; state: string })[];
  /** As old Tools do: only in the deprecated list. */
  isPlain?: boolean;
  connected?: boolean;
}

export interface GuestReport {
  ipAddress?: string;
  nics?: GuestNic[];
}

export interface GuestScript {
  hasTools?: boolean;
  ignoresShutdown?: boolean;
  /** It has its CD mounted. */
  locksCd?: boolean;
  /** What its VM asks when it is powered on. */
  asksAtStart?: string;
  /** The type of the event that its customization ends with. */
  customization?: string;
  /** From the VM's MACs, in the order of its NICs. The last report repeats. */
  reports?: (macs: string[]) => GuestReport[];
}

export class Guests {
  readonly #scripts = new Map<string, GuestScript & { asked: number }>();

  /** By the VM's name, so that a script can be ready before its VM exists. */
  script(name: string, script: GuestScript) {
    this.#scripts.set(name, { ...script, asked: 0 });
  }

  of(name: string) {
    return { hasTools: true, asked: 0, ...this.#scripts.get(name) };
  }

  /** The `guest.*` properties. Reading `guest.net` moves the script on. */
  properties(vm: { name: string; isOn: boolean; macs: string[] }, paths: string[]) {
    const { hasTools, reports, asked } = this.of(vm.name);
    const isReporting = vm.isOn && hasTools;
    const all = (isReporting && reports?.(vm.macs)) || [];
    const { ipAddress, nics = [] } = all[Math.min(asked, all.length - 1)] ?? {};
    const script = this.#scripts.get(vm.name);
    if (script && isReporting && paths.includes("guest.net")) script.asked += 1;
    return {
      "guest.toolsRunningStatus": typed(
        "xsd:string",
        isReporting ? "guestToolsRunning" : "guestToolsNotRunning",
      ),
      "guest.ipAddress": ipAddress === undefined ? undefined : typed("xsd:string", ipAddress),
      "guest.net": node("val", { $type: "ArrayOfGuestNicInfo", GuestNicInfo: nics.map(toNicInfo) }),
    };
  }
}

function toNicInfo({ mac, addresses, isPlain, connected = true }: GuestNic) {
  const entries = addresses.map((each) =>
    typeof each === "string" ? { address: each, state: "preferred" } : each,
  );
  const detailed = entries.map(({ address, state }) => ({ ipAddress: address, prefixLength: 24, state }));
  return {
    ipAddress: entries.map(({ address }) => address),
    macAddress: mac,
    connected,
    deviceConfigId: -1,
    ipConfig: isPlain ? undefined : { ipAddress: detailed },
  };
}

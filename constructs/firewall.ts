import type { Construct } from "constructs";
import { Resource, type ResourceProps } from "./resource";

/* Proxmox only. Every change is live. */

/** `"drop"` gives no answer, and `"reject"` a refusal. */
export type FirewallAction = "accept" | "drop" | "reject";

export type FirewallLogLevel =
  | "nolog"
  | "emerg"
  | "alert"
  | "crit"
  | "err"
  | "warning"
  | "notice"
  | "info"
  | "debug";

/** One rule. What it leaves unstated matches anything. */
export interface FirewallRuleProps {
  /** Its identity within its list: up to 40 letters, digits, `_`, `-` and `.`. */
  readonly name: string;
  /** Unstated: `"accept"`. */
  readonly action?: FirewallAction;
  /** Unstated: `"in"`, towards the guest. */
  readonly direction?: "in" | "out";
  /** Such as `"tcp"`, `"udp"`, `"icmp"` or `"icmpv6"`. */
  readonly protocol?: string;
  /** The destination's: a number, a range such as `"8000-8100"`, or a list of those. Needs `protocol`. */
  readonly port?: number | string | readonly (number | string)[];
  /** As `port`. */
  readonly sourcePort?: number | string | readonly (number | string)[];
  /** Such as `"echo-request"`. Needs an ICMP `protocol`. */
  readonly icmpType?: string;
  /** One of Proxmox's macros, such as `"DNS"`, in place of a protocol and ports. */
  readonly macro?: string;
  /**
   * An address, a network, a list of those, a range such as `"192.0.2.10-192.0.2.20"`, a set or an alias.
   * Those that exist already go by name: `"+office"` for a set, and `"gateway"` for an alias.
   */
  readonly source?: string | readonly string[] | IpSet | Alias;
  /** As `source`. */
  readonly destination?: string | readonly string[] | IpSet | Alias;
  /** Logs what it matches. Unstated: `"nolog"`. */
  readonly log?: FirewallLogLevel;
  /** `false` keeps it in the list, without effect. */
  readonly enabled?: boolean;
  /** One line, for people. */
  readonly comment?: string;
}

/** A guest's rule can also stand for a group, and be for one NIC. */
export interface GuestRuleProps extends FirewallRuleProps {
  /** A group, or the name of one that exists. Beside it only `name`, `nic`, `enabled` and `comment` may be stated. */
  readonly group?: SecurityGroup | string;
  /** A NIC's name, or the slot of one that has none. Unstated: every NIC. */
  readonly nic?: string;
}

/** A guest's firewall. It acts only while the datacenter's is on, which slotwise never changes. */
export interface FirewallProps {
  /** For inbound traffic that no rule matches. */
  readonly inbound: FirewallAction;
  /** For outbound traffic that no rule matches. Unstated: the template's, or `"accept"`. */
  readonly outbound?: FirewallAction;
  /** The first that matches decides. Other people's rules stay. */
  readonly rules?: readonly GuestRuleProps[];
  /** Lets the guest be a DHCP client. Unstated: the template's, or true. */
  readonly dhcp?: boolean;
  /** Lets IPv6 neighbour discovery through. Unstated: the template's, or true. */
  readonly ndp?: boolean;
  /** Lets the guest send router advertisements. Unstated: the template's, or false. */
  readonly routerAdvertisements?: boolean;
  /** Drops what the guest sends from another MAC than its NIC's. Unstated: the template's, or true. */
  readonly macFilter?: boolean;
  /** Drops what it sends from an address that Proxmox does not know as its own. Unstated: the template's, or false. */
  readonly ipFilter?: boolean;
  /** Logs what `inbound` refuses. Unstated: the template's, or `"nolog"`. */
  readonly logInbound?: FirewallLogLevel;
  /** Logs what `outbound` refuses. Unstated: the template's, or `"nolog"`. */
  readonly logOutbound?: FirewallLogLevel;
}

export interface FirewallObjectProps extends ResourceProps {
  /** Its name on the cluster, which cannot change. Unstated: its key in lower case, joined by hyphens. */
  readonly name?: string;
  /** One line, for people. Unstated: whatever is there stays. */
  readonly comment?: string;
}

export interface AliasProps extends FirewallObjectProps {
  /** An address or a network. It cannot change between IPv4 and IPv6. */
  readonly address: string;
}

/** A name for one address or network, for rules and IP sets. */
export class Alias extends Resource {
  constructor(scope: Construct, id: string, props: AliasProps) {
    super(scope, id, "alias", props);
  }
}

export interface IpSetProps extends FirewallObjectProps {
  /** Addresses, networks and aliases, of both IP versions. Other people's entries stay. */
  readonly addresses: readonly (string | Alias)[];
  /** Holes in those networks. The narrowest entry that holds an address decides. */
  readonly except?: readonly (string | Alias)[];
}

/** A list of addresses, for a rule's `source` or `destination`. */
export class IpSet extends Resource {
  constructor(scope: Construct, id: string, props: IpSetProps) {
    super(scope, id, "ip-set", props);
  }
}

export interface SecurityGroupProps extends FirewallObjectProps {
  /** The first that matches decides. If none does, the guest's next rule is tried. */
  readonly rules: readonly FirewallRuleProps[];
}

/** Rules that several guests share. Its name has at most 18 characters. */
export class SecurityGroup extends Resource {
  constructor(scope: Construct, id: string, props: SecurityGroupProps) {
    super(scope, id, "security-group", props);
  }
}

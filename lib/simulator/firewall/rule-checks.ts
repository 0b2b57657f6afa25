import { complaintOf, fail, withContext } from "../errors";
import { spanOf, versionOf, type IpVersion } from "./addresses";
import { expandMacro, macroNamed } from "./macros";
import { checkPorts, commaSeparated, hasPorts, icmpVersionOf, isIcmpName } from "./protocols";
import { aliasReference, findAlias, findSet, setReference, type Scope } from "./references";
import type { Rule } from "./state";

/** Where a rule stands, as Proxmox's errors call it. */
export type RulePlace = "vm" | "ct" | "cluster" | "group";

export interface Findings {
  readonly ipversion?: IpVersion;
  /** The first complaint about each property, in the order in which Proxmox looks. */
  readonly errors: ReadonlyMap<string, string>;
  /** An alias is of the other IP version than the rest. Proxmox cannot even read such a rule. */
  readonly isUnreadable: boolean;
}

export const MIXED_VERSIONS = "detected mixed ipv4/ipv6 addresses in rule";

const LONGEST_NAME = 64;

const TYPES: Readonly<Record<RulePlace, readonly string[]>> = {
  vm: ["in", "out", "group"],
  ct: ["in", "out", "group"],
  group: ["in", "out", "forward"],
  cluster: ["in", "out", "forward", "group"],
};

/** A set, an alias, one range, or a list of addresses and networks. Returns the version of addresses. */
export function checkAddresses(list: string): IpVersion | undefined {
  const isSet = /^\+\S+$/.test(list);
  if (isSet || aliasReference(list)) {
    if (list.length > LONGEST_NAME + Number(isSet)) fail(`${isSet ? "ipset" : "alias"} name too long`);
    return undefined;
  }
  const items = commaSeparated(list);
  const versions = items.map((item) => withContext("invalid IP address: ", () => spanOf(item)).version);
  if (new Set(versions).size > 1) fail(`detected mixed ipv4/ipv6 addresses in address list '${list}'`);
  if (items.length > 1 && list.includes("-")) fail("you can't use a range in a list");
  return versions[0];
}

class Inspection implements Findings {
  readonly errors = new Map<string, string>();
  ipversion?: IpVersion;
  isUnreadable = false;

  constructor(
    private readonly rule: Rule,
    private readonly place: RulePlace,
    private readonly scope: Scope,
  ) {
    this.ipversion = icmpVersionOf(rule.proto);
    this.checkKind();
    if (rule.macro && !macroNamed(rule.macro)) this.complain("macro", `unknown macro '${rule.macro}'`);
    this.checkPorts("dport");
    this.checkIcmpType();
    this.checkPorts("sport");
    this.checkEnd("source");
    this.checkEnd("dest");
    if (this.errors.size === 0) this.checkMacro();
  }

  private complain(key: string, complaint: string | undefined): void {
    if (complaint && !this.errors.has(key)) this.errors.set(key, complaint);
  }

  /** Whether it fits the version found so far. */
  private adopt(version: IpVersion | undefined): boolean {
    this.ipversion ??= version;
    return version === undefined || version === this.ipversion;
  }

  private checkKind(): void {
    const { type = "", action = "", iface } = this.rule;
    if (!TYPES[this.place].includes(type))
      this.complain("type", `invalid rule type '${type}' for rule_env '${this.place}'`);
    if (type === "forward" && action === "REJECT")
      this.complain("action", "cannot define REJECT rules on forward chain");
    if (type === "group" && !/^[A-Za-z][\w-]+$/.test(action))
      this.complain("action", "invalid characters in security group name");
    if (type !== "group" && !/^(ACCEPT|DROP|REJECT)$/.test(action))
      this.complain("action", `unknown action '${action}'`);
    if (!iface || this.place === "cluster") return;
    if (this.place === "group") this.complain("type", "parameter -i not allowed for this rule type");
    else if (!/^net\d+$/.test(iface))
      this.complain("iface", String.raw`value does not match the regex pattern 'net\d+'`);
  }

  private checkPorts(key: "dport" | "sport"): void {
    const { proto, [key]: ports } = this.rule;
    if (!ports) return;
    const isIcmpType = key === "dport" && icmpVersionOf(proto) !== undefined;
    this.complain(
      key,
      complaintOf(() => checkPorts(ports, isIcmpType)),
    );
    if (!proto) this.complain("proto", `missing property - '${key}' requires this property`);
    else if (!hasPorts(proto) && !isIcmpType)
      this.complain(key, `protocol '${proto}' does not support ports`);
  }

  private checkIcmpType(): void {
    const { proto, dport, "icmp-type": type } = this.rule;
    if (!type) return;
    const version = icmpVersionOf(proto);
    if (!version) this.complain("proto", "missing property - 'icmp-type' requires this property");
    if (dport) this.complain("icmp-type", "'icmp-type' cannot be specified together with 'dport'");
    if (version && !isIcmpName(type, [version]))
      this.complain("icmp-type", `invalid icmp-type '${type}' for proto '${proto}'`);
  }

  /** That a name exists is checked without its prefix, so `guest/x` passes where only the cluster has an `x`. */
  private checkEnd(key: "source" | "dest"): void {
    const value = this.rule[key];
    if (!value) return;
    this.complain(
      key,
      complaintOf(() => this.adopt(checkAddresses(value)) || fail(MIXED_VERSIONS)),
    );
    const alias = aliasReference(value);
    if (alias) {
      if (!findAlias(this.scope, { name: alias.name })) this.complain(key, `no such alias '${value}'`);
      const cidr = findAlias(this.scope, alias)?.cidr;
      if (cidr && !this.adopt(versionOf(cidr))) this.isUnreadable = true;
    } else if (value.startsWith("+")) {
      const name = setReference(value)?.name;
      if (!name) this.complain(key, `invalid ipset name '${value}'`);
      else if (!findSet(this.scope, { name })) this.complain(key, `no such ipset '${name}'`);
    }
  }

  private checkMacro(): void {
    for (const part of expandMacro(macroNamed(this.rule.macro ?? "") ?? "", this.ipversion)) {
      for (const [key, value] of Object.entries(part)) {
        if ((this.rule[key] ?? value) !== value)
          this.complain(key, `parameter '${key}' already define in macro (value = '${value}')`);
      }
    }
  }
}

/** What is wrong with a rule whose properties each have the right format. It changes as names come and go. */
export const inspectRule = (rule: Rule, place: RulePlace, scope: Scope): Findings =>
  new Inspection(rule, place, scope);

import { type FaultKind, PlatformError } from "../../engine/faults";
import type { Finding } from "../../spec/diagnostic";
import { withShownUrls } from "../../spec/url";

interface Details {
  readonly status?: number;
  readonly reason: string;
  readonly upid?: string;
  readonly cause?: unknown;
}

export class ProxmoxError extends PlatformError {
  /** Of the HTTP reply. A task's failure and a lost connection have none. */
  readonly status?: number;
  /** The server's own words. */
  readonly reason: string;
  readonly upid?: string;

  constructor(kind: FaultKind, finding: Finding, { status, reason, upid, cause }: Details) {
    super(kind, finding, cause === undefined ? undefined : { cause });
    this.name = "ProxmoxError";
    this.status = status;
    this.reason = reason;
    this.upid = upid;
  }
}

/** A refusal in an HTTP reply, or a task's exit status. */
interface Refusal extends Omit<Details, "cause"> {
  /** Such as `PUT /nodes/pve1/qemu/100/config`, or `The qmclone task on pve1`. */
  readonly operation: string;
  readonly isRead?: boolean;
  readonly secrets?: readonly string[];
}

/** The node was not reached, so nothing ran. */
export const NOT_FORWARDED = 595;
/** A proxy, Proxmox's own or one in front of it, gave up on a call that it may have passed on. */
const BROKE_ON_THE_WAY = new Set([502, 503, 504, 596, 597, 599]);

/** A file's wrong checksum, `checksum mismatch: got …`, is not a stale digest. */
const STALE = /checksum miss?match(?!: got)|detected modified configuration/;
const VMID_TAKEN = /(?:(?:VM|CT) \d+|config file) already exists|\d+\.conf\S* failed: File exists/;
const LOCKED = /can't lock file .* got timeout|got lock request timeout|VM (?:\d+ )?is locked|no quorum/;

/** Proxmox has stopped waiting for a command of the storage's, which may yet have done its work. */
const TIMED_OUT = /locked command timed out|command '.*' failed: got timeout|no zvol device link/;
/** A listing fails while any of its volumes is being deleted. Only these mean that the storage itself is at fault. */
const NO_STORAGE =
  /storage '.*' (?:does not exist|is not available|is disabled|is not online)|activate storage/;

function isProxyFailure(status: number | undefined): boolean {
  return status !== undefined && (status === NOT_FORWARDED || BROKE_ON_THE_WAY.has(status));
}

export function refusalError(refusal: Refusal): ProxmoxError {
  const { operation, status, upid, secrets } = refusal;
  const kind = classify(refusal);
  const reason = scrub(refusal.reason, secrets).replace(/\s+/g, " ").trim();
  const summary = `${operation} failed (${upid ?? `HTTP ${status}`}): ${reason.replace(/[^.?!]$/, "$&.")}`;
  const fix = advise(refusal, kind);
  const finding: Finding = { code: status === 403 ? "proxmox-forbidden" : `proxmox-${kind}`, summary, fix };
  return new ProxmoxError(kind, finding, { status, reason, upid });
}

function classify({ operation, status, reason, isRead }: Refusal): FaultKind {
  if (isProxyFailure(status)) return isRead || status === NOT_FORWARDED ? "busy" : "uncertain";
  if (TIMED_OUT.test(reason)) return isRead ? "busy" : "uncertain";
  const isListing = isRead && status === 500 && operation.endsWith("/content");
  if ((isListing && !NO_STORAGE.test(reason)) || reason.includes("listing images failed")) return "busy";
  if (STALE.test(reason) || VMID_TAKEN.test(reason)) return "conflict";
  return LOCKED.test(reason) ? "busy" : "failed";
}

export const RERUN_ADVICE = "It may still have taken effect. Run the command again, which looks first.";

function advise({ status, reason }: Refusal, kind: FaultKind): string | undefined {
  if (kind === "uncertain") return RERUN_ADVICE;
  if (isProxyFailure(status)) return "Check that the node is up, then run the command again.";
  if (status === 403) return advisePrivilege(reason);
  if (status !== undefined && (status === 404 || status < 400)) {
    return "Check that the endpoint is the address of Proxmox's web interface.";
  }
  if (reason === "unexpected status") {
    return 'The task was killed. If it left the VM locked, root can clear that with "qm unlock VMID" on its node.';
  }
  if (/is locked/.test(reason))
    return 'Wait for the task that holds the lock. If none does, root can clear it with "qm unlock VMID" on its node.';
  if (reason.includes("no quorum")) return "Bring enough nodes back for the cluster to have a quorum.";
  if (/only root (?:can|may)/i.test(reason)) {
    return "Only a password login as root@pam may do this. No API token may, not even root's.";
  }
  return undefined;
}

function advisePrivilege(reason: string): string {
  const [, path, privileges] = /\((\/[^,]*), ([^) ]+)/.exec(reason) ?? [];
  const tokenNote = "A token with privilege separation needs the grant as well as its user.";
  if (!path || !privileges) return `Check the roles granted to this login. ${tokenNote}`;
  return `Grant ${privileges.replaceAll("|", " or ")} on ${path}. ${tokenNote}`;
}

export function scrub(text: string, secrets: readonly string[] = []): string {
  return secrets
    .filter(Boolean)
    .flatMap((secret) => [secret, encodeURIComponent(secret)])
    .toSorted((a, b) => b.length - a.length)
    .reduce((scrubbed, secret) => scrubbed.replaceAll(secret, "(secret)"), withShownUrls(text));
}

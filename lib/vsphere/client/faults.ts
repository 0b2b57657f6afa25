import { z } from "zod";
import { type FaultKind, PlatformError } from "../../engine/faults";
import type { Finding } from "../../spec/diagnostic";
import { decode, fields, list } from "./decode";

export const RERUN_ADVICE = "Run the command again: it looks first, and finishes what is left.";

/** A typed refusal, whether it came as a SOAP fault, as a task's error or in a `missingSet`. */
export interface Fault {
  /** Such as `InvalidPowerState`. */
  readonly type: string;
  /** The server's own words. They may be empty. */
  readonly message: string;
  /** Its plain fields, such as `privilegeId` or `invalidProperty`. */
  readonly details: Readonly<Record<string, string>>;
}

export class VsphereError extends PlatformError {
  constructor(
    kind: FaultKind,
    finding: Finding,
    /** Unset where the server gave no verdict. */
    readonly fault?: Fault,
    options?: ErrorOptions,
  ) {
    super(kind, finding, options);
  }
}

export function isFault(error: unknown, type: string): error is VsphereError {
  return error instanceof VsphereError && error.fault?.type === type;
}

/** For `catch`: this one fault counts as no result. */
export function ignoreFault(type: string): (error: unknown) => undefined {
  return (error) => {
    if (!isFault(error, type)) throw error;
  };
}

const faultBody = z.preprocess(
  (value) => value || {},
  z.looseObject({
    $type: z.string().optional(),
    faultMessage: list(fields({ message: z.string().optional() })),
  }),
);

function toFault(body: z.output<typeof faultBody>, fallbackType: string, message: string): Fault {
  const { $type = fallbackType, faultMessage, ...rest } = body;
  const words = new Set(
    [message, ...faultMessage.map((each) => each.message ?? "")].map((text) => text.trim()),
  );
  const details = Object.entries(rest).filter(
    (entry): entry is [string, string] => typeof entry[1] === "string" && entry[1] !== "",
  );
  return { type: $type, message: [...words].filter(Boolean).join(" "), details: Object.fromEntries(details) };
}

/** A `LocalizedMethodFault`. */
export const localizedFault: z.ZodType<Fault> = z
  .object({ fault: faultBody, localizedMessage: z.string().default("") })
  .transform(({ fault, localizedMessage }) => toFault(fault, "MethodFault", localizedMessage));

const soapFault = fields({
  faultstring: z.string().default(""),
  detail: z.preprocess((value) => value || {}, z.record(z.string(), faultBody)),
});

export function readSoapFault(value: unknown): Fault {
  const { faultstring, detail } = decode(soapFault, value, "a fault");
  const [name = "MethodFault", body = { faultMessage: [] }] = Object.entries(detail)[0] ?? [];
  return toFault(body, name.replace(/Fault$/, ""), faultstring);
}

const KINDS: Readonly<Record<string, FaultKind>> = {
  ConcurrentAccess: "conflict",
  DuplicateName: "conflict",
  InvalidPowerState: "conflict",
  ManagedObjectNotFound: "conflict",
  TaskInProgress: "busy",
  ResourceInUse: "busy",
  FileLocked: "busy",
  HostNotConnected: "busy",
  HostNotReachable: "busy",
  // vCenter lost sight of the host, which may have gone on with the work.
  HostCommunication: "uncertain",
  Timedout: "uncertain",
};

const FIXES: Readonly<Record<string, string>> = {
  InvalidLogin: "Check VSPHERE_USER and VSPHERE_PASSWORD, or the cluster's credentials.",
  NotAuthenticated:
    "The login was ended as soon as it was made. Check whether something is closing sessions.",
  NoPermission: "Give this user's role that privilege.",
  RestrictedVersion: "The free ESXi licence allows no changes through the API.",
  NoDiskSpace: "Free some space, or choose another datastore.",
};

/** `operation` reads as a sentence's subject: "ReconfigVM_Task on vm-42". */
export function refusal(operation: string, fault: Fault, secrets: readonly string[] = []): VsphereError {
  const scrub = (text: string): string =>
    secrets.filter(Boolean).reduce((rest, secret) => rest.replaceAll(secret, "***"), text);
  const details = Object.entries(fault.details).map(([name, value]) => [name, scrub(value)] as const);
  const message = scrub(fault.message);
  const label = [fault.type, ...details.map(([name, value]) => `${name}: ${value}`)].join(", ");
  const summary = `${operation} failed (${label})${message ? `: ${message.replace(/\.$/, "")}` : ""}.`;
  const finding: Finding = { code: "vsphere-refused", summary, fix: FIXES[fault.type] };
  const scrubbed = { type: fault.type, message, details: Object.fromEntries(details) };
  return new VsphereError(KINDS[fault.type] ?? "failed", finding, scrubbed);
}

import { isSlotwiseError } from "../../spec/diagnostic";
import { ProxmoxError } from "../client";

export const says = (cause: unknown, words: RegExp): boolean =>
  cause instanceof ProxmoxError && words.test(cause.reason);

/** Proxmox has answered, and asking again would get the same answer. */
export const isRefusal = (cause: unknown): cause is ProxmoxError & { readonly kind: "failed" } =>
  cause instanceof ProxmoxError && cause.kind === "failed";

/** Proxmox says this both of a VM that is gone and of one that is on another node. */
export const isNotHere = (cause: unknown): boolean =>
  says(cause, /Configuration file .* does not exist|unable to find configuration file/);

/** Why one VM cannot be read. A bug or a refused login is no matter of that VM, and is thrown on. */
export function whyUnreadable(cause: unknown): string {
  if (!isSlotwiseError(cause) || (cause instanceof ProxmoxError && cause.status === 401)) throw cause;
  return cause instanceof ProxmoxError ? cause.reason : cause.message;
}

/** For a question whose refusal is as good as an empty answer. */
export function unlessRefused(cause: unknown): undefined {
  if (!isRefusal(cause) || cause.status === 401) throw cause;
}

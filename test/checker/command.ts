import { parseArgs } from "node:util";
import { checkerAt, raise } from "./registry";

const LIST = { type: "string", multiple: true } as const;

/** Audits what the built command erases, until the function that this returns is called. Its stack is not known here. */
export function auditCommand(commandLine: string, env: Record<string, string | undefined>) {
  const { positionals, values } = parseArgs({
    args: commandLine.split(" "),
    options: { allow: LIST, only: LIST, rebuild: LIST },
    strict: false,
  });
  const target = checkerAt(env.PROXMOX_VE_ENDPOINT, env.PROXMOX_VE_API_TOKEN);
  if (!target) return () => {};
  const list = (given) => [given ?? []].flat().flatMap((each) => String(each).split(","));
  const options = {
    mode: ["destroy", "prune"].find((mode) => mode === positionals[0]) ?? "apply",
    allow: [...list(values.allow), ...list(env.SLOTWISE_ALLOW)],
    only: list(values.only),
    rebuild: list(values.rebuild),
  };
  const end = target.checker.begin({ options, isRestricted: target.isRestricted });
  return () => raise(end());
}

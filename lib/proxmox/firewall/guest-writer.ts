import { isFirewallKey } from "../../kinds/firewall/spec";
import { applyChanges } from "../../kinds/guest/diff";
import type { Job } from "../../kinds/guest/driver";
import type { ObservedVm } from "../../kinds/guest/observed";
import type { Change } from "../../kinds/guest/step";
import type { ProxmoxClient } from "../client";
import { firewallIn, OPTION_KEYS } from "./guest";
import { firewallPath } from "./guest-reader";
import { OTHERS, othersIn, rulesIn } from "./rule-fields";
import { RuleWriter } from "./rule-writer";

/** Whether an option decides about some packets before any rule does. It is then ordered as a rule on top would be. */
const DECIDES: Readonly<Record<string, (value: string | undefined) => boolean>> = {
  dhcp: (value) => value !== "0",
  ndp: (value) => value !== "0",
  macfilter: (value) => value !== "0",
  ipfilter: (value) => value === "1",
  radv: (value) => value !== "1",
};

/** Makes those of these changes that are the firewall's, in the order that `order.ts` explains. */
export async function writeFirewall(
  client: ProxmoxClient,
  live: ObservedVm,
  changes: readonly Change[],
  job: Pick<Job, "spec" | "warn">,
): Promise<void> {
  if (!changes.some(({ key }) => isFirewallKey(key))) return;
  const path = firewallPath(live);
  const [before, after] = [firewallIn(live.settings), firewallIn(applyChanges(live.settings, changes))];
  const unwritten = new Set(OPTION_KEYS.filter((key) => before[key] !== after[key]));
  // No digest: only these keys are sent, and no value rests on another.
  const setOptions = async (isDue: (key: string) => boolean): Promise<void> => {
    const keys = [...unwritten].filter(isDue);
    if (keys.length === 0) return;
    const deleted = keys.filter((key) => after[key] === undefined).join(",") || undefined;
    const values = Object.fromEntries(keys.map((key) => [key, after[key]]));
    await client.write("PUT", `${path}/options`, { ...values, delete: deleted });
    for (const key of keys) unwritten.delete(key);
  };
  const dropsOthers = OTHERS in before && !(OTHERS in after);
  const goal = { rules: rulesIn(after), mayClaim: job.spec?.adopt, dropsOthers };
  const rules = new RuleWriter(client, `${path}/rules`, goal);

  // A firewall that is off lets everything through, so it goes off first, and comes on last.
  const isOn = before.enable === "1" && after.enable === "1";
  if (after.enable !== "1") await setOptions(() => true);
  if (isOn) await setOptions((key) => DECIDES[key]?.(after[key]) === true);
  else await rules.fill();
  await rules.add();
  if (isOn) await setOptions((key) => !(key in DECIDES));
  await rules.remove();
  await setOptions(() => true);
  if (dropsOthers)
    job.warn(`Removed firewall rules that were left under the id ${live.id}: ${othersIn(before).join("; ")}`);
}

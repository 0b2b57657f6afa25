import { parseNetwork } from "../../kinds/firewall/addresses";
import type { Values } from "../../kinds/guest/record";

/* The entries of an IP set, as flat fields: `address.192.0.2.0/24` is `included` or `excluded`. */

export const ADDRESS = "address.";
export const INCLUDED = "included";
export const EXCLUDED = "excluded";
export const ENTRY_STAMP = "[slotwise]";

const BY_OTHERS = " by someone else";

/** One spelling for each address, and for each alias. */
export const entryKey = (cidr: string): string =>
  ADDRESS + (parseNetwork(cidr)?.text ?? `dc/${cidr.toLowerCase().replace(/^dc\//, "")}`);

export function entryFields(entries: readonly Values[]): Values {
  return Object.fromEntries(
    entries.map(({ cidr = "", nomatch, comment }) => [
      entryKey(cidr),
      (Number(nomatch) > 0 ? EXCLUDED : INCLUDED) + (comment?.includes(ENTRY_STAMP) ? "" : BY_OTHERS),
    ]),
  );
}

export interface Entry {
  readonly key: string;
  readonly address: string;
  readonly isExcluded: boolean;
  readonly isOurs: boolean;
}

export function entriesIn(fields: Values): Entry[] {
  return Object.entries(fields)
    .filter(([key]) => key.startsWith(ADDRESS))
    .map(([key, value]) => ({
      key,
      address: key.slice(ADDRESS.length),
      isExcluded: value.startsWith(EXCLUDED),
      isOurs: !value.endsWith(BY_OTHERS),
    }));
}

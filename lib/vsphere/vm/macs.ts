/* VMware keeps ranges of MACs for those that it gives out, and refuses some of them as a NIC's manual address. */

/** An ESXi host generates these, and starts no VM that has one as a manual address. */
export const isOfHosts = (mac: string): boolean => /^00:0c:29:/i.test(mac);

/** In VMware's prefix, and above the part that is left to manual addresses. */
export const isOfVcenter = (mac: string): boolean => /^00:50:56:[4-9a-f]/i.test(mac);

/** A MAC that vSphere gave out goes back as such. Any other, and one that the stack insists on, is manual. */
export function addressTypeOf(mac: string | undefined, isStated: boolean): string {
  if (mac === undefined || isOfHosts(mac)) return "generated";
  return isOfVcenter(mac) && !isStated ? "assigned" : "manual";
}

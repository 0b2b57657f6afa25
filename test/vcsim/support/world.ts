import { expect, onTestFinished } from "vitest";
import { Admin } from "./admin";
import { Proxy } from "./proxy";
import type { VcsimOptions } from "./vcsim";

/**
 * A vCenter for one test: datacenter DC0; cluster DC0_C0 with hosts DC0_C0_H0 to H2 and the pool DC0_C0_RP1;
 * datastores LocalDS_0 and LocalDS_1; "VM Network"; and distributed port groups DC0_DVPG0 and DC0_DVPG1.
 */
export async function startWorld(options?: VcsimOptions) {
  const proxy = await Proxy.start(options);
  onTestFinished(async () => {
    await proxy.stop();
    expect(proxy.violations).toEqual([]);
  });
  const { vcenter } = proxy;
  return {
    proxy,
    vcenter,
    admin: new Admin(vcenter),
    guests: vcenter.guests,
    rest: vcenter.rest,
    datastores: vcenter.datastores,
  };
}

export type World = Awaited<ReturnType<typeof startWorld>>;

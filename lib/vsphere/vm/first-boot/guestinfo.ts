import { gzipSync } from "node:zlib";
import { fillSecrets, withSecretsFilled } from "../../../cloud-init/fill-secrets";
import { metaDataText } from "../../../cloud-init/meta-data";
import { networkConfig, type SeedNic } from "../../../cloud-init/network";
import { hashPassword } from "../../../cloud-init/password";
import { cloudInitFiles, metaData, type SeedInput } from "../../../cloud-init/seed";
import type { Values } from "../../../kinds/guest/record";
import type { VmSpec } from "../../../kinds/guest/spec";
import { type Environment, resolveSecret } from "../../../spec/secret";
import { KiB } from "../../../spec/size";
import { type FirstBootKey, GUESTINFO_KEYS, guestinfoKeysOf } from "../keys";
import type { Machine } from "../read/machine";
import { withNetwork } from "./ignition";

/** The declared NICs with the MACs that they have, by which the guest tells them apart. */
export function nicsWithMacs({ nics }: VmSpec, machine: Machine): SeedNic[] {
  if (!nics) return machine.nics.flatMap(({ slot, mac }) => (mac ? [{ name: slot, mac, extra: {} }] : []));
  return nics.flatMap((nic) => {
    const slot = machine.record?.devices.find(({ kind, name }) => kind === "nic" && name === nic.name)?.slot;
    const mac = machine.nics.find((each) => each.slot === slot)?.mac;
    return mac ? [{ ...nic, mac, slot }] : [];
  });
}

/** A VM's config file may take about 1M, and its hardware and our record need some of that. */
export const MOST_GUESTINFO_BYTES = 960 * KiB;

/** Up to this size a text stays readable with `base64 -d` alone. */
const PLAIN_BYTES = 4 * KiB;

/**
 * A VM's whole config may take only about 1M, so long texts are compressed, which cloud-init and Ignition both read.
 * An empty value deletes its key, so nothing stays behind from a template or an earlier write.
 */
export function encoded(
  keys: readonly string[],
  texts: readonly (string | undefined)[],
  plainBytes = PLAIN_BYTES,
): Values {
  return Object.fromEntries(
    keys.flatMap((key, index) => {
      const text = texts[index] ?? "";
      const isPlain = Buffer.byteLength(text) <= plainBytes;
      return [
        [key, (isPlain ? Buffer.from(text) : gzipSync(text)).toString("base64")],
        [`${key}.encoding`, text && (isPlain ? "base64" : "gzip+base64")],
      ];
    }),
  );
}

export const clearedGuestinfo = (kinds: readonly FirstBootKey[]): Values =>
  Object.fromEntries(kinds.flatMap(guestinfoKeysOf).map((key) => [key, ""]));

/** For cloud-init's VMware data source. A new `mark` makes a new instance, or it would keep its old network. */
export function cloudInitSettings(spec: VmSpec, machine: Machine, mark: string, env: Environment): Values {
  const { cloudInit } = spec;
  const upgrade = cloudInit?.upgrade ?? (cloudInit && !machine.record?.adopted ? false : undefined);
  const seed: SeedInput = {
    instanceId: `${machine.id}-${mark}`,
    hostname: hostnameOf(spec.name ?? machine.name),
    cloudInit: withSecretsFilled({ ...cloudInit, upgrade }, env),
    dns: spec.dns,
    nics: nicsWithMacs(spec, machine),
    passwordHash: cloudInit?.password && hashPassword(resolveSecret(cloudInit.password, env)),
  };
  const { userData, vendorData } = cloudInitFiles(seed);
  const metadata = metaDataText({ ...metaData(seed), network: networkConfig(seed) }, cloudInit?.metaData);
  return encoded(GUESTINFO_KEYS.cloudInit, [metadata, userData, vendorData]);
}

export function ignitionSettings(spec: VmSpec, machine: Machine, env: Environment): Values {
  const config = withNetwork(
    fillSecrets(spec.vsphere?.ignition, env) ?? "",
    nicsWithMacs(spec, machine),
    spec.dns,
  );
  return encoded(GUESTINFO_KEYS.ignition, [config]);
}

/** A VM's name may hold anything. */
export const hostnameOf = (name: string): string =>
  name.replace(/[^a-z\d.-]+/gi, "-").replace(/^-+|-+$/g, "") || "vm";

import type { ObservedVm, OwnFile } from "../../../kinds/guest/observed";
import { hasAddress, type NicSpec, type VmSpec } from "../../../kinds/guest/spec";
import type { Step } from "../../../kinds/guest/step";
import { digestOf } from "../../../spec/digest";
import type { SecretRef } from "../../../spec/secret";
import { BUILT_IN, cloudInitDrive, loadedSource } from "../codec/devices";
import { changeOf } from "./steps";

/** Proxmox cannot take custom data through its API, so then we build the cloud-init drive ourselves. */
export const usesSeed = ({ cloudInit }: VmSpec): boolean =>
  cloudInit?.userData !== undefined || cloudInit?.vendorData !== undefined;

/** Stands for a password wherever a value is shown or stored. */
export const passwordMark = ({ version }: SecretRef): string =>
  version ? `(secret, version ${version})` : "(secret)";

export interface SeedInput {
  readonly spec: VmSpec;
  readonly hostname: string;
  readonly macOf: (nicName: string) => string | undefined;
}

/** The NICs that the seed configures. Undefined until each has its MAC. */
export function seedNics({ spec, macOf }: SeedInput): (NicSpec & { mac: string })[] | undefined {
  const wanted = (spec.nics ?? []).filter(hasAddress).toSorted((a, b) => (a.name < b.name ? -1 : 1));
  const known = wanted.flatMap((nic) => {
    const mac = macOf(nic.name);
    return mac === undefined ? [] : [{ ...nic, mac }];
  });
  return known.length === wanted.length ? known : undefined;
}

/** A hash of all that goes into the seed, but for the password, of which only the version counts. */
export function seedFingerprint(input: SeedInput): string | undefined {
  const nics = seedNics(input)?.map((nic) => [
    nic.mac,
    nic.ipv4,
    nic.gateway4,
    nic.ipv6,
    nic.gateway6,
    nic.mtu,
  ]);
  if (!nics) return undefined;
  const { cloudInit: { user, sshKeys, password, upgrade, userData, vendorData } = {}, dns } = input.spec;
  const content = [
    input.hostname,
    nics.toSorted((a, b) => (String(a[0]) < String(b[0]) ? -1 : 1)),
    [user, sshKeys, password && passwordMark(password), upgrade, userData, vendorData],
    [dns?.servers, dns?.search],
  ];
  return digestOf(content, 12);
}

/** The seeds that a new one, a migration or leaving HA makes useless. */
export function outdatedFiles(
  steps: readonly Step[],
  live: ObservedVm,
  isRestarted: boolean,
): readonly OwnFile[] {
  const drive = cloudInitDrive(live);
  const isReplaced = steps.some((step) => {
    if (!drive || !("slot" in step) || step.slot !== drive.slot || (step.effect === "staged" && !isRestarted))
      return false;
    if (step.type !== "update-device") return step.type === "remove-device";
    return step.changes.some(({ key, after }) => key === "source" && after !== loadedSource(drive));
  });
  // A restart also applies what an earlier run has staged.
  const hasLeft = drive?.staged === "remove" || drive?.options.source === BUILT_IN;
  if (isReplaced || (isRestarted && hasLeft)) return live.files;

  const change = changeOf(steps, "ha");
  const isInHa = (change ? change.after : live.settings.ha) !== undefined;
  const node = steps.find((step) => step.type === "migrate")?.after ?? live.node;
  if (isInHa || (!change && node === live.node)) return [];
  return live.files.filter((file) => file.node !== node && !file.isShared);
}

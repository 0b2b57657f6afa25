import { type DeclaredDevice, declaredDevices, diskProp } from "../../../kinds/guest/declared";
import type { VmPlatform } from "../../../kinds/guest/platform";
import type { VmSpec } from "../../../kinds/guest/spec";
import { inOwnProps } from "../../../kinds/guest/words";
import { type Diagnostic, error, type Finding } from "../../../spec/diagnostic";
import { MiB } from "../../../spec/size";
import { firewallFindings } from "../../firewall/guest";
import { isNicKey, isUnusedKey } from "../../vm/codec/devices";
import { state } from "../../vm/rules/statements";
import {
  combinationFindings,
  extraFindings,
  notMultipleOf,
  settingFindings,
  statedTwice,
  unsafeValues,
  unsupported,
} from "../../vm/rules/validate";
import { isDeviceKey, isMountKey, MOUNT_VOLUME_OPTIONS } from "../codec";
import { REQUIRED_KEYS, statedContainerOptions, statedContainerSettings } from "./wanted";

const LEAST_MTU = 64;

export function validateContainer(spec: VmSpec, platform: VmPlatform): Diagnostic[] {
  return [
    ...settingFindings(spec, statedContainerSettings(spec)),
    ...extraFindings(spec, propInsteadOf),
    ...combinationFindings(spec),
    ...firewallFindings(spec),
    ...ownFindings(spec),
    ...declaredDevices(spec, platform, false).flatMap((device) =>
      Array.from(deviceFindings(device, spec), (each) => ({ ...each, prop: `${device.prop}.${each.prop}` })),
    ),
  ].map((finding) => error({ ...inOwnProps(finding, spec), path: spec.path }));
}

/** Keys that make volumes, hold the record or a secret, or that only a create call takes. */
function propInsteadOf(key: string, { tags }: VmSpec): string | undefined {
  if (isMountKey(key) || isUnusedKey(key)) return "rootDisk` or `mounts";
  if (isNicKey(key)) return "nics";
  if (isDeviceKey(key)) return "devices";
  if (key === "hostname") return "name";
  if (key === "ssh-public-keys") return "sshKeys";
  if (key === "ostemplate") return "template";
  return ["description", "password", "unprivileged", ...(tags ? ["tags"] : [])].find((each) => each === key);
}

function* ownFindings({ source, container = {}, proxmox, isTemplate, disks }: VmSpec): Generator<Finding> {
  yield* notMultipleOf(MiB, container.swap, "swap");
  if (
    source.kind === "archive" &&
    source.key === undefined &&
    !/^[^:/]+:vztmpl\/[^/]+$|\$\{/.test(source.volume)
  ) {
    const summary = `${JSON.stringify(source.volume)} is not the volume of a container template.`;
    yield {
      code: "bad-volume",
      prop: "template",
      summary,
      fix: 'Write it as "storage:vztmpl/name.tar.zst".',
    };
  }
  const isClone = source.kind === "template" || source.kind === "vm";
  for (const prop of (["sshKeys", "password"] as const).filter(
    (each) => isClone && container[each] !== undefined,
  ))
    yield unsupported(
      prop,
      "Proxmox writes it only when it unpacks a template's file, and a clone has its template's.",
      "State it on the template, or name a file in `template`.",
    );
  for (const key of REQUIRED_KEYS.filter((each) => proxmox?.extra?.[each] === ""))
    yield unsupported(`proxmox.extra.${key}`, `A container cannot be without ${key}.`, "Remove it.");
  for (const { name } of disks.filter(({ device }) => isTemplate && device !== undefined))
    yield unsupported(
      `${diskProp(name)}.hostPath`,
      "A template cannot have a folder of the host.",
      "State it on the clones.",
    );
}

function* deviceFindings(device: DeclaredDevice, spec: VmSpec): Generator<Finding> {
  const { disk, nic } = device;
  const statements = statedContainerOptions(device, spec);
  yield* unsafeValues([...statements, ...state("storage", "storage", disk?.storage)]);
  yield* statedTwice(statements);
  yield* notMultipleOf(MiB, disk?.sizeBytes, "size");
  const reserved = disk ? [...MOUNT_VOLUME_OPTIONS, "path", "file"] : ["hwaddr", "type"];
  for (const [key, { prop }] of statements.filter(
    ([each, wanted]) => reserved.includes(each) && wanted.prop.startsWith("extra."),
  ))
    yield { code: "extra-refused", prop, summary: `slotwise sets ${key} itself.`, fix: "Remove it." };
  if (nic?.mtu !== undefined && nic.mtu >= 0 && nic.mtu < LEAST_MTU)
    yield unsupported(
      "mtu",
      `A container's MTU is at least ${LEAST_MTU}.`,
      "Leave it out, for that of the bridge.",
    );
}

import { diskNamed, diskProp } from "../../../kinds/guest/declared";
import type { VmSpec } from "../../../kinds/guest/spec";
import type { Step, StepOf } from "../../../kinds/guest/step";
import { type Diagnostic, error, type Finding, warning } from "../../../spec/diagnostic";
import { fixedText } from "../../../spec/secret-text";
import { approximateSize, KiB } from "../../../spec/size";
import { datastoreOf } from "../../datastore-path";
import { encoded, MOST_GUESTINFO_BYTES } from "../first-boot/guestinfo";
import { isFirstBootKey } from "../keys";
import { isOfHosts, isOfVcenter } from "../macs";
import { bootProvisioningOf, needsEagerZeroing, provisioningOf } from "../provisioning";
import type { Site } from "../read/site";
import { valuesAfter } from "../write/settings";
import { type CheckedVm, type CheckInput, ifFound } from "./input";

/* Values that vSphere takes at first, and fails on later or never uses. */

/** Some versions are reported to cut one value off here. */
const SURE_VALUE_BYTES = 64 * KiB;

export function refusedValues({ site }: CheckInput, vm: CheckedVm): Diagnostic[] {
  const { plan, spec, path } = vm;
  const writesGuestinfo = plan.steps.some(
    (step) => step.type === "set" && (isFirstBootKey(step.key) || step.key.startsWith("guestinfo.")),
  );
  return [
    ...(spec && writesGuestinfo ? largeGuestinfo(spec) : []),
    ...plan.steps.flatMap((step) => [...reservedMac(step, vm), ...unsharable(step, vm, site)]),
  ].map((diagnostic) => ({ ...diagnostic, path }));
}

/** Without the values of Secrets, and the little that slotwise adds. */
function largeGuestinfo({ cloudInit, vsphere }: VmSpec): Diagnostic[] {
  const texts = {
    "cloudInit.userData": fixedText(cloudInit?.userData),
    "cloudInit.vendorData": fixedText(cloudInit?.vendorData),
    "cloudInit.metaData": cloudInit?.metaData,
    "vsphere.ignition": fixedText(vsphere?.ignition),
  };
  const sizes = [
    ...Object.entries(encoded(Object.keys(texts), Object.values(texts))),
    ...Object.entries(vsphere?.extra ?? {}).map(
      ([key, value]) => [`vsphere.extra[${key}]`, String(value)] as const,
    ),
  ].map(([prop, text]) => ({ prop, bytes: Buffer.byteLength(text) }));
  const total = sizes.reduce((sum, { bytes }) => sum + bytes, 0);
  const { prop, bytes } = sizes.reduce((a, b) => (b.bytes > a.bytes ? b : a));
  const fix = "Have the guest download the large parts.";
  const finding = (summary: string): Finding => ({ code: "guestinfo-large", prop, summary, fix });
  if (total > MOST_GUESTINFO_BYTES) {
    const size = approximateSize(total);
    return [
      error(
        finding(
          `Even compressed, its guestinfo takes ${size}, and a VM's whole config may take only about 1M.`,
        ),
      ),
    ];
  }
  const summary = `It takes ${approximateSize(bytes)} of guestinfo, and some versions of vSphere are reported to allow only 64K for one value.`;
  return bytes > SURE_VALUE_BYTES ? [warning(finding(summary))] : [];
}

/** Only a stated MAC that the VM has not had, such as one that was copied from elsewhere. */
function reservedMac(step: Step, { spec, machine }: CheckedVm): Diagnostic[] {
  const isWritten =
    step.type === "add-device" || (step.type === "update-device" && "mac" in valuesAfter(step.changes));
  if (!isWritten || step.kind !== "nic") return [];
  const mac = spec?.nics?.find(({ name }) => name === step.name)?.mac;
  const had = [...(machine?.nics ?? []), ...(machine?.record?.devices ?? [])];
  if (mac === undefined || had.some((each) => each.mac === mac)) return [];
  const fix = "Use one from 00:50:56:00:00:00 to 00:50:56:3F:FF:FF, or one that starts with 02.";
  const finding = (summary: string): Finding => ({
    code: "mac-reserved",
    prop: `nics[${step.name}].mac`,
    summary,
    fix,
  });
  if (isOfHosts(mac))
    return [error(finding(`ESXi generates MACs like ${mac}, and starts no VM that is given one.`))];
  return isOfVcenter(mac)
    ? [warning(finding(`${mac} is in a range that vSphere keeps for itself, and may refuse.`))]
    : [];
}

function unsharable(step: Step, vm: CheckedVm, site: Site): Diagnostic[] {
  if (step.type !== "add-disk" && step.type !== "update-device") return [];
  if (canBeShared(step, vm, site)) return [];
  const summary = "Outside vSAN, several VMs can write only to a disk that is eager-zeroed.";
  const fix =
    step.type === "add-disk"
      ? "Leave `thin` and `eagerZeroed` unstated."
      : vm.create
        ? "State `eagerZeroed: true`."
        : "Add a new disk with this `sharing`, and copy the data.";
  return [error({ code: "value-refused", prop: `${diskProp(step.name)}.extra[sharing]`, summary, fix })];
}

function canBeShared(step: StepOf<"add-disk" | "update-device">, vm: CheckedVm, site: Site): boolean {
  if (step.type === "add-disk") {
    const datastore = ifFound(() => site.storage(step.storage ?? vm.home).members[0]);
    const { isEagerZeroed } = provisioningOf(diskNamed(vm.spec, step.name), datastore);
    return isEagerZeroed || !needsEagerZeroing(step.options.sharing, datastore);
  }
  const disk = (vm.machine ?? vm.template)?.disks.find(({ slot }) => slot === step.slot);
  const asCloned = vm.create && bootProvisioningOf(vm.spec?.bootDisk);
  if (!disk || (asCloned ?? disk).isEagerZeroed) return true;
  return !needsEagerZeroing(
    valuesAfter(step.changes).sharing,
    ifFound(() => site.storage(vm.create?.storage ?? datastoreOf(disk.volume)).members[0]),
  );
}

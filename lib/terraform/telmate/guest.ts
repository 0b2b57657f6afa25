import { isIPv6, SocketAddress } from "node:net";
import { isToken } from "../../spec/token";
import { digestOf } from "../../spec/digest";
import { awaitsGuest } from "../native/attributes";
import { devicesOf, type NativeVm, type Part } from "../native/provider";
import { storedSecret } from "../native/shared-blocks";
import { isClone, mayRestart } from "./origin";

export function cloudInit(vm: NativeVm): Part {
  const { cloudInit: stated = {} } = vm.spec;
  for (const key of ["userData", "vendorData", "metaData"] as const) {
    if (stated[key] === undefined) continue;
    const fix = 'Put it in a snippet and name that in proxmox.extra.cicustom, or use terraform: "bridge".';
    vm.report.unsupported(`cloudInit.${key}`, "cannot hand text to cloud-init", fix);
  }
  if (stated.slot !== undefined && isClone(vm)) {
    const fix = `Check that the template has none, or has it at ${stated.slot}.`;
    vm.report.differs(
      "cloudInit.slot",
      "does not move a template's cloud-init drive, and a VM may have only one",
      fix,
    );
  }
  return {
    attributes: {
      cipassword: storedSecret(vm, stated.password, "cloudInit.password"),
      nameserver: vm.spec.dns?.servers?.map(shortForm).join(" "),
    },
    madeWith: { guest: guestDigest(vm) },
  };
}

/** The provider reads a name server back in this form, and compares the text. */
const shortForm = (address: string): string =>
  isIPv6(address) ? new SocketAddress({ address, family: "ipv6" }).address : address;

/** A digest of what the provider changes only by a restart, so that synth can foretell its refusal. */
function guestDigest(vm: NativeVm): string {
  const { spec, before, report } = vm;
  const addresses = devicesOf(vm, "nic").flatMap(({ slot, nic }) =>
    (nic?.ipv4 ?? nic?.ipv6) ? [slot, nic?.ipv4, nic?.gateway4, nic?.ipv6, nic?.gateway6] : [],
  );
  const values = [spec.cloudInit?.user, spec.dns?.servers?.join(), spec.dns?.search?.join(), ...addresses];
  const known = values.map((value) => (isToken(value) ? "a token" : value));
  const digest = digestOf(known);
  if ((before?.madeWith?.guest ?? digest) !== digest && !mayRestart(vm)) {
    const reason = "changes addresses, DNS or the cloud-init user only by a restart, so the deploy will fail";
    report.differs("restart", reason, 'State restart: "auto", or power: "stopped".');
  }
  return digest;
}

/** Unasked, the provider would wait for the guest agent at every apply, and call it at every plan. */
export function guestAddresses(vm: NativeVm): Part {
  const { waitFor } = vm.spec;
  if (waitFor) {
    const reason = "waits only for the first NIC, trusts a static address, and only warns of a time-out";
    vm.report.differs("waitFor", reason);
  }
  const [ipv4, ipv6] = [awaitsGuest(vm, "address"), awaitsGuest(vm, "address6")];
  if (!ipv4 && !ipv6) return { attributes: { define_connection_info: false } };
  return {
    attributes: {
      agent_timeout: waitFor && Math.ceil(waitFor.timeoutSeconds),
      // The two conflict even when one is false.
      skip_ipv4: !ipv4 || undefined,
      skip_ipv6: !ipv6 || undefined,
    },
  };
}

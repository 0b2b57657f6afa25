import type { VmOutput } from "../../apply/outputs";
import { groupBy } from "./text";

interface Host {
  readonly name: string;
  readonly key: string;
  readonly vm: VmOutput;
}

/** The structure of Ansible's YAML inventory, which Ansible also reads as JSON. */
export function ansibleInventory(vms: ReadonlyMap<string, VmOutput>): object {
  const hosts = groupBy([...vms], ([, vm]) => vm.name).flatMap((namesakes) =>
    namesakes.map(([key, vm]): Host => ({ name: namesakes.length > 1 ? key : vm.name, key, vm })),
  );
  const memberships = hosts.flatMap(({ name, vm }) =>
    vm.tags.map((tag) => ({ group: groupName(tag), name })),
  );
  const children = groupBy(memberships, ({ group }) => group).map((members): [string, object] => [
    members[0].group,
    { hosts: Object.fromEntries(members.map(({ name }) => [name, {}])) },
  ]);
  return {
    all: {
      hosts: Object.fromEntries(hosts.map((host) => [host.name, variablesOf(host)])),
      children: Object.fromEntries(children),
    },
  };
}

function variablesOf({ key, vm }: Host): object {
  const nics = Object.values(vm.nics);
  return {
    ansible_host: nics.find((nic) => nic.address)?.address ?? nics.find((nic) => nic.address6)?.address6,
    ansible_user: vm.user,
    slotwise_key: key,
    slotwise_vmid: vm.vmid,
    slotwise_node: vm.node,
    slotwise_nics: vm.nics,
    slotwise_disks: vm.disks,
  };
}

/** A group's name must be an identifier, and none that Ansible reserves. */
function groupName(tag: string): string {
  const name = tag.replace(/\W/g, "_");
  return /^(?:\d|all$|ungrouped$)/.test(name) ? `tag_${name}` : name;
}

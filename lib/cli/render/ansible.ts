import type { VmOutput } from "../../kinds/guest/output";
import { isObject } from "../../spec/declaration";
import { groupBy } from "../../spec/group";

interface Host {
  readonly name: string;
  readonly key: string;
  readonly vm: VmOutput;
}

/** The structure of Ansible's YAML inventory, which Ansible also reads as JSON. */
export function ansibleInventory(vms: ReadonlyMap<string, VmOutput>): object {
  const hosts = withPlainNames(
    [...groupBy([...vms], ([, vm]) => vm.name).values()].flatMap((namesakes) =>
      namesakes.map(([key, vm]): Host => ({ name: namesakes.length > 1 ? key : vm.name, key, vm })),
    ),
  );
  const memberships = hosts.flatMap(({ name, vm }) =>
    vm.tags.map((tag) => ({ group: groupName(tag), name })),
  );
  const children = [...groupBy(memberships, ({ group }) => group)].map(([group, members]) => {
    return [group, { hosts: Object.fromEntries(members.map(({ name }) => [name, {}])) }] as const;
  });
  return {
    all: {
      hosts: Object.fromEntries(hosts.map((host) => [host.name, asText(variablesOf(host))])),
      children: Object.fromEntries(children),
    },
  };
}

/** What makes Ansible run a text as a template. */
const TEMPLATE = /\{[{%#]|^#jinja2:/;

/** An object with such a key is read as a marked value, whatever else it holds. */
const MARKER = /^__ansible_/;

/** In a host's name, Ansible also expands `[1:3]`, and takes `:22` for a port. */
const SPECIAL_IN_HOST = /\{[{%#]|^#jinja2:|^__ansible_|\[|:\d+$/;

/** A name cannot be marked as text. So one that Ansible would interpret is changed, and kept apart from the rest. */
function withPlainNames(hosts: readonly Host[]): Host[] {
  const taken = new Set(hosts.map(({ name }) => name));
  return hosts.map((host) => {
    if (!SPECIAL_IN_HOST.test(host.name)) return host;
    let name = host.name.replace(/[^\p{L}\p{N}_./-]/gu, "_").replace(MARKER, "vm$&");
    while (taken.has(name)) name += "_";
    taken.add(name);
    return { ...host, name };
  });
}

/** Marks each text that Ansible would evaluate. This is how its JSON spells `!unsafe`. */
function asText(value: unknown): unknown {
  if (typeof value === "string") return TEMPLATE.test(value) ? { __ansible_unsafe: value } : value;
  if (Array.isArray(value)) return value.map(asText);
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key.replace(MARKER, "_$&"), asText(item)]),
  );
}

function variablesOf({ key, vm }: Host): object {
  const nics = Object.values(vm.nics);
  return {
    ansible_host: nics.find((nic) => nic.address)?.address ?? nics.find((nic) => nic.address6)?.address6,
    ansible_user: vm.user,
    slotwise_key: key,
    slotwise_name: vm.name,
    slotwise_vmid: vm.vmid,
    slotwise_node: vm.node,
    slotwise_nics: vm.nics,
    slotwise_disks: vm.disks,
  };
}

/** A group's name must be an identifier, and none that Ansible reserves. */
function groupName(tag: string): string {
  const name = tag.replace(/\W/g, "_");
  return /^(?:\d|all$|ungrouped$|__ansible_)/.test(name) ? `tag_${name}` : name;
}

import { MiB } from "../../spec/size";
import { isToken } from "../../spec/token";
import { LIBRARY_PREFIX, NO_LIMIT, POD_PREFIX } from "../../vsphere/vm/keys";
import { type Body, type Entry, type Expression, expression } from "../native/json";
import { type NativeDevice, type NativeVm, type Part, unlessStated } from "../native/provider";
import { idOf } from "./inventory";

/** Tags, reservations and limits. What is unstated is left as the VM has it. */
export function features(vm: NativeVm): Part {
  const { spec, report } = vm;
  const { cpuReservationMhz, cpuLimitMhz, memoryReservation, memoryLimit } = spec.vsphere ?? {};
  if (spec.source.kind === "template" && spec.source.template.startsWith(LIBRARY_PREFIX)) {
    const fix =
      'Name a template of the inventory, as a library\'s VM template also is, or use terraform: "bridge".';
    report.unsupported(
      "template",
      "cannot tell which disks a library's item has, and could take one for a data disk",
      fix,
    );
  }
  const stated: Entry[] = [
    ["tags", tagIds(vm)],
    ["cpu_reservation", cpuReservationMhz],
    ["cpu_limit", cpuLimitMhz === false ? NO_LIMIT : cpuLimitMhz],
    ["memory_reservation", memoryReservation && memoryReservation / MiB],
    ["memory_limit", memoryLimit === false ? NO_LIMIT : memoryLimit && memoryLimit / MiB],
  ];
  return {
    attributes: Object.fromEntries(stated),
    ignored: stated.flatMap(([key, value]) => unlessStated(value, key)),
  };
}

function tagIds({ spec: { tags }, report, shared }: NativeVm): Expression[] | undefined {
  if (tags?.length)
    report.differs("tags", "takes off every tag that the stack does not state, and makes no missing one");
  return tags?.flatMap((text) => {
    const slash = text.lastIndexOf("/");
    if (slash < 0) {
      const what = isToken(text) ? "a token does not show one" : `"${text}" has none`;
      report.unsupported(
        "tags",
        `finds a tag only in its category, and ${what}`,
        'Write it as "category/name".',
      );
      return [];
    }
    const category = text.slice(0, slash);
    const body = { category_id: expression(`${shared.lookUp("vsphere_tag_category", category)}.id`) };
    const label = isToken(category) ? "token" : category;
    return expression(`${shared.lookUp("vsphere_tag", text.slice(slash + 1), body, [label])}.id`);
  });
}

export const isPod = (place: string | undefined): boolean => place?.startsWith(POD_PREFIX) === true;

/** Where the VM's own files go: with its first disk. */
export function homeOf(vm: NativeVm, disks: readonly NativeDevice[]): Body {
  const home = disks[0]?.place;
  const stray = disks.some(({ place }) => isPod(place)) && disks.find(({ place }) => place !== home);
  if (stray)
    vm.report.unsupported(
      `${stray.prop}.storage`,
      "puts either all of a VM's disks in one datastore cluster, or none",
    );
  if (home === undefined) return {};
  return isPod(home)
    ? { datastore_cluster_id: idOf(vm, "datastore_cluster", home.slice(POD_PREFIX.length)) }
    : { datastore_id: idOf(vm, "datastore", home) };
}

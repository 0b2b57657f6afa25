import type { MadeWith } from "../../slots/lock";
import { MiB } from "../../spec/size";
import { isToken } from "../../spec/token";
import { LIBRARY_PREFIX, NO_LIMIT, POD_PREFIX } from "../../vsphere/vm/keys";
import { type Body, type Entry, type Expression, expression } from "../native/json";
import { type NativeDevice, type NativeVm, type Part, unlessStated } from "../native/provider";
import { idOf } from "./inventory";

/** `none` if the stack has stated the attribute before, as the lock remembers through `statedOnce`. */
export const orReset = <Value>(
  { before }: NativeVm,
  attribute: string,
  stated: Value | undefined,
  none: Value,
): Value | undefined => stated ?? (before?.madeWith?.[attribute] === undefined ? undefined : none);

export const statedOnce = (entries: readonly Entry[]): MadeWith =>
  Object.fromEntries(entries.flatMap(([key, value]) => (value === undefined ? [] : [[key, "stated"]])));

/** Tags, reservations and limits. What was never stated is left as the VM has it. */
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
  if (!spec.tags && vm.before?.madeWith?.tags)
    report.differs(
      "tags",
      "leaves a VM's tags on once none are stated",
      "To take all off, state `tags: []`.",
    );
  const amounts = [
    ["cpu_reservation", cpuReservationMhz, 0],
    ["cpu_limit", cpuLimitMhz === false ? NO_LIMIT : cpuLimitMhz, NO_LIMIT],
    ["memory_reservation", memoryReservation && memoryReservation / MiB, 0],
    ["memory_limit", memoryLimit === false ? NO_LIMIT : memoryLimit && memoryLimit / MiB, NO_LIMIT],
  ] as const;
  const stated: Entry[] = [
    ["tags", tagIds(vm)],
    ...amounts.map(([key, value, none]): Entry => [key, orReset(vm, key, value, none)]),
  ];
  return {
    attributes: Object.fromEntries(stated),
    ignored: stated.flatMap(([key, value]) => unlessStated(value, key)),
    madeWith: statedOnce(stated.filter(([key]) => key !== "tags" || spec.tags?.length)),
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
    return expression(`${shared.lookUp("vsphere_tag", text.slice(slash + 1), body, [category])}.id`);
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
  if (home === POD_PREFIX) {
    const fix = `Write it as "${POD_PREFIX}NAME".`;
    vm.report.missing(`${disks[0]?.prop}.storage`, "the name of the datastore cluster", fix);
  }
  return isPod(home)
    ? { datastore_cluster_id: idOf(vm, "datastore_cluster", home.slice(POD_PREFIX.length)) }
    : { datastore_id: idOf(vm, "datastore", home) };
}

import type { Kind } from "../../engine/kind";
import type { Driver, Platform } from "../../engine/platform";
import { importVms } from "../../import/import";
import { importSettings } from "../../import/settings";
import type { Selection } from "../../kinds/guest/driver";
import { platformOf, PLATFORMS } from "../../platforms";
import type { LockStore } from "../../slots/lock";
import { fileLock } from "../../slots/lock-file";
import type { ClusterSpec } from "../../spec/cluster";
import type { KindName } from "../../spec/codes";
import { type Diagnostic, isError, SlotwiseError } from "../../spec/diagnostic";
import type { Environment } from "../../spec/secret";
import { suggest } from "../../spec/wording";
import { plural } from "../render/text";
import type { Report } from "../report";
import { findTarget } from "../target";

export interface ImportFlags {
  readonly kind?: readonly string[];
  readonly tag?: readonly string[];
  readonly pool?: readonly string[];
  readonly folder?: readonly string[];
  readonly all?: boolean;
  readonly stack?: string;
  readonly platform?: string;
  readonly datacenter?: string;
  readonly simulate?: boolean;
}

const STACK_NAME = /^[\w.-]{1,80}$/;

export async function importCommand(vms: string[], flags: ImportFlags, report: Report): Promise<void> {
  const platform = platformOf(flags.platform ?? platformIn(flags.simulate ? {} : process.env));
  const { tag: tags = [], pool: pools = [], folder: folders = [], all = false } = flags;
  const selection = { vms, tags, pools, folders, all };
  const kinds = readKinds(selection, flags, platform);
  checkUsage({ ...selection, all: all || kinds.length > 0 }, flags, platform);

  const { stack } = flags;
  if (kinds.length > 0) {
    const { resources, ...imported } = await read(flags, platform, (driver, lock) =>
      importSettings(driver, { kinds, names: vms, stack, lock }),
    );
    report.add(() => ({ source: imported.source, vms: [], resources }));
    return conclude(imported, plural(resources.length, "resource"), flags, report);
  }
  const imported = await read(flags, platform, (driver, _lock, datacenter) =>
    importVms(driver, { selection, stack, clusterProps: { datacenter } }),
  );
  report.add(() => ({ source: imported.source, vms: imported.vms }));
  const counts = Object.entries({
    VM: imported.vms.length - imported.containers,
    container: imported.containers,
  });
  const told = counts.flatMap(([noun, count]) => (count > 0 ? plural(count, noun) : []));
  conclude(imported, told.join(" and "), flags, report);
}

function conclude(
  { source, diagnostics }: { readonly source?: string; readonly diagnostics: readonly Diagnostic[] },
  count: string,
  flags: ImportFlags,
  report: Report,
): void {
  report.write(source ?? "");
  if (diagnostics.some(isError)) report.fail(diagnostics);
  else report.warn(diagnostics);
  if (source === undefined) return;
  const plan = `slotwise plan main.ts${flags.simulate ? " --simulate" : ""}`;
  const advice = `The stack adopts ${count}. Nothing was changed. Save it as main.ts, then run \`${plan}\`.`;
  report.tell(advice, "dim");
}

/** The first whose endpoint the environment names, or else the first of all. */
function platformIn(env: Environment): string {
  const named = PLATFORMS.find(({ endpointVariables }) => endpointVariables.some((name) => env[name]));
  return (named ?? PLATFORMS[0])?.name ?? "";
}

function refuse(summary: string, fix: string): never {
  throw new SlotwiseError({ code: "usage", summary, fix });
}

/** An HA rule has no construct: it follows from a guest's or a fleet's props. */
const canImport = ({ isSettings, name }: Kind): boolean => isSettings === true && name !== "ha-rule";

function readKinds({ tags, pools, folders }: Selection, flags: ImportFlags, platform: Platform): KindName[] {
  const known = platform.kinds.flatMap(({ kind }) => (canImport(kind) ? kind.name : []));
  const { kind: given = [] } = flags;
  if (given.length > 0 && [...tags, ...pools, ...folders].length > 0)
    refuse(
      "--tag, --pool and --folder choose guests, and do not go with --kind.",
      "Give names, or none for all.",
    );
  const advise = (word: string): string => `${suggest(word, known)} Guests need no --kind.`;
  return given.map(
    (word) =>
      known.find((each) => each === word) ??
      refuse(`"${word}" is no kind that can be imported from ${platform.title}.`, advise(word)),
  );
}

function checkUsage({ all, ...lists }: Selection, flags: ImportFlags, platform: Platform): void {
  const { stack, datacenter } = flags;
  const given = Object.values(lists).flat();
  if (!all && given.length === 0) {
    refuse("No VM is named.", "Give vmids or vSphere names, or use --tag, --pool, --folder or --all.");
  }
  if (given.includes(""))
    refuse("One of the names is empty.", "Check the shell variable that should hold it.");
  if (stack !== undefined && !STACK_NAME.test(stack)) {
    refuse(`"${stack}" cannot be a stack's name.`, 'Use up to 80 letters, digits, "_", "-" and ".".');
  }
  if (datacenter !== undefined && !platform.clusterProps.includes("datacenter")) {
    refuse(`${platform.title} has no datacenter to choose.`, "Leave it out, or name another --platform.");
  }
}

async function read<Result>(
  flags: ImportFlags,
  platform: Platform,
  work: (driver: Driver, lock: LockStore, datacenter?: string) => Promise<Result>,
): Promise<Result> {
  const datacenter = platform.clusterProps.includes("datacenter")
    ? flags.datacenter || process.env.VSPHERE_DATACENTER || undefined
    : undefined;
  const noStack: ClusterSpec = {
    platform: platform.name,
    stack: "",
    path: "",
    owner: "",
    route: "bridge",
    connection: { datacenter },
    images: [],
    resources: [],
  };
  const target = findTarget(process.cwd(), flags.simulate === true);
  try {
    const { driver } = await target.connect(noStack);
    return await work(driver, fileLock(target.lockPath), datacenter).finally(() => driver.close());
  } finally {
    await target.close?.();
  }
}

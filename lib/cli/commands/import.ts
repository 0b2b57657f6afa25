import type { Platform } from "../../engine/platform";
import { type Imported, importVms } from "../../import/import";
import type { Selection } from "../../kinds/guest/driver";
import { platformOf, PLATFORMS } from "../../platforms";
import type { ClusterSpec } from "../../spec/cluster";
import { isError, SlotwiseError } from "../../spec/diagnostic";
import type { Environment } from "../../spec/secret";
import { plural } from "../render/text";
import type { Report } from "../report";
import { findTarget } from "../target";

export interface ImportFlags {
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
  checkUsage(selection, flags, platform);

  const imported = await read(selection, flags, platform);
  const { source, diagnostics } = imported;
  report.add(() => ({ source, vms: imported.vms }));
  report.write(source ?? "");
  if (diagnostics.some(isError)) report.fail(diagnostics);
  else report.warn(diagnostics);
  if (source === undefined) return;
  const plan = `slotwise plan main.ts${flags.simulate ? " --simulate" : ""}`;
  const advice = `The stack adopts ${plural(imported.vms.length, "VM")}. Nothing was changed. Save it as main.ts, then run \`${plan}\`.`;
  report.tell(advice, "dim");
}

/** The first whose endpoint the environment names, or else the first of all. */
function platformIn(env: Environment): string {
  const named = PLATFORMS.find(({ endpointVariables }) => endpointVariables.some((name) => env[name]));
  return (named ?? PLATFORMS[0])?.name ?? "";
}

function checkUsage({ all, ...lists }: Selection, flags: ImportFlags, platform: Platform): void {
  const { stack, datacenter } = flags;
  const refuse = (summary: string, fix: string): never => {
    throw new SlotwiseError({ code: "usage", summary, fix });
  };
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

async function read(selection: Selection, flags: ImportFlags, platform: Platform): Promise<Imported> {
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
    const request = { selection, stack: flags.stack, clusterProps: { datacenter } };
    return await importVms(driver, request).finally(() => driver.close());
  } finally {
    await target.close?.();
  }
}

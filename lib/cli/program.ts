import { Command, InvalidArgumentError, Option } from "commander";
import { version } from "../../package.json";
import { ALLOWANCES } from "../engine/plan";
import type { ImportFlags } from "./commands/import";
import { type Condition, CONDITIONS, type Flags, type SimFlags } from "./flags";
import type { Report } from "./report";

/* The command table. It imports no command, so that `--help` stays instant. */

const repeatable = (flags: string, description: string): Option =>
  new Option(flags, description).argParser((value, earlier?: string[]) => [...(earlier ?? []), value]);

function wholeNumber(largest: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) <= largest) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from 0 to ${largest}.`);
  };
}

function conditions(text: string, earlier: readonly Condition[] = []): Condition[] {
  const given = text.split(",").map((name) => {
    const condition = CONDITIONS.find((each) => each === name.trim());
    if (condition) return condition;
    throw new InvalidArgumentError(`Give any of ${CONDITIONS.join(", ")}, with commas between.`);
  });
  return [...earlier, ...given];
}

type OptionName = keyof Flags | "planFormat";

const SAVED_WITH_PLAN = ["stack", "only", "rebuild", "rebuildOutdated"];

const OPTIONS: Readonly<Record<OptionName, () => Option>> = {
  stack: () => repeatable("--stack <name>", "only this stack (repeatable)"),
  only: () => repeatable("--only <key>", "only this VM, fleet or construct (repeatable)"),
  rebuild: () => repeatable("--rebuild <key>", "replace this VM's boot disk (repeatable)"),
  rebuildOutdated: () => new Option("--rebuild-outdated", "replace each boot disk whose source has changed"),
  allow: () => repeatable("--allow <what>", `consent by name (repeatable): ${ALLOWANCES.join(", ")}`),
  json: () => new Option("--json", "print one JSON document, also for errors"),
  yes: () => new Option("-y, --yes", "do not ask before writing"),
  frozen: () => new Option("--frozen", "fail if the lock file would change"),
  simulate: () => new Option("--simulate", "use the built-in Proxmox simulator, kept in .slotwise/"),
  out: () => new Option("--out <file>", "save the plan, for apply --plan"),
  plan: () =>
    new Option("--plan <file>", "apply a saved plan, if it still stands").conflicts(SAVED_WITH_PLAN),
  detailedExitcode: () => new Option("--detailed-exitcode", "exit with 2 if there are changes"),
  format: () => new Option("--format <format>", "what to print").choices(["json", "ansible"]).default("json"),
  planFormat: () =>
    new Option("--format <format>", "what to print").choices(["text", "markdown"]).conflicts("json"),
  orphans: () => new Option("--orphans", "also list the volumes that nothing refers to"),
  failOn: () =>
    new Option("--fail-on <list>", `exit with 2 on any of: ${CONDITIONS.join(",")}`).argParser(conditions),
};

interface StackCommand {
  readonly name: string;
  readonly description: string;
  /** Besides those that every command on a stack takes. */
  readonly options: readonly OptionName[];
  readonly load: () => Promise<(entry: string | undefined, flags: Flags, report: Report) => Promise<void>>;
}

const STACK_COMMANDS: readonly StackCommand[] = [
  {
    name: "plan",
    description: "show what apply would change",
    options: [
      "rebuild",
      "rebuildOutdated",
      "allow",
      "frozen",
      "out",
      "detailedExitcode",
      "failOn",
      "planFormat",
    ],
    load: async () => (await import("./commands/plan")).plan,
  },
  {
    name: "apply",
    description: "make the VMs match the stack",
    options: ["yes", "rebuild", "rebuildOutdated", "allow", "frozen", "plan"],
    load: async () => (await import("./commands/apply")).apply,
  },
  {
    name: "status",
    description: "list the VMs, and how each one stands",
    options: ["failOn", "orphans"],
    load: async () => (await import("./commands/status")).status,
  },
  {
    name: "output",
    description: "print VMs and outputs as JSON or an Ansible inventory",
    options: ["format"],
    load: async () => (await import("./commands/output")).output,
  },
  {
    name: "prune",
    description: "erase the volumes that removed disks left behind",
    options: ["yes", "allow", "frozen"],
    load: async () => (await import("./commands/apply")).prune,
  },
  {
    name: "destroy",
    description: "erase the stack's VMs and their disks",
    options: ["yes", "allow", "frozen"],
    load: async () => (await import("./commands/apply")).destroy,
  },
];

const GUEST_COMMANDS = {
  rollback: "put back the boot disk that a rebuild has replaced",
  release: "stop managing a guest, and leave it as it is",
};

const ENTRY = "the stack's TypeScript file (default: the app in cdktf.json)";

/** Scripts pass the same flags to every command, so these are accepted even where they have no effect. */
const ALWAYS_ACCEPTED = ["yes", "allow", "frozen"] as const;

export function createProgram(report: Report): Command {
  const program = new Command("slotwise")
    .description("Virtual machines in TypeScript, with disks and NICs that keep their slots.")
    .version(version)
    .exitOverride()
    .configureOutput({ outputError: () => undefined })
    .addHelpText("after", "\nTry it without a cluster:\n  slotwise init\n  slotwise apply --simulate");

  program
    .command("init")
    .description("start a small project, overwriting nothing")
    .argument("[folder]", "where to put it", ".")
    .action(async (folder: string) => (await import("./commands/init")).init(folder, report));

  for (const { name, description, options, load } of STACK_COMMANDS) {
    const command = program
      .command(name)
      .description(description)
      .argument("[entry]", ENTRY)
      .action(async (entry: string | undefined, flags: Flags) => (await load())(entry, flags, report));
    for (const option of [...options, "stack", "only", "simulate", "json"] as const) {
      command.addOption(OPTIONS[option]());
    }
    for (const option of ALWAYS_ACCEPTED.filter((each) => !options.includes(each))) {
      command.addOption(OPTIONS[option]().hideHelp());
    }
  }

  for (const [name, description] of Object.entries(GUEST_COMMANDS)) {
    const command = program
      .command(name)
      .description(description)
      .argument("<key>", "a guest or a fleet")
      .argument("[entry]", ENTRY)
      .action(async (key: string, entry: string | undefined, flags: Flags) =>
        (await import("./commands/apply"))[name === "release" ? name : "rollback"](
          entry,
          { ...flags, only: [key] },
          report,
        ),
      );
    for (const option of [...ALWAYS_ACCEPTED, "stack", "simulate", "json"] as const)
      command.addOption(OPTIONS[option]());
  }

  program
    .command("import")
    .description("print a stack that adopts existing VMs, changing nothing")
    .argument("[vms...]", "vmids, or on vSphere names or instance UUIDs; with --kind, names")
    .addOption(repeatable("--kind <kind>", "in place of VMs, such as role or backup-job (repeatable)"))
    .addOption(repeatable("--tag <tag>", "Proxmox: every VM with this tag (repeatable)"))
    .addOption(repeatable("--pool <pool>", "every VM in this pool (repeatable)"))
    .addOption(repeatable("--folder <path>", "vSphere: every VM in or below this folder (repeatable)"))
    .option("--all", "every VM")
    .option("--stack <name>", "the stack's name (default: from the selection)")
    .option("--platform <name>", "such as proxmox or vsphere (default: from the environment)")
    .option("--datacenter <name>", "vSphere: the datacenter (default: the only one)")
    .addOption(OPTIONS.simulate())
    .addOption(OPTIONS.json())
    .action(async (vms: string[], flags: ImportFlags) =>
      (await import("./commands/import")).importCommand(vms, flags, report),
    );

  program
    .command("sim")
    .description("serve the Proxmox simulator on 127.0.0.1, or copy a cluster for --simulate")
    .argument("[entry]", `with --from-cluster: ${ENTRY}`)
    .addOption(
      new Option("--from-cluster", "read the real cluster into the world of --simulate, and exit").conflicts([
        "port",
        "state",
        "load",
        "latency",
        "tls",
      ]),
    )
    .addOption(repeatable("--stack <name>", "with --from-cluster: the stack whose cluster it is"))
    .option("--port <number>", "the port to listen on (default: any free one)", wholeNumber(65_535))
    .option("--state <file>", "keep its world in this file")
    .option("--load <folder>", "add a folder of <vmid>.conf files to pve1")
    .option("--latency <ms>", "delay every reply", wholeNumber(60_000))
    .option("--tls", "serve HTTPS, with a self-signed certificate")
    .action(async (entry: string | undefined, flags: SimFlags) =>
      flags.fromCluster
        ? (await import("./commands/from-cluster")).fromCluster(entry, flags, report)
        : (await import("./commands/sim")).sim(entry, flags, report),
    );

  program
    .command("synth")
    .description('run a TypeScript file, as the "app" of cdktf.json')
    .argument("<entry>", "the stack's TypeScript file")
    .action(async (entry: string) => (await import("./commands/synth")).synth(entry, report));

  return program;
}

import { existsSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Command, measure, type Measurement } from "./measure";
import { commandOf, REPOSITORY } from "./paths";
import { type SiteOptions, withSite } from "./site";
import { STACK_FILE } from "./stacks";

const TOOLS = join(REPOSITORY, ".cache/terraform");

/** Synth, `init` and `apply`, as `cdktf deploy` runs them. It counts only if Terraform's next plan is empty. */
export function deploy(stack: string, site: SiteOptions): Promise<Measurement> {
  const settings = join(TOOLS, "terraformrc");
  if (!existsSync(settings)) throw new Error("Run `npm run test:terraform` once: it installs Terraform.");
  return withSite(site, async (project) => {
    const terraform = (...args: string[]): Command => ({
      ...project,
      program: "terraform",
      args,
      cwd: join(project.cwd, "cdktf.out/stacks/bench"),
      env: {
        ...project.env,
        PATH: [process.env.PATH, join(TOOLS, "bin")].join(delimiter),
        TF_CLI_CONFIG_FILE: settings,
        CHECKPOINT_DISABLE: "1",
      },
    });
    writeFileSync(join(project.cwd, STACK_FILE), stack);
    const synth = await measure({
      ...project,
      args: [commandOf(site.build ?? REPOSITORY), "synth", STACK_FILE],
    });
    const init = await measure(terraform("init"));
    const apply = await measure(terraform("apply", "-auto-approve"));
    await measure(terraform("plan", "-detailed-exitcode"));
    return { ...apply, seconds: synth.seconds + init.seconds + apply.seconds };
  });
}

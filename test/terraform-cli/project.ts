import { spawn } from "node:child_process";
import { once } from "node:events";
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { stripVTControlCharacters } from "node:util";
import { expect } from "vitest";
import { scratchDir } from "../constructs/support";
import { simulatorBed } from "../support/proxmox-bed";

export const BINARIES = ["terraform", "tofu"];
export const SLOW = { timeout: 15 * 60_000 };

const SLOTWISE = "node_modules/slotwise/dist/cli/slotwise.mjs";

const PRELUDE = `
import { provider, resource } from "@cdktf/provider-null";
import { App, Fn, LocalBackend, TerraformOutput, TerraformStack, TerraformVariable, Token } from "cdktf";
import { Container, ProxmoxCluster, Secret, Vm, VmFleet } from "slotwise";

const app = new App();
const stack = new TerraformStack(app, "lab");
const defaults = { node: "pve1", storage: "local-lvm", network: "vmbr0", template: "debian-12" };
const output = (id, value, scope = stack) => new TerraformOutput(scope, id, { value });
`;

/** A user's project outside the checkout, and a simulator for it. */
export async function createProject(binary: string) {
  if (!process.env.TF_CLI_CONFIG_FILE?.includes(".cache")) throw new Error("Run `npm run test:terraform`.");
  const bed = await simulatorBed();
  const parent = scratchDir();
  let dir = join(parent, "my project");
  mkdirSync(join(dir, "node_modules"), { recursive: true });
  const install = (build: string) => {
    rmSync(join(dir, "node_modules/slotwise"), { force: true });
    symlinkSync(resolve(build), join(dir, "node_modules/slotwise"));
  };
  install(".");
  const config = JSON.parse(readFileSync("cdktf.json", "utf8"));
  writeFileSync(
    join(dir, "cdktf.json"),
    JSON.stringify({ ...config, app: `node ${SLOTWISE} synth main.ts` }),
  );

  async function run(command: string, args: string[], env = {}, folder = ".") {
    const child = spawn(command, args, {
      cwd: join(dir, folder),
      env: { ...process.env, ...bed.env, CI: "1", TERRAFORM_BINARY_NAME: binary, CDKTF_HOME: parent, ...env },
      stdio: ["ignore", "pipe", "pipe"],
    });
    const [stdout, stderr, [code]] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, "exit"),
    ]);
    return { code, stdout, output: stripVTControlCharacters(stdout + stderr) };
  }
  const terraform = (args: string[], env = {}) => run(binary, args, env, "cdktf.out/stacks/lab");
  const slotwise = (args: string[], env = {}) => run("node", [SLOTWISE, ...args], env);
  const write = (body: string) => writeFileSync(join(dir, "main.ts"), `${PRELUDE}\n${body}\napp.synth();\n`);
  const vms = async () =>
    (await bed.get("/cluster/resources", { type: "vm" })).filter(({ template }) => !template);

  return {
    bed,
    run,
    install,
    write,
    terraform,
    slotwise,
    path: (name: string) => join(dir, name),
    cdktf: (args: string[], env = {}) => run("cdktf", [...args, "--skip-provider-lock"], env),

    /** Much quicker than by cdktf-cli, for tests that then run Terraform itself. */
    async synth(body: string) {
      write(body);
      await succeeds(slotwise(["synth", "main.ts"]));
      if (!existsSync(join(dir, "cdktf.out/stacks/lab/.terraform.lock.hcl")))
        await succeeds(terraform(["init", "-input=false"]));
    },
    /** Saves a plan as `plan`, and reads it as a policy tool would. */
    review: async (args: string[] = [], env = {}) => {
      const text = await succeeds(terraform(["plan", "-no-color", "-out=plan", ...args], env));
      return { text, ...readPlan((await terraform(["show", "-json", "plan"])).stdout) };
    },
    apply: (args: string[] = [], env = {}) =>
      terraform(["apply", "-auto-approve", "-no-color", ...args], env),
    expectNoChanges: async (args: string[] = []) =>
      succeeds(terraform(["plan", "-detailed-exitcode", "-no-color", ...args])),
    async outputs() {
      const outputs = JSON.parse((await terraform(["output", "-json"])).stdout);
      return Object.fromEntries(Object.entries(outputs).map(([name, { value }]) => [name, value]));
    },
    move() {
      mkdirSync(join(parent, "elsewhere"));
      renameSync(dir, (dir = join(parent, "elsewhere/checkout")));
    },
    /** Every file that synth or Terraform wrote, other than the providers. */
    writtenFiles: () =>
      readdirSync(join(dir, "cdktf.out"), { recursive: true, encoding: "utf8" })
        .map((name) => join("cdktf.out", name))
        .concat(readdirSync(dir))
        .filter((name) => /\.(?:json|mjs|tfstate|backup)$/.test(name) && !name.includes(".terraform"))
        .map((name) => [name, readFileSync(join(dir, name), "utf8")]),

    vmNames: async () => (await vms()).map(({ name }) => name).toSorted((a, b) => a.localeCompare(b)),
    idOf: async (name: string) => String((await vms()).find((vm) => vm.name === name).vmid),
  };
}

export const cluster = (body: string) =>
  `const pve = new ProxmoxCluster(stack, "pve", { defaults }); ${body}`;
export const addressOf = (key: string) => `terraform_data.slotwise_lab-pve_resource[${JSON.stringify(key)}]`;
export const DATA_LOSS = { SLOTWISE_ALLOW: "data-loss" };

export async function deployed(binary: string, body: string) {
  const project = await createProject(binary);
  await project.synth(body);
  await succeeds(project.apply());
  return project;
}

function readPlan(json: string) {
  const changed = (JSON.parse(json).resource_changes ?? []).filter(
    ({ change }) => change.actions[0] !== "no-op",
  );
  const byKey = (role: string, read) =>
    Object.fromEntries(
      changed.filter(({ name }) => name.endsWith(role)).map((each) => [each.index, read(each.change)]),
    );
  return {
    /** All that the plan says of anything that changes. */
    json: JSON.stringify(changed),
    /** What Terraform does to each key's resource. */
    actions: byKey("_resource", ({ actions }) => actions.join()),
    shown: byKey("_resource", ({ before, after }) => (after ?? before).input),
    removals: byKey("_removal", ({ after }) => after.query),
  };
}

export async function succeeds(running) {
  const { code, output } = await running;
  expect(code, output).toBe(0);
  return output;
}

export async function fails(running) {
  const { code, output } = await running;
  expect(code, output).not.toBe(0);
  return output;
}

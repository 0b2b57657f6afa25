// Installs cdktf-cli, Terraform, OpenTofu and two providers into .cache/, and runs the tests that drive them.
// Arguments go to vitest.
import { spawnSync } from "node:child_process";
import { cpSync, existsSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";

const root = dirname(import.meta.dirname);
const cli = join(root, ".cache/cdktf-cli");
const tools = join(root, ".cache/terraform");
const mirror = join(tools, "plugins");

const env = {
  ...process.env,
  PATH: [join(cli, "node_modules/.bin"), process.env.PATH, join(tools, "bin")].join(delimiter),
  // With these, neither Terraform nor cdktf reaches for an outside host.
  TF_CLI_CONFIG_FILE: join(tools, "terraformrc"),
  CHECKPOINT_DISABLE: "1",
  DISABLE_VERSION_CHECK: "true",
};

function run(command, args) {
  const { status, error } = spawnSync(command, args, { cwd: root, stdio: "inherit", env });
  if (error) console.error(`${command} could not be run: ${error.message}`);
  if (status !== 0) process.exit(status ?? 1);
}

const hasProgram = (name) => spawnSync(name, ["--version"], { env }).status === 0;
const hasProvider = (name) => existsSync(join(mirror, "registry.terraform.io/hashicorp", name));

const missing = [
  ...(hasProgram("terraform") ? [] : ["terraform"]),
  ...(hasProgram("tofu") ? [] : ["opentofu"]),
  ...["null", "external"].filter((name) => !hasProvider(name)).map((name) => `terraform-provider-${name}`),
];
if (missing.length > 0) {
  if (!hasProgram("micromamba")) {
    console.error(`These tests install ${missing.join(", ")} from conda-forge. Install micromamba first.`);
    process.exit(1);
  }
  const verb = existsSync(join(tools, "conda-meta")) ? "install" : "create";
  run("micromamba", [verb, "-y", "-q", "-p", tools, "--override-channels", "-c", "conda-forge", ...missing]);
}

// OpenTofu looks for the same providers under its own registry's name.
const tofuMirror = join(mirror, "registry.opentofu.org");
if (!existsSync(tofuMirror)) cpSync(join(mirror, "registry.terraform.io"), tofuMirror, { recursive: true });
writeFileSync(
  env.TF_CLI_CONFIG_FILE,
  `provider_installation {\n  filesystem_mirror {\n    path = ${JSON.stringify(mirror)}\n  }\n}\n`,
);

if (process.argv[2] === "--tools-only") process.exit(0);

if (!existsSync(join(cli, "node_modules/.bin/cdktf"))) {
  run("npm", ["install", "--prefix", cli, "--no-audit", "--no-fund", "--ignore-scripts", "cdktf-cli@0.21"]);
}

run(process.execPath, ["scripts/build.mjs", "--no-types"]);
const vitest = ["node_modules/vitest/vitest.mjs", "run", "--project", "terraform-cli", "--maxWorkers=2"];
run(process.execPath, [...vitest, ...process.argv.slice(2)]);

// Runs test/providers: the native routes through the real providers, from a mirror that the caller supplies.
// A first argument of `telmate` or `vsphere` takes only that provider. Other arguments go to vitest.
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";

const VARIABLE = "SLOTWISE_PROVIDER_MIRROR";
const PROVIDERS = {
  telmate: { source: "telmate/proxmox", version: "3.0.2-rc09" },
  vsphere: { source: "vmware/vsphere", version: "2.16.1" },
};

const root = dirname(import.meta.dirname);
const tools = join(root, ".cache/terraform");
const binary = process.env.TERRAFORM_BINARY_NAME ?? "terraform";
const registry = binary.endsWith("tofu") ? "registry.opentofu.org" : "registry.terraform.io";
const platform = `${process.platform}_${process.arch === "x64" ? "amd64" : process.arch}`;
const env = {
  ...process.env,
  PATH: [process.env.PATH, join(tools, "bin")].join(delimiter),
  TERRAFORM_BINARY_NAME: binary,
  // With these, Terraform reaches for no outside host.
  TF_CLI_CONFIG_FILE: join(root, ".cache/providers.tfrc"),
  CHECKPOINT_DISABLE: "1",
};

const args = process.argv.slice(2);
const routes = Object.hasOwn(PROVIDERS, args[0] ?? "") ? [args.shift()] : Object.keys(PROVIDERS);

function stop(...lines) {
  console.error(lines.join("\n"));
  process.exit(1);
}

function node(...nodeArgs) {
  const { status } = spawnSync(process.execPath, nodeArgs, { cwd: root, stdio: "inherit", env });
  if (status !== 0) process.exit(status ?? 1);
}

const isFolder = (path) => statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false;

/** Terraform reads a mirror's names in any case, so `Telmate` will do. */
function folderOf(mirror, source) {
  let folder = mirror;
  for (const part of [registry, ...source.split("/")]) {
    const name = readdirSync(folder).find((each) => each.toLowerCase() === part);
    if (name === undefined || !isFolder(join(folder, name))) return undefined;
    folder = join(folder, name);
  }
  return folder;
}

/** Unpacked, or as `terraform providers mirror` writes it. */
const layoutsOf = ({ source, version }) => [
  join(version, platform),
  `terraform-provider-${source.split("/")[1]}_${version}_${platform}.zip`,
];

const wanted = (provider) =>
  `  ${provider.source} ${provider.version}, in ${registry}/${provider.source}/ as ${layoutsOf(provider).join("/ or ")}`;

if (!process.env[VARIABLE]) {
  stop(
    `These tests need providers that slotwise does not ship. Set ${VARIABLE} to a Terraform filesystem mirror with:`,
    ...routes.map((route) => wanted(PROVIDERS[route])),
    "`terraform providers mirror` makes one. See docs/native-providers.md.",
  );
}
const mirror = resolve(process.env.INIT_CWD ?? ".", process.env[VARIABLE]);
if (!isFolder(mirror)) stop(`${VARIABLE} names ${mirror}, which is not a folder.`);

const absent = routes.filter((route) => {
  const folder = folderOf(mirror, PROVIDERS[route].source);
  return !folder || !layoutsOf(PROVIDERS[route]).some((layout) => existsSync(join(folder, layout)));
});
if (absent.length > 0) {
  stop(
    `The mirror ${mirror} lacks:`,
    ...absent.map((route) => wanted(PROVIDERS[route])),
    ...routes
      .filter((route) => !absent.includes(route))
      .map((route) => `To test only the other provider: npm run test:providers -- ${route}`),
  );
}

const mirrors = [mirror];
if (!folderOf(mirror, "hashicorp/null") || spawnSync(binary, ["version"], { env }).status !== 0) {
  node("scripts/test-terraform.mjs", "--tools-only");
  mirrors.push(join(tools, "plugins"));
}
if (routes.includes("vsphere")) node("scripts/test-vsphere.mjs", "--tools-only");

const blocks = mirrors.map((path) => `  filesystem_mirror {\n    path = ${JSON.stringify(path)}\n  }\n`);
mkdirSync(dirname(env.TF_CLI_CONFIG_FILE), { recursive: true });
writeFileSync(env.TF_CLI_CONFIG_FILE, `provider_installation {\n${blocks.join("")}}\n`);

const files = routes.map((route) => `test/providers/${route}`);
node(
  "node_modules/vitest/vitest.mjs",
  "run",
  "--project",
  "providers",
  "--reporter=verbose",
  ...files,
  ...args,
);

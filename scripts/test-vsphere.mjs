// Builds vcsim, VMware's vSphere simulator, from Debian's packages, and runs the tests that need it.
// Arguments go to vitest.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";

const PACKAGES = ["golang-go", "golang-github-vmware-govmomi-dev"];
const GOPATH = "/usr/share/gocode";
const root = fileURLToPath(new URL("..", import.meta.url));

function run(command, args, env = {}) {
  const { status, error } = spawnSync(command, args, {
    cwd: root,
    stdio: "inherit",
    env: { ...process.env, ...env },
  });
  if (error) console.error(`${command} could not be run: ${error.message}`);
  if (status !== 0) process.exit(status ?? 1);
}

const hasProgram = (name, argument) => spawnSync(name, [argument]).status === 0;

if (!hasProgram("go", "version") || !existsSync(`${GOPATH}/src/github.com/vmware/govmomi/simulator`)) {
  const install = ["install", "-y", "--no-install-recommends", ...PACKAGES];
  if (process.getuid?.() !== 0 || !hasProgram("apt-get", "--version")) {
    console.error(
      "The vSphere tests build vcsim from two Debian packages. Install them, then run this again:",
    );
    console.error(`  sudo apt-get ${install.join(" ")}`);
    process.exit(1);
  }
  run("apt-get", ["update"]);
  run("apt-get", install, { DEBIAN_FRONTEND: "noninteractive" });
}

run("go", ["build", "-o", ".cache/vcsim", "test/vcsim/main.go"], {
  GOPATH,
  GO111MODULE: "off",
  CGO_ENABLED: "0",
  GOCACHE: `${root}.cache/go`,
});
if (process.argv[2] === "--tools-only") process.exit(0);
run(process.execPath, ["scripts/build.mjs", "--no-types"]);
run(process.execPath, [
  "node_modules/vitest/vitest.mjs",
  "run",
  "--project",
  "vcsim",
  ...process.argv.slice(2),
]);

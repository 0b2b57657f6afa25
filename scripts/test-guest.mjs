// Builds a small Debian with cloud-init, once, and runs the tests that boot it. Arguments go to vitest.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { fileURLToPath } from "node:url";

/** Each of Debian's packages, with a program or file of it. */
const TO_BOOT = {
  "qemu-system-x86": "qemu-system-x86_64",
  "qemu-utils": "qemu-img",
  ovmf: "/usr/share/OVMF/OVMF_CODE_4M.fd",
};
const TO_BUILD = { mmdebstrap: "mmdebstrap", e2fsprogs: "mkfs.ext4", fdisk: "sfdisk", mtools: "mformat" };

const root = fileURLToPath(new URL("..", import.meta.url));

function stop(message) {
  console.error(message);
  process.exit(1);
}

function run(command, args, env = {}) {
  const { status, error } = spawnSync(command, args, {
    cwd: root,
    stdio: "inherit",
    env: { ...process.env, ...env },
  });
  if (error) console.error(`${command} could not be run: ${error.message}`);
  if (status !== 0) process.exit(status ?? 1);
}

const isThere = (name) =>
  name.startsWith("/")
    ? existsSync(name)
    : (process.env.PATH ?? "").split(":").some((folder) => existsSync(`${folder}/${name}`));

const recipe = ["build-image.sh", "report.py"].map((name) => readFileSync(`${root}test/guest/${name}`));
const cache = `${root}.cache/guest`;
const image = `${cache}/${createHash("sha256").update(Buffer.concat(recipe)).digest("hex").slice(0, 12)}.raw`;
const isBuilt = existsSync(image);

if (!isBuilt && (process.getuid?.() !== 0 || process.arch !== "x64" || !isThere("apt-get")))
  stop("The guest's image is built from Debian's packages. Run this once as root, on Debian for x86-64.");
const needed = Object.entries({ ...TO_BOOT, ...(!isBuilt && TO_BUILD) });
const missing = needed.flatMap(([name, file]) => (isThere(file) ? [] : [name]));
if (missing.length > 0) {
  stop(
    "The guest tests need these of Debian's packages. Install them, then run this again:\n" +
      `  sudo apt-get install --no-install-recommends ${missing.join(" ")}`,
  );
}

if (!isBuilt) {
  rmSync(cache, { recursive: true, force: true });
  mkdirSync(cache, { recursive: true });
  run("bash", ["test/guest/build-image.sh", image]);
}
const vitest = ["node_modules/vitest/vitest.mjs", "run", "--project", "guest", "--reporter=verbose"];
run(process.execPath, [...vitest, ...process.argv.slice(2)], { GUEST_IMAGE: image });

// Builds dist/. `--no-types` skips the declarations; `--clean` empties dist/ first.
// Files are replaced one by one and atomically, so a build can run while dist/ is in use.
import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join, relative } from "node:path";
import { parseArgs } from "node:util";
import { build, transform } from "esbuild";
import writeFileAtomic from "write-file-atomic";

const root = dirname(import.meta.dirname);
const dist = join(root, "dist");
const manifest = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));

/** What `import` and `require` can load, by its name in dist/. */
const LIBRARIES = { index: "constructs/index.ts", testing: "constructs/testing.ts" };
const PROGRAMS = { cli: "bin/slotwise.ts", bridge: "lib/cli/bridge/main.ts" };

function write(name, text, mode = 0o644) {
  const path = join(dist, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileAtomic.sync(path, text, { mode, fsync: false });
}

const isEntry = (path) => !basename(path).includes("-");

async function toCommonJs({ path, text }) {
  const { code } = await transform(text, { format: "cjs", platform: "node" });
  // Jest cannot `import()`, so chunks are required. Any other `import()` may name an ES module, such as the user's stack.
  const chunkImport = /\bimport\(("\.\/[^"]+")\)/g;
  return {
    name: relative(dist, path),
    code: code.replace(chunkImport, "Promise.resolve().then(() => require($1))"),
  };
}

/** Without an export, esbuild takes a program for CommonJS, and wraps every module that it reaches in a function. */
const programsAsModules = {
  name: "programs-as-modules",
  setup(bundler) {
    const paths = Object.values(PROGRAMS).map((path) => join(root, path));
    bundler.onLoad({ filter: /\.ts$/ }, ({ path }) =>
      paths.includes(path)
        ? { contents: `${readFileSync(path, "utf8")}export {};`, loader: "ts" }
        : undefined,
    );
  },
};

/**
 * The libraries and the command share chunks, so each module exists once and loads only when it is needed.
 * esbuild splits only ES modules, so the chunks are turned into CommonJS afterwards.
 */
async function buildChunks() {
  const { outputFiles, metafile } = await build({
    absWorkingDir: root,
    bundle: true,
    platform: "node",
    target: "node20",
    format: "esm",
    write: false,
    metafile: true,
    // That leaves p-limit and zstddec to be bundled: they come only as ES modules, which Jest cannot require.
    external: Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies }),
    entryPoints: { ...LIBRARIES, ...PROGRAMS },
    plugins: [programsAsModules],
    splitting: true,
    outdir: dist,
    chunkNames: "[name]-[hash]",
  });
  const files = await Promise.all(outputFiles.map(toCommonJs));
  // Entries go last, so that none of them ever names a chunk that is not there yet.
  for (const { name, code } of files.toSorted((a, b) => isEntry(a.name) - isEntry(b.name))) write(name, code);
  return Object.keys(metafile.inputs);
}

function writeWrappers() {
  for (const name of Object.keys(LIBRARIES)) {
    write(`${name}.mjs`, `export * from "./${name}.js";\n`);
    write(`${name}.d.mts`, `export * from "./types/constructs/${name}.js";\n`);
  }
  const launcher = [
    "#!/usr/bin/env node",
    'import { createRequire } from "node:module";',
    'createRequire(import.meta.url)("../cli.js");',
  ];
  write("cli/slotwise.mjs", `${launcher.join("\n")}\n`, 0o755);
  // The program that Terraform runs.
  write("cli/bridge.mjs", 'import "../bridge.js";\n');
}

function writeLicences(inputs) {
  const folders = new Set(inputs.flatMap((input) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(input) ?? []));
  const notices = [...folders]
    .toSorted((a, b) => a.localeCompare(b))
    .map((folder) => {
      const licence = readdirSync(join(root, folder)).find((name) => /^licen[cs]e/i.test(name));
      const text = readFileSync(join(root, folder, licence), "utf8");
      return `== ${folder.split("node_modules/").at(-1)} ==\n\n${text}`;
    });
  write("BUNDLED-LICENSES.txt", notices.join("\n"));
}

function buildTypes() {
  const staging = mkdtempSync(join(tmpdir(), "slotwise-types-"));
  const tsc = join(root, "node_modules/typescript/bin/tsc");
  // Finding type errors is the job of `npm run typecheck`.
  const args = [tsc, "--project", "tsconfig.build.json", "--noCheck", "--outDir", staging];
  const { status } = spawnSync(process.execPath, args, { cwd: root, stdio: ["ignore", 2, 2] });
  for (const name of readdirSync(staging, { recursive: true })) {
    if (name.endsWith(".d.ts")) write(join("types", name), readFileSync(join(staging, name)));
  }
  rmSync(staging, { recursive: true });
  if (status !== 0) process.exitCode = 1;
}

const { values: flags } = parseArgs({
  options: { clean: { type: "boolean" }, "no-types": { type: "boolean" } },
});
if (flags.clean) rmSync(dist, { recursive: true, force: true });
const inputs = await buildChunks();
writeWrappers();
writeLicences(inputs);
if (!flags["no-types"]) buildTypes();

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

/** As a namespace, zod can be shaken down to the quarter of it that we use. */
const shakeZod = (source) => source.replace('import { z } from "zod"', 'import * as z from "zod"');

/**
 * Node 20 takes ten times as long over `{ ...a, b }` as over `{ ...{}, ...a, b }`, which means the same.
 * Once the spaces are gone from the code, `{...` can be told from the `{ ...` in a string.
 */
async function quickenSpreads(source, path) {
  const { code } = await transform(source, { loader: "ts", minifyWhitespace: true, sourcefile: path });
  return source.includes("{...") ? code : code.replaceAll("{...", "{...{},...");
}

const tuneSources = {
  name: "tune-sources",
  setup(bundler) {
    bundler.onLoad({ filter: /\.ts$/ }, async ({ path }) => ({
      contents: await quickenSpreads(shakeZod(readFileSync(path, "utf8")), path),
    }));
  },
};

/** undici's index loads fetch, WebSocket and mocks, none of which an API client needs. */
const trimUndici = {
  name: "trim-undici",
  setup(bundler) {
    bundler.onResolve({ filter: /^undici$/ }, ({ importer, path }) =>
      dirname(importer) === join(root, "lib/http") ? { path, namespace: "trimmed" } : undefined,
    );
    bundler.onLoad({ filter: /^undici$/, namespace: "trimmed" }, () => ({
      resolveDir: root,
      contents: `
        export { default as Pool } from "undici/lib/dispatcher/pool.js";
        export { default as buildConnector } from "undici/lib/core/connect.js";
        export { default as errors } from "undici/lib/core/errors.js";`,
    }));
  },
};

const common = {
  absWorkingDir: root,
  bundle: true,
  platform: "node",
  target: "node20",
  format: "esm",
  write: false,
  metafile: true,
  plugins: [tuneSources, trimUndici],
  // Any other package is bundled: those that are slow to load file by file, or that Jest cannot require.
  external: Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies }),
};

function write(name, text, mode = 0o644) {
  const path = join(dist, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileAtomic.sync(path, text, { mode, fsync: false });
}

const isEntry = (path) => !basename(path).includes("-");

async function toCommonJs({ path, text }) {
  // Packages lose their comments, in which the code cache would see calls of `import`.
  const minifyWhitespace = text.includes("// node_modules/");
  const { code } = await transform(text, { format: "cjs", platform: "node", minifyWhitespace });
  // Only chunks are required. Any other `import()` may name an ES module, such as the user's stack.
  const chunkImport = /\bimport\(("\.\/[^"]+")\)/g;
  // esbuild exports through two layers of getters, which every call between chunks would pay for.
  // A module that it wraps in `__esm` is run later, so its exports have to stay live.
  const plainExports =
    isEntry(path) || text.includes("__esm(")
      ? ""
      : "module.exports = { __esModule: true, ...module.exports };\n";
  return {
    name: relative(dist, path),
    code: code.replace(chunkImport, "Promise.resolve().then(() => require($1))") + plainExports,
  };
}

/**
 * The libraries and the command share chunks, so each module exists once and loads only when it is needed.
 * esbuild splits only ES modules, so the chunks are turned into CommonJS afterwards.
 */
async function buildChunks() {
  const { outputFiles, metafile } = await build({
    ...common,
    entryPoints: { ...LIBRARIES, cli: "bin/slotwise.ts", bridge: "lib/cli/bridge/main.ts" },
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

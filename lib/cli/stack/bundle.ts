import { readFileSync } from "node:fs";
import { SourceMap, type SourceMapPayload } from "node:module";
import { dirname } from "node:path";
import { pathToFileURL } from "node:url";
import { parse, type Program } from "acorn";
import { build, type BuildFailure, type Message, type Plugin, stop } from "esbuild";
import { type Diagnostic, error, SlotwiseError } from "../../spec/diagnostic";
import { decodeSource, loaderOf } from "./source-encoding";
import { packagesPlugin } from "./packages";

/** The user's own files as one ES module. Packages stay where they are installed. */
export interface Bundle {
  readonly code: string;
  /** Its sources are relative to the working directory. */
  readonly sourceMap: string;
}

/** Stands in for `import.meta` in each file, so that a file still sees its own place once it is bundled. */
const FILE_META = "__slotwiseFile";

export async function bundleEntry(entry: string): Promise<Bundle> {
  const requireHere = `const require = __createRequire(${JSON.stringify(entry)});`;
  try {
    const { outputFiles } = await build({
      entryPoints: [entry],
      absWorkingDir: process.cwd(),
      outfile: "stack.mjs",
      bundle: true,
      write: false,
      platform: "node",
      format: "esm",
      target: `node${process.versions.node}`,
      mainFields: ["main"],
      conditions: [],
      sourcemap: "external",
      sourcesContent: false,
      keepNames: true,
      // An `app.synth()` in a function that nothing calls is still one that was not reached.
      treeShaking: false,
      logLevel: "silent",
      banner: { js: `import { createRequire as __createRequire } from "node:module"; ${requireHere}` },
      define: {
        "import.meta": FILE_META,
        __dirname: `${FILE_META}.dirname`,
        __filename: `${FILE_META}.filename`,
      },
      plugins: [packagesPlugin(entry), ownFilesPlugin(entry)],
    });
    const textOf = (suffix: string): string =>
      outputFiles.find(({ path }) => path.endsWith(suffix))?.text ?? "";
    return { code: textOf(".mjs"), sourceMap: textOf(".map") };
  } catch (problem) {
    throw isBuildFailure(problem) ? new SlotwiseError(problem.errors.map(toDiagnostic)) : problem;
  } finally {
    await stop();
  }
}

/** The tree of a bundle. Nothing if it has syntax that Node knows and the parser does not yet. */
export function parseBundle(code: string): Program | undefined {
  try {
    return parse(code, { ecmaVersion: "latest", sourceType: "module", locations: true });
  } catch (problem) {
    if (problem instanceof SyntaxError) return undefined;
    throw problem;
  }
}

/** Turns a position in the bundle, counted from 0, into `file:line`. Nothing for code that is in no file. */
export function placeFinder({ sourceMap }: Bundle): (line: number, column: number) => string | undefined {
  const map = new SourceMap(JSON.parse(sourceMap) as SourceMapPayload);
  return (line, column) => {
    const found = map.findEntry(line, column);
    // Sources that the bundler made up are named `namespace:path`.
    const isInFile = "originalSource" in found && !/^[\w-]{2,}:/.test(found.originalSource);
    return isInFile ? `${found.originalSource}:${found.originalLine + 1}` : undefined;
  };
}

function ownFilesPlugin(entry: string): Plugin {
  return {
    name: "own-files",
    setup(bundler): void {
      bundler.onLoad({ filter: /\.(?:[cm]?[jt]sx?|json|txt)$/, namespace: "file" }, async ({ path }) => {
        const bytes = readFileSync(path);
        const loader = loaderOf(path);
        const source = await decodeSource(path, bytes);
        if (typeof source !== "string") return source;
        if (loader) return { loader, contents: withFileMeta(source, path, path === entry) };
        return source === bytes.toString() ? undefined : { loader: "default", contents: source };
      });
    },
  };
}

function withFileMeta(source: string, path: string, main: boolean): string {
  const meta = { url: pathToFileURL(path).href, dirname: dirname(path), filename: path, main };
  // On the first line, in place of any shebang, so that line numbers stay as they are.
  const body = source.replace(/^\uFEFF?(?:#!.*)?/, "").replace(/require\.main ===? module/g, String(main));
  return `const ${FILE_META} = ${JSON.stringify(meta)};${body}`;
}

function isBuildFailure(problem: unknown): problem is BuildFailure {
  return problem instanceof Error && "errors" in problem && Array.isArray(problem.errors);
}

function toDiagnostic({ text, location }: Message): Diagnostic {
  const isImport = text.startsWith("Could not resolve");
  return error({
    code: "stack-syntax",
    path: location ? `${location.file}:${location.line}` : undefined,
    summary: `${text}.`,
    fix: isImport
      ? "Check the path, or install the package with npm install."
      : "Correct the file, then run the command again.",
  });
}

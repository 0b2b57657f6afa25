import { createRequire } from "node:module";
import { dirname } from "node:path";
import { pathToFileURL } from "node:url";
import type { OnResolveResult, Plugin } from "esbuild";
import * as z from "zod";
import { findUp } from "../../find-up";
import { readConfig } from "../files";

/** These hold state and must exist once, so they are never bundled, wherever they are installed. */
const FRAMEWORK = /^(?:slotwise|cdktf|constructs|@cdktf\/[^/]+)(?:\/|$)/;

const MANIFEST = z.object({ type: z.unknown().optional() });

const REQUIRED = "required-package";
const INNER_LOOKUP = Symbol("inner lookup");

/** Points each import of a package at its installed file, so that the bundle can run from anywhere. */
export function packagesPlugin(entry: string): Plugin {
  return {
    name: "packages",
    setup(bundler): void {
      bundler.onResolve({ filter: /^/, namespace: REQUIRED }, ({ path }) => ({ path, external: true }));
      // Through `require`, every export of a CommonJS package can be imported by name.
      bundler.onLoad({ filter: /^/, namespace: REQUIRED }, ({ path }) => ({
        contents: `module.exports = require(${JSON.stringify(path)});`,
      }));

      bundler.onResolve({ filter: /^[^./]/ }, async (request): Promise<OnResolveResult | undefined> => {
        const { path: name, kind, importer, resolveDir } = request;
        if (kind === "entry-point" || request.pluginData === INNER_LOOKUP) return undefined;
        const framework = FRAMEWORK.test(name) ? locate(name, [importer, entry, __filename]) : undefined;
        if (framework) return { path: framework, namespace: REQUIRED };

        const lookup = { kind, importer, resolveDir, pluginData: INNER_LOOKUP };
        const { path } = await bundler.resolve(name, lookup);
        // Anything else, such as an alias from tsconfig.json, is the user's own code.
        if (!/[\\/]node_modules[\\/].*\.[cm]?js$/.test(path)) return undefined;
        return kind !== "require-call" && isEsModule(path)
          ? { path: pathToFileURL(path).href, external: true }
          : { path, namespace: REQUIRED };
      });
    },
  };
}

/** The last place to look from is our own installation, for a stack that is in no project. */
export function locate(name: string, lookFrom: readonly string[]): string | undefined {
  for (const file of lookFrom) {
    try {
      return createRequire(file).resolve(name);
    } catch {
      continue;
    }
  }
  return undefined;
}

function isEsModule(path: string): boolean {
  if (!path.endsWith(".js")) return path.endsWith(".mjs");
  const manifest = findUp(dirname(path), "package.json");
  return manifest !== undefined && readConfig(manifest, MANIFEST).type === "module";
}

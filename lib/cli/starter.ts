import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import * as z from "zod";
import { devDependencies, version } from "../../package.json";
import { findUp } from "../find-up";
import { readConfig } from "./files";
import { toJson } from "./report";

const STACK = `import { App, TerraformStack } from "cdktf";
import { ProxmoxCluster, Vm } from "slotwise";

const app = new App();

// The simulator has this node, storage, bridge and template. For a real cluster, name your own.
const pve = new ProxmoxCluster(new TerraformStack(app, "lab"), "pve", {
  defaults: { node: "pve1", storage: "local-lvm", network: "vmbr0" },
});

new Vm(pve, "web", {
  template: "debian-12",
  cores: 2,
  memory: "2G",
  disks: [
    { name: "logs", size: "10G" },
    { name: "data", size: "20G" },
  ],
  nics: [{ name: "lan", ipv4: "dhcp" }],
});

app.synth();
`;

const TYPE_CHECKING = ["typescript", "@types/node"] as const;

/** What `tsc` needs, and a package.json that is already in `folder` has not brought. */
export function missingTools(folder: string): string[] {
  const path = join(folder, "package.json");
  if (!existsSync(path)) return [];
  const { dependencies, devDependencies: tools } = readConfig(path, MANIFEST);
  const listed = { ...dependencies, ...tools };
  return TYPE_CHECKING.filter((name) => !(name in listed) && !findUp(folder, join("node_modules", name)));
}

/** The files of a new project in `folder`, by name. */
export function starterFiles(folder: string): Record<string, string> {
  const versionsOf = (...names: (keyof typeof devDependencies)[]): object =>
    Object.fromEntries(names.map((name) => [name, devDependencies[name]]));
  return {
    "main.ts": STACK,
    "cdktf.json": toJson({
      language: "typescript",
      app: "npx --no-install slotwise synth main.ts",
      projectId: randomUUID(),
      sendCrashReports: "false",
      terraformProviders: [],
      terraformModules: [],
    }),
    "package.json": toJson({
      private: true,
      dependencies: {
        ...versionsOf("@cdktf/provider-null", "cdktf", "constructs"),
        slotwise: ownSource(folder),
      },
      devDependencies: versionsOf(...TYPE_CHECKING),
    }),
    "tsconfig.json": toJson({
      compilerOptions: {
        target: "es2022",
        module: "node16",
        // Beside a package.json that is kept, they may never be installed, and naming them would fail `tsc`.
        types: missingTools(folder).includes("@types/node") ? undefined : ["node"],
        strict: true,
        skipLibCheck: true,
        noEmit: true,
      },
    }),
    ".gitattributes": "slotwise.lock.json merge=union\n",
    ".gitignore": "node_modules/\ncdktf.out/\n.slotwise/\n*.tfstate\n*.tfstate.backup\n",
  };
}

const PACKAGES = z.record(z.string(), z.string()).optional();
const MANIFEST = z.object({ dependencies: PACKAGES, devDependencies: PACKAGES });

/** Where this copy of slotwise came from, so that the project installs the same: a git URL, a tarball or a checkout. */
function ownSource(folder: string): string {
  const installation = dirname(findUp(__dirname, "package.json") ?? __dirname);
  const asFile = (path: string): string => `file:${relative(folder, path)}`;
  const [, host] = /^(.*?)[\\/]node_modules[\\/]/.exec(installation) ?? [];
  if (host === undefined) return asFile(installation);

  const hostManifest = join(host, "package.json");
  const manifest = existsSync(hostManifest) ? readConfig(hostManifest, MANIFEST) : {};
  const source = manifest.dependencies?.slotwise ?? manifest.devDependencies?.slotwise ?? `^${version}`;
  return source.startsWith("file:") ? asFile(resolve(host, source.slice("file:".length))) : source;
}

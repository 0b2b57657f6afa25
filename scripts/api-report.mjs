// Compares the built declarations with the reports in docs/api/. `--update` rewrites the reports.
import { mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { Extractor, ExtractorConfig } from "@microsoft/api-extractor";

const root = dirname(import.meta.dirname);
const reportFolder = join(root, "docs/api");
const update = process.argv.includes("--update");

function isCurrent(entry) {
  const config = ExtractorConfig.prepare({
    packageJsonFullPath: join(root, "package.json"),
    configObject: {
      projectFolder: root,
      mainEntryPointFilePath: join(root, `dist/types/constructs/${entry}.d.ts`),
      compiler: {
        overrideTsconfig: {
          compilerOptions: { target: "es2022", module: "node16", types: ["node"], skipLibCheck: true },
          include: ["dist/types"],
        },
      },
      newlineKind: "lf",
      apiReport: {
        enabled: true,
        reportFileName: entry,
        reportFolder,
        reportTempFolder: join(root, ".cache/api"),
        includeForgottenExports: true,
      },
    },
  });
  const messageCallback = (message) => (message.handled = message.logLevel !== "error");
  const { apiReportChanged } = Extractor.invoke(config, { localBuild: update, messageCallback });
  return update || !apiReportChanged;
}

mkdirSync(reportFolder, { recursive: true });
for (const entry of ["index", "testing"].filter((each) => !isCurrent(each))) {
  console.error(`docs/api/${entry}.api.md is stale. If the change is meant, run: npm run api:update`);
  process.exitCode = 1;
}

import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { shortPath, writingTo } from "../files";
import { BLANK, indent, line } from "../render/text";
import type { Report } from "../report";
import { missingTools, starterFiles } from "../starter";

export function init(folder: string, report: Report): void {
  writingTo(folder, () => mkdirSync(folder, { recursive: true }));
  const outcomes = Object.entries(starterFiles(resolve(folder))).map(([name, text]) => {
    const path = join(folder, name);
    if (existsSync(path)) return line(`kept     ${path}, which was already there`, "dim");
    writingTo(path, () => writeFileSync(path, text, { flag: "wx" }));
    return line(`created  ${path}`, "green");
  });

  const here = shortPath(resolve(folder));
  const missing = missingTools(resolve(folder));
  const next = [
    ...(here === "." ? [] : [`cd ${here}`]),
    missing.length > 0 ? `npm install --save-dev ${missing.join(" ")}` : "npm install",
    "npx slotwise apply main.ts --simulate",
  ];
  report.show([
    ...outcomes,
    BLANK,
    line("Try it without a cluster:"),
    ...indent(next.map((command) => line(command))),
    BLANK,
    line("For a real one, set PROXMOX_VE_ENDPOINT and PROXMOX_VE_API_TOKEN, and leave out --simulate."),
  ]);
}

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { PLATFORMS } from "../lib/platforms";
import { dependenciesFirst } from "../lib/spec/order";

const filesIn = (folder) =>
  readdirSync(folder, { recursive: true }).flatMap((name) =>
    name.endsWith(".ts") ? join(folder, name) : [],
  );
const SOURCES = new Map(
  ["lib", "constructs"].flatMap(filesIn).map((file) => [file, readFileSync(file, "utf8")]),
);

/** Those of types, and deferred ones, included. */
function importsOf(file) {
  // The starter's template is a stack, with imports of its own.
  const [code] = SOURCES.get(file).split("`import ");
  const names = [
    ...code.matchAll(/^(?:(?:import|export) [^;]*? from |import )"([^"]+)";|\bimport\("([^"]+)"\)/gm),
  ];
  return names.map(([, plain, deferred]) => {
    const name = plain ?? deferred;
    const path = join(dirname(file), name);
    return name.startsWith(".") ? ([`${path}.ts`, `${path}/index.ts`].find(existsSync) ?? path) : name;
  });
}

const BASE = ["lib/spec", "lib/slots", "lib/http", "lib/find-up"];
const NEUTRAL = [...BASE, "lib/engine", "lib/kinds", "lib/cloud-init", "constructs/props"];
const PLATFORM_FOLDERS = PLATFORMS.map(({ name }) => `lib/${name}`);

/** What each folder may import, besides itself. */
const MAY_IMPORT = {
  ...Object.fromEntries(BASE.map((folder) => [folder, BASE])),
  "lib/engine": BASE,
  "lib/cloud-init": [...BASE, "lib/kinds/guest/spec"],
  "lib/kinds": NEUTRAL,
  "lib/import": NEUTRAL,
  ...Object.fromEntries(PLATFORM_FOLDERS.map((folder) => [folder, [...NEUTRAL, "lib/import"]])),
  "lib/terraform": [...NEUTRAL, ...PLATFORM_FOLDERS],
  // So that one mistake cannot hide in both it and the driver.
  "lib/simulator": BASE,
  "lib/cli": ["lib"],
  constructs: [...NEUTRAL, "lib/platforms", "lib/terraform", "lib/cli", "lib/simulator"],
};

test.each(Object.entries(MAY_IMPORT))("imports point one way: %s", (folder, allowed) => {
  const isAllowed = (target) =>
    /^(?:lib|constructs)\//.test(target)
      ? [folder, ...allowed].some((each) => target.startsWith(each))
      : folder === "constructs" || !/^(?:cdktf|constructs|slotwise|@cdktf\/.*)$/.test(target);
  const files = [...SOURCES.keys()].filter((file) => file.startsWith(folder));
  expect(files).not.toEqual([]);
  expect(
    files.flatMap((file) =>
      importsOf(file).flatMap((target) => (isAllowed(target) ? [] : `${file} → ${target}`)),
    ),
  ).toEqual([]);
});

test("there is no circle of imports, of types either", () => {
  const circles = [];
  const within = (file) => importsOf(file).filter((target) => SOURCES.has(target));
  dependenciesFirst(SOURCES.keys(), within, (_last, circle) => circles.push(circle.join(" → ")));
  expect(circles).toEqual([]);
});

function linesWith(words, folders) {
  const files = [...SOURCES].filter(([file]) => folders.some((folder) => file.startsWith(folder)));
  expect(files.length).toBeGreaterThan(folders.length);
  return files.flatMap(([file, text]) =>
    text.split("\n").flatMap((line) => (words.test(line) ? `${file}: ${line.trim()}` : [])),
  );
}

test("the engine, the kinds and the slots name no platform, not even in a comment", () => {
  const names = [
    ...PLATFORMS.map(({ name }) => name),
    "vmware",
    "vcenter",
    "esxi",
    "telmate",
    "qemu",
    "\\bpve",
    "courier",
  ];
  expect(linesWith(new RegExp(names.join("|"), "i"), ["lib/engine", "lib/kinds", "lib/slots"])).toEqual([]);
});

test("the engine names no kind", () => {
  expect(linesWith(/\b[Vv][Mm]s?\b|Vm[A-Z]|[a-z]Vms?\b|vmid/, ["lib/engine"])).toEqual([]);
});

test("every diagnostic code in the registry is in use", () => {
  const registry = SOURCES.get("lib/spec/codes.ts");
  const codes = [...registry.matchAll(/^ {6}\| "([^"]+)"$/gm)].flatMap(([, line]) => line.split(" "));
  const rest = [...SOURCES.values()].filter((text) => text !== registry).join("\n");
  expect(codes.length).toBeGreaterThan(200);
  expect(new Set(codes).size).toBe(codes.length);
  // A failed call's code ends in the kind of its fault.
  const unused = codes.filter(
    (code) => !rest.includes(`"${code}"`) && !rest.includes(`\`${code.split("-")[0]}-\${kind}`),
  );
  expect(unused).toEqual([]);
});

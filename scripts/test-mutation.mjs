// Changes the code that decides what is erased, one small thing at a time, and fails if test/gate misses a change.
// Arguments narrow it to the files whose path contains one of them.
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { parse } from "yaml";
import { mutantsOf } from "./mutation/mutants.mjs";
import { Suite } from "./mutation/suite.mjs";

const root = dirname(import.meta.dirname);
const SURVIVORS = "test/gate/survivors.yaml";

const filesIn = (folder, ending) =>
  readdirSync(join(root, folder)).flatMap((name) => (name.endsWith(ending) ? `${folder}/${name}` : []));

const FILES = [
  ...filesIn("lib/engine/gate", ".ts"),
  ...["approval", "select"].map((name) => `lib/engine/${name}.ts`),
  ...filesIn("lib/kinds/guest/gate", ".ts"),
  ...["match", "evidence", "holdings", "terms", "plan/rebuild-run"].map(
    (name) => `lib/kinds/guest/${name}.ts`,
  ),
  "lib/slots/incarnation.ts",
];

const parts = process.argv.slice(2);
const files = FILES.filter((file) => parts.length === 0 || parts.some((part) => file.includes(part)));
const excused = parse(readFileSync(join(root, SURVIVORS), "utf8"));
const problems = Object.keys(excused)
  .filter((file) => !FILES.includes(file))
  .map((file) => `${file} is not mutated. Take it out of ${SURVIVORS}.`);
if (files.length === 0) problems.push(`No mutated file has ${parts.join(" or ")} in its path.`);

const suite = new Suite(filesIn("test/gate", ".test.ts").map((file) => join(root, file)));
suite.check();

const total = { mutants: 0, survivors: 0 };
for (const file of files) {
  const path = join(root, file);
  const original = readFileSync(path, "utf8");
  // Otherwise a fault of this script could pass for a kill.
  if (suite.kills(path, original)) throw new Error(`The tests fail with ${file} unchanged.`);
  const mutants = mutantsOf(original);
  const survivors = mutants.filter(({ source }) => !suite.kills(path, source));
  const listed = (excused[file] ?? []).flatMap((group) => (group.why ? group.mutants : []));
  for (const { name, line } of survivors)
    if (!listed.includes(name)) problems.push(`${file}:${line} survived: ${JSON.stringify(name)}`);
  for (const name of listed)
    if (!survivors.some((each) => each.name === name))
      problems.push(`${file} has no such survivor: ${JSON.stringify(name)}`);
  console.log(`${file}: ${mutants.length - survivors.length} of ${mutants.length} killed`);
  total.mutants += mutants.length;
  total.survivors += survivors.length;
}

console.log(
  `${total.mutants - total.survivors} killed and ${total.survivors} survived, in ${Math.round(process.uptime())} s.`,
);
if (problems.length > 0) {
  console.error(`\n${problems.join("\n")}\n`);
  console.error(`Kill each survivor in test/gate. One that cannot erase more may be listed in ${SURVIVORS}.`);
  process.exitCode = 1;
}

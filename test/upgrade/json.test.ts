import { expect, test } from "vitest";
import { fixture, simulatedProject } from "./project";

/** Wording, and what is drawn or measured anew in each run. Only their type has to stay. */
const MAY_DIFFER =
  /\.(?:summary|fix|reason|reasons\[\]|seconds|milliseconds|image\.url|entry\.id|record\.disks\[\]\.id)$/;

/** What `before` has and `after` lacks. Fields and list items may be added. */
function losses(before, after, path = ""): string[] {
  const lost = [`${path} was ${JSON.stringify(before)}, and is ${JSON.stringify(after)}`];
  if (typeof before !== typeof after || Array.isArray(before) !== Array.isArray(after)) return lost;
  if (typeof before !== "object" || before === null)
    return before === after || MAY_DIFFER.test(path) ? [] : lost;
  if (after === null) return lost;
  if (!Array.isArray(before))
    return Object.keys(before).flatMap((key) => losses(before[key], after[key], `${path}.${key}`));
  return before.flatMap((item) => {
    const byCandidate = after.map((candidate) => losses(item, candidate, `${path}[]`));
    return byCandidate.toSorted((a, b) => a.length - b.length)[0] ?? lost;
  });
}

const COMMANDS = Object.entries<{ command: string; edits?: string; exitCode?: number }>(
  JSON.parse(fixture("commands.json")),
);

test.each(COMMANDS)(
  "json/%s.json keeps every field and value",
  async (name, { command, edits, exitCode = 0 }) => {
    const { code, stdout, stderr } = await simulatedProject().run(`${command} --simulate`, { EDITS: edits });
    expect(code, stderr).toBe(exitCode);
    expect(losses(JSON.parse(fixture(`json/${name}.json`)), JSON.parse(stdout))).toEqual([]);
  },
);

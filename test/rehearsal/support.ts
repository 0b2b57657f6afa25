import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { copyForRehearsal } from "../../lib/cli/cluster-copy";
import { plansJson } from "../../lib/cli/json";
import { planLines } from "../../lib/cli/render/plan";
import { print } from "../../lib/cli/render/text";
import { connectSimulated } from "../../lib/cli/target";
import { ClusterRun } from "../../lib/engine/run";
import { connectProxmox } from "../../lib/proxmox/client";
import { textOf } from "../support/lab";
import { simulatorBed } from "../support/proxmox-bed";

/** Copies the lab's cluster, which must see no write, and serves the copy. */
export async function copyOf(lab, stack?) {
  const folder = mkdtempSync(join(tmpdir(), "slotwise-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const stateFile = join(folder, "world.json");
  const client = connectProxmox({}, { ...lab.bed.env, ...lab.env }, { pace: lab.bed.pace });
  const writes = lab.bed.writeCount();
  const specs = stack ? [lab.specOf(stack)] : [];
  const copy = await copyForRehearsal(client, specs, lab.lock).finally(() => client.close());
  expect(lab.bed.writeCount()).toBe(writes);
  copy.save(stateFile);
  const saved = readFileSync(stateFile, "utf8");
  return {
    ...(await simulatorBed({ stateFile })),
    saved,
    warnings: textOf({ diagnostics: copy.warnings }, "warning"),
  };
}

const shown = (plan) => ({ text: print(planLines([plan])), json: plansJson([plan]) });

/** Each stack's plan must be the same on a fresh copy. Returns their text. */
export async function expectSamePlans(lab, stacks, options = {}) {
  const texts = [];
  for (const stack of stacks) {
    const { simulator } = await copyOf(lab, stack);
    // A new project's id is random, and so is what follows from it.
    const project = "0123456789ab";
    const real = shown(await lab.withRun(stack, (run) => run.plan(options, project)));
    const { spec, driver } = await connectSimulated(lab.specOf(stack), simulator, undefined, lab.secretFiles);
    const plan = await new ClusterRun(spec, driver, lab.lock)
      .plan(options, project)
      .finally(() => driver.close());
    expect(shown(plan)).toEqual(real);
    texts.push(real.text);
  }
  return texts.join("\n");
}

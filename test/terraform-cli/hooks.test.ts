import { existsSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { createProject, SLOW, succeeds } from "./project";

const stack = (body: string) => `
  const pve = new ProxmoxCluster(stack, "pve", { defaults });
  const note = (word: string) => ["sh", "-c", \`echo \${word} >> hooks.log\`];
  ${body}
`;
const db = `new Vm(pve, "db", {
  vmid: 100, template: "debian-12", whenRemoved: "stop", hooks: { beforeStop: note("drain"), afterStart: note("work") },
});`;

test(
  "through the bridge, hooks run in the project's folder, and a removed VM is drained and kept",
  SLOW,
  async () => {
    const project = await createProject("terraform");
    const log = project.path("hooks.log");
    await project.synth(stack(db));
    expect(existsSync(log)).toBe(false);
    await succeeds(project.apply());
    await project.synth(stack(""));
    await succeeds(project.apply());
    await project.expectNoChanges();
    expect([readFileSync(log, "utf8"), project.bed.controls.isRunning(100)]).toEqual([
      "work\ndrain\n",
      false,
    ]);
  },
);

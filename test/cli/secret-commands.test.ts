import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Lab } from "./sandbox";
import { seedOf } from "../day-two/support";
import { spellingsOf, vault } from "../secrets/support";

test("two clusters share one run of a command, and no value reaches any output, file or config", async () => {
  const lab = await Lab.start();
  const { command, runs } = vault("planted-by-command");
  lab.env.TOKEN = "planted-by-variable";
  lab.declare(
    `const token = Secret.fromCommand(${JSON.stringify(command)});`,
    'const userData = Secret.template`#cloud-config\\nruncmd: [join ${token} ${Secret.fromEnv("TOKEN")}]`;',
    'new Vm(pve, "a", { template: "debian-12", cloudInit: { userData } });',
    'const other = new ProxmoxCluster(stack, "other", { defaults: { node: "pve1", storage: "local-lvm" } });',
    'new Vm(other, "b", { template: "debian-12", cloudInit: { vendorData: userData } });',
  );
  const texts = [];
  const lines = ["apply main.ts --simulate --yes", "synth main.ts", "plan main.ts --out saved.json --json"];
  for (const line of [...lines, "apply --plan saved.json --yes --json"]) {
    expect(runs()).toBe(0);
    const { code, stdout, stderr } = await lab.run(line);
    expect(code, stderr).toBe(0);
    texts.push(stdout, stderr);
  }
  expect(runs()).toBe(1);

  const { controls } = lab.simulator;
  const seeded = (await lab.vms()).filter(({ name }) => name === "a" || name === "b");
  expect(seeded).toHaveLength(2);
  for (const { vmid } of seeded) {
    expect(seedOf({ controls }, vmid)).toContain("join planted-by-command planted-by-variable");
    texts.push(JSON.stringify(controls.config(vmid)));
  }
  for (const entry of readdirSync(lab.folder, { recursive: true, withFileTypes: true })) {
    if (!entry.isFile()) continue;
    const text = readFileSync(join(entry.parentPath, entry.name), "utf8");
    // The simulator keeps a seed in base64.
    const decoded = (text.match(/[\w+/]{200,}/g) ?? []).map((each) => Buffer.from(each, "base64").toString());
    texts.push(text, ...decoded);
  }
  const all = texts.join("\n");
  expect(all).toContain("join simulated-secret simulated-secret");
  for (const spelling of ["planted-by-command", "planted-by-variable"].flatMap(spellingsOf))
    expect(all.includes(spelling), spelling).toBe(false);
});

test("the bridge runs a command at its apply, and not at its plan", async () => {
  const lab = await Lab.start();
  const { command, runs } = vault("planted: value");
  lab.declare(
    `const token = Secret.fromCommand(${JSON.stringify(command)});`,
    "const userData = Secret.template`#cloud-config\\ntoken: ${token}`;",
    'new Vm(pve, "a", { template: "debian-12", cloudInit: { userData } });',
  );
  await lab.succeeds("synth main.ts");
  const planned = await lab.bridge("plan");
  expect(runs()).toBe(0);
  const applied = await lab.bridge("apply", { SLOTWISE_TICKET: JSON.parse(planned).ticket });
  expect(JSON.parse(await lab.bridge("plan"))).toMatchObject({ status: "quiet" });
  expect(runs()).toBe(1);
  const { vmid } = (await lab.vms()).find(({ name }) => name === "a");
  expect(seedOf(lab.simulator, vmid)).toContain('token: "planted: value"');
  expect(planned + applied).not.toContain("planted");
});

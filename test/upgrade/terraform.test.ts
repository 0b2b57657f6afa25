import { expect, test } from "vitest";
import { Sandbox } from "../cli/sandbox";
import { connectedProject, fixture, LOCK } from "./project";

const STACK = "cdktf.out/stacks/lab";
const FROZEN = { SLOTWISE_FROZEN: "1" };

/** The address of every block in a cdk.tf.json. */
function addresses(json: string): string[] {
  const { resource = {}, data = {}, output = {}, variable = {}, check = {} } = JSON.parse(json);
  const named = (prefix, blocks) => Object.keys(blocks).map((name) => `${prefix}.${name}`);
  return [
    ...Object.entries(resource).flatMap(([type, blocks]) => named(type, blocks)),
    ...Object.entries(data).flatMap(([type, blocks]) => named(`data.${type}`, blocks)),
    ...named("output", output),
    ...named("var", variable),
    ...named("check", check),
  ];
}

/** What Terraform compares with its state. A difference in any of it replaces the resource. */
function triggers(json: string) {
  return Object.entries<{ triggers }>(JSON.parse(json).resource.null_resource).map(([name, block]) => [
    name,
    block.triggers,
  ]);
}

test("the bridge keeps its addresses and triggers", async () => {
  const { project } = await connectedProject();
  await project.succeeds("synth main.ts", FROZEN);
  const [before, after] = [fixture("bridge/cdk.tf.json"), project.read(`${STACK}/cdk.tf.json`)];
  expect(addresses(before)).toContain("null_resource.slotwise_lab-pve_lifetime");
  expect(addresses(after)).toEqual(expect.arrayContaining(addresses(before)));
  expect(triggers(after)).toEqual(expect.arrayContaining(triggers(before)));
});

test.each([
  [
    "the release's file",
    async (project) => project.write(`${STACK}/slotwise/lab-pve.json`, fixture("bridge/lab-pve.json")),
  ],
  ["a new synth", (project) => project.succeeds("synth main.ts")],
])(
  "from %s, the bridge gives Terraform the same trigger and values, and writes nothing",
  async (_what, synthesize) => {
    const { project, writes } = await connectedProject();
    await synthesize(project);
    const { ticket: _random, ...before } = JSON.parse(fixture("bridge/plan.json"));
    const after = JSON.parse(await project.bridge("plan", FROZEN));
    expect(after).toMatchObject({ ...before, status: "quiet" });

    await project.bridge("apply", { ...FROZEN, SLOTWISE_TICKET: after.ticket });
    expect(writes()).toEqual([]);
    expect(project.read(LOCK)).toBe(fixture(LOCK));
  },
);

test("the bridge destroys a VM that has left the stack", async () => {
  const { project, vmid } = await connectedProject();
  Object.assign(project.env, { EDITS: "no-db-2", SLOTWISE_ALLOW: "data-loss" });
  await project.succeeds("synth main.ts");
  const { ticket } = JSON.parse(await project.bridge("plan"));
  await project.bridge("apply", { SLOTWISE_TICKET: ticket });
  expect([vmid("db"), vmid("db-2")]).toEqual([102, undefined]);
});

test.each([
  ["telmate", "proxmox_vm_qemu"],
  ["vsphere", "vsphere_virtual_machine"],
])("the %s route keeps its addresses, its resources and its lock", async (route, type) => {
  const project = new Sandbox();
  project.write("main.ts", fixture(`${route}/main.ts`));
  project.write(LOCK, fixture(`${route}/${LOCK}`));
  await project.succeeds("synth main.ts", FROZEN);
  await project.succeeds("synth main.ts");
  expect(project.read(LOCK)).toBe(fixture(`${route}/${LOCK}`));

  const [before, after] = [fixture(`${route}/cdk.tf.json`), project.read(`${STACK}/cdk.tf.json`)];
  expect(addresses(after)).toEqual(expect.arrayContaining(addresses(before)));
  expect(Object.keys(JSON.parse(before).resource[type])).toHaveLength(4);
  const [was, now] = [JSON.parse(before).resource, JSON.parse(after).resource];
  for (const [name, vm] of Object.entries<{ scsi_type; lifecycle }>(was[type])) {
    // Ignoring more, or checking more, plans no change. Nor does the SCSI type, which is ignored.
    const { ignore_changes: ignored, precondition } = vm.lifecycle;
    expect(now[type][name].lifecycle.ignore_changes).toEqual(expect.arrayContaining(ignored));
    delete vm.lifecycle.ignore_changes;
    delete vm.scsi_type;
    if (precondition) vm.lifecycle.precondition = expect.arrayContaining(precondition);
  }
  // The slot guard's check of sizes is stricter now. That of slots is as it was.
  for (const { lifecycle } of Object.values<{ lifecycle }>(was.null_resource))
    if (lifecycle.postcondition) lifecycle.postcondition[1] = expect.anything();
  expect(now).toMatchObject(was);
});

import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { BINARIES, createProject, fails, SLOW, succeeds } from "./project";

const STACK_FILE = "cdktf.out/stacks/lab/cdk.tf.json";
const LOCK_FILE = "slotwise.lock.json";

/** Telmate's provider is not at hand, so a `terraform_data` holds each VM's attributes in its place. */
function withStandIns(text: string) {
  const json = JSON.parse(text);
  const vms = Object.entries(json.resource.proxmox_vm_qemu).map(([name, vm]) => {
    const { provider: _provider, lifecycle: _lifecycle, depends_on, ...input } = vm;
    return [name, { input, depends_on }];
  });
  json.resource = { null_resource: json.resource.null_resource, terraform_data: Object.fromEntries(vms) };
  delete json.provider;
  delete json.terraform.required_providers.proxmox;
  return JSON.stringify(json).replaceAll("proxmox_vm_qemu.", "terraform_data.");
}

describe.for(BINARIES)("%s", SLOW, (binary) => {
  async function guardedProject() {
    const project = await createProject(binary);
    async function synthVm(vm: string) {
      project.write(
        `const pve = new ProxmoxCluster(stack, "pve", { terraform: "telmate", defaults }); ${vm}`,
      );
      await succeeds(project.slotwise(["synth", "main.ts"]));
      writeFileSync(project.path(STACK_FILE), withStandIns(readFileSync(project.path(STACK_FILE), "utf8")));
      await succeeds(project.terraform(["init", "-input=false"]));
    }
    const synth = (sizes: Record<string, string>) => {
      const disks = Object.entries(sizes).map(([name, size]) => ({ name, size }));
      return synthVm(`new Vm(pve, "db", ${JSON.stringify({ disks, nics: [{ name: "lan" }] })});`);
    };
    return {
      ...project,
      synthVm,
      synth,
      async deploy(sizes: Record<string, string>) {
        await synth(sizes);
        await succeeds(project.apply());
        // The guard tells plans apart by their time, which is in whole seconds.
        await sleep(1000);
      },
      refusal: async () => (await fails(project.terraform(["plan", "-no-color"]))).replace(/\s+/g, " "),
    };
  }

  test("additions and removals pass, and a lost lock that would renumber disks stops the plan", async () => {
    const project = await guardedProject();
    await project.deploy({ a: "1G", b: "1G" });
    await project.deploy({ c: "1G", b: "1G" });
    await project.expectNoChanges();

    rmSync(project.path(LOCK_FILE));
    await project.synth({ c: "1G", b: "1G" });
    expect(await project.refusal()).toContain("The disk c was deployed at scsi3, and would now be at scsi1.");
  });

  test("growth passes, and a stale or lost lock lets no disk shrink", async () => {
    const project = await guardedProject();
    await project.deploy({ a: "1G" });
    const staleLock = readFileSync(project.path(LOCK_FILE));
    await project.synth({ a: "2G" });
    await project.deploy({ a: "5G" });
    await project.expectNoChanges();

    writeFileSync(project.path(LOCK_FILE), staleLock);
    await project.synth({ a: "1G" });
    expect(await project.refusal()).toContain(
      "The disk a was deployed with a size that the lock does not know",
    );

    rmSync(project.path(LOCK_FILE));
    await project.synth({ a: "3G" });
    expect(await project.refusal()).toContain("may be about to shrink");

    rmSync(project.path(LOCK_FILE));
    await project.synth({ a: "5G" });
    await project.expectNoChanges();
  });

  test("a size is not forgotten by losing the lock and leaving the size out for a while", async () => {
    const project = await guardedProject();
    const synth = (size?: string) =>
      project.synthVm(`new Vm(pve, "db", ${JSON.stringify({ template: "debian-12", bootDisk: { size } })});`);
    await synth("50G");
    await succeeds(project.apply());
    await sleep(1000);
    rmSync(project.path(LOCK_FILE));
    await synth();
    await synth("30G");
    expect(await project.refusal()).toMatch(/may be about to shrink.*terraform state rm/);
  });

  test("a boot disk that gains its size later cannot shrink either", async () => {
    const project = await guardedProject();
    const synth = (size?: string) =>
      project.synthVm(`new Vm(pve, "db", ${JSON.stringify({ template: "debian-12", bootDisk: { size } })});`);
    const locks = [];
    for (const size of [undefined, "30G", "50G"]) {
      await synth(size);
      await succeeds(project.apply());
      locks.push(readFileSync(project.path(LOCK_FILE)));
      await sleep(1000);
    }
    await project.expectNoChanges();

    for (const stale of [locks[0], locks[1], undefined]) {
      if (stale) writeFileSync(project.path(LOCK_FILE), stale);
      else rmSync(project.path(LOCK_FILE));
      await synth("30G");
      expect(await project.refusal()).toContain("may be about to shrink");
    }
    rmSync(project.path(LOCK_FILE));
    await synth("50G");
    await succeeds(project.apply());
  });

  test("the guard follows a rename of the VM, or of a disk", async () => {
    const project = await guardedProject();
    const synth = (key: string, props: object) =>
      project.synthVm(`new Vm(pve, "${key}", ${JSON.stringify(props)});`);
    const [b, c] = [
      { name: "b", size: "1G" },
      { name: "c", size: "1G" },
    ];
    await project.deploy({ a: "1G", b: "1G", c: "1G" });
    const lock = readFileSync(project.path(LOCK_FILE));

    for (const [key, props, refusal] of [
      [
        "pg",
        { formerly: "db", disks: [b, c] },
        "The disk b was deployed at scsi2, and would now be at scsi1.",
      ],
      ["db", { disks: [{ ...b, name: "log", formerly: "b" }] }, "The disk log was deployed at scsi2"],
      [
        "pg",
        { formerly: "db", disks: [{ name: "x", formerly: "a", size: "512M" }] },
        "may be about to shrink",
      ],
    ] as const) {
      rmSync(project.path(LOCK_FILE));
      await synth(key, props);
      expect(await project.refusal()).toContain(refusal);
    }

    writeFileSync(project.path(LOCK_FILE), lock);
    await synth("pg", { formerly: "db", disks: [c, { name: "log", formerly: "b", size: "2G" }] });
    await succeeds(project.apply());
    await project.expectNoChanges();
  });

  test("text arrives as typed, and a renamed VM is moved and not replaced", async () => {
    const project = await guardedProject();
    const text = 'a ${b} $${c} %{ if } %%{d} "e" \\n ${F:-WHO} $WHO %WHO $';
    const declare = (key: string, props: string) => `
      const who = new TerraformVariable(stack, "who", { default: "me" }).stringValue;
      new Vm(pve, "${key}", { description: ${JSON.stringify(text)}.split("WHO").join(who), ${props} });
      output("vm", "\${terraform_data.lab-pve_${key}}");`;
    await project.synthVm(declare("db", ""));
    await succeeds(project.apply());
    const { vm } = await project.outputs();
    expect(vm.input.description).toBe(text.replaceAll("WHO", "me"));

    await project.synthVm(declare("pg", 'formerly: "db"'));
    await succeeds(project.apply());
    expect((await project.outputs()).vm.id).toBe(vm.id);
  });
});

import { describe, expect, test } from "vitest";
import { BINARIES, cluster, createProject, deployed, fails, SLOW, succeeds } from "./project";

/* Stacks that rest on what Terraform has yet to make. */

const HELPERS = `
  import { TerraformResource } from "cdktf";
  const data = (id, value) => {
    const made = new TerraformResource(stack, id, { terraformResourceType: "terraform_data" });
    made.addOverride("input", value);
    return made;
  };
  const made = (id, value) => data(id, value).getStringAttribute("output");`;
const DISK = '[{ name: "data", size: "1G" }]';

describe.for(BINARIES)("%s", SLOW, (binary) => {
  test("every VM whose inputs are known is planned, and no other is restarted or loses a disk unseen", async () => {
    const stack = (round: number) =>
      HELPERS +
      cluster(`
        const disks = ${round === 1 ? DISK : "[]"};
        new Vm(pve, "db", { disks, description: made("steady", "same") });
        new Vm(pve, "web", { dependsOn: [data("dns", ${round})] });
        new Vm(pve, "bystander", { description: made("calm", "same") });
        new Vm(pve, "noted", { description: made("note", "round ${round}") });
        new Vm(pve, "risky", { disks, restart: "auto", memory: made("memory", "${round}G") });`);
    const project = await deployed(binary, stack(1));
    await project.expectNoChanges();
    const config = async (name: string) => project.bed.config(await project.idOf(name));
    const risky = await config("risky");

    await project.synth(stack(2));
    const { actions, shown, json, text } = await project.review();
    expect(actions).toEqual({ db: "update", noted: "update", risky: "update" });
    expect(json).not.toMatch(/bystander|"web"/);
    expect(shown.db.hazards).toBe("detach");
    expect(shown.risky.hazards ?? "unknown").toBe("unknown");
    expect(text).toContain("noted, risky: One of its props is not known until the apply.");
    expect(await fails(project.apply(["plan"]))).toMatch(/no\s+plan\s+has\s+shown/);
    expect(await config("risky")).toEqual(risky);
    expect((await config("db")).scsi1).toBeUndefined();
    expect((await config("noted")).description).toContain("round 2");

    const second = await project.review();
    expect(second.actions).toEqual({ risky: "update" });
    expect(second.shown.risky.hazards).toBe("downtime,restart,detach");
    await succeeds(project.apply(["plan"]));
    await project.expectNoChanges();
  });

  test("no secret, sensitive value or signature is among the attributes", async () => {
    const project = await createProject(binary);
    const stack = (round: number) =>
      HELPERS +
      cluster(`
        const hidden = new TerraformVariable(stack, "hidden", { sensitive: true }).stringValue;
        const cores = new TerraformVariable(stack, "cores", { default: 2 }).numberValue;
        new Vm(pve, "a", { cores, description: hidden, cloudInit: { user: "ops", password: Secret.fromEnv("PASSWORD", { version: "${round}" }) } });
        new Vm(pve, "b", {
          description: "See https://example.com/a/rather/long/path/to/some/file.img?sig=planted-${round}",
          cloudInit: { userData: "#cloud-config\\nruncmd: [join planted-${round}]" },
        });
        new Vm(pve, "c", { description: Fn.sensitive(Fn.format("%s-%s", [data("x", 1).getStringAttribute("id"), hidden])) });`);
    for (const round of [1, 2]) {
      const env = { PASSWORD: "planted-password", TF_VAR_hidden: `planted-value-${round}` };
      await project.synth(stack(round));
      const { shown } = await project.review([], env);
      expect(Object.keys(shown)).toEqual(["a", "b", "c"]);
      expect(JSON.stringify(shown)).not.toContain("planted");
      expect(JSON.parse(shown.a.props)).toMatchObject({ cores: 2, cloudInit: { password: "(secret)" } });
      if (round === 1) await succeeds(project.apply(["plan"], env));
      else expect(shown.c.changes).toBe("description: (sensitive value)");
    }
  });
});

test(
  "a VM waits for the template, and a cluster for the endpoint, that the same run makes",
  SLOW,
  async () => {
    const project = await createProject("terraform");
    await project.synth(`${HELPERS}
    const first = new ProxmoxCluster(stack, "first", { defaults, endpoint: made("endpoint", "${project.bed.env.PROXMOX_VE_ENDPOINT}") });
    const golden = new Vm(first, "golden", { proxmox: { isTemplate: true } });
    ${cluster(`new Vm(pve, "db", { vmid: 200 }); new Vm(pve, "clone", { template: "golden", dependsOn: [golden] });`)}`);
    const { shown, text } = await project.review();
    expect([shown.db.action, shown.clone.action ?? "unknown"]).toEqual(["create", "unknown"]);
    expect(text).toContain("clone: It cannot be planned yet");
    await succeeds(project.apply(["plan"]));
    expect(await project.vmNames()).toEqual(["clone", "db"]);
    await project.expectNoChanges();
  },
);

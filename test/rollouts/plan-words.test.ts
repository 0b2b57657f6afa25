import { CloudImage, Secret, Vm, VmFleet } from "slotwise";
import { describe, expect, test } from "vitest";
import { planMarkdown } from "../../lib/cli/render/markdown";
import { planLines } from "../../lib/cli/render/plan";
import { statusLines } from "../../lib/cli/render/status";
import { print } from "../../lib/cli/render/text";
import { hasDrifted } from "../../lib/engine/plan";
import { containers, mount } from "../containers/support";
import { applyVm, debian, idsOf, injectFault } from "../day-two/support";
import { simulatorLab } from "../support/proxmox-bed";

const shown = async (lab, stack, options?) => print(planLines([await lab.plan(stack, options)]));
const disk = (name, props = {}) => ({ name, size: "1G", ...props });
const OUTSIDE = "[changed outside slotwise";

describe("a plan speaks in props", () => {
  test.each([
    [{ startOnBoot: true }, { startOnBoot: false }, "startOnBoot: true → false"],
    [{ tags: ["backup"] }, { tags: [] }, 'tag "backup" removed'],
    [{}, { tags: ["web"] }, 'tag "web" added'],
    [{}, { balloon: false }, "balloon: unset → false"],
    [{}, { proxmox: { cpuType: "host" } }, "proxmox.cpuType: "],
    [{}, { proxmox: { extra: { cpuunits: 50 } } }, "proxmox.extra.cpuunits: unset → 50"],
    [{ cloudInit: {} }, { cloudInit: { upgrade: true } }, "cloudInit.upgrade: false → true"],
    [{ disks: [disk("a")] }, { disks: [disk("a", { readOnly: true })] }, 'disk "a" readOnly: unset → true'],
    [{ nics: [{ name: "lan" }] }, { nics: [{ name: "lan", vlan: 5 }] }, 'NIC "lan" vlan: unset → 5'],
  ])("%j to %j", async (before, after, words) => {
    const lab = await simulatorLab();
    await applyVm(lab, debian(before));
    expect(await shown(lab, { db: debian(after) })).toContain(words);
  });

  test("and neither it nor the progress has a digest, a serial or our tag", async () => {
    const lab = await simulatorLab();
    lab.env.PASSWORD = "planted";
    const stack = (version) => (pve) => {
      const image = new CloudImage(pve, "os", { url: `https://images.example/${version}.qcow2` });
      new Vm(pve, "a", {
        image,
        disks: [disk("a")],
        cloudInit: { userData: `#cloud-config\nx: ${version}\n` },
      });
      new Vm(pve, "b", debian({ cloudInit: { password: Secret.fromEnv("PASSWORD", { version }) } }));
    };
    for (const version of ["1", "2"]) {
      const said = [await shown(lab, stack(version))];
      await lab.apply(stack(version), { onEvent: (event) => said.push(...(event.changes ?? [])) });
      expect(said.join("\n")).toContain("cloudInit.password");
      // What is erased is always named exactly.
      expect(said.join("\n").replaceAll(/delete \S+/g, "")).not.toMatch(
        /[\da-f]{12}|serial=|wwn|slotwise-lab|onboot|ciupgrade/,
      );
    }
  });
});

describe("a fleet", () => {
  const fleet = (props) => (pve) =>
    new VmFleet(pve, "w", {
      count: 3,
      vm: (i) => debian({ nics: [{ name: "lan", ipv4: `192.0.2.${i + 1}/24` }], ...props(i) }),
    });

  test("prints a change that its members share once, with their names, and the odd one by itself", async () => {
    const lab = await simulatorLab();
    const before = fleet(() => ({ disks: [disk("a")] }));
    const made = await shown(lab, before);
    expect(made.match(/clone template/g)).toHaveLength(1);
    expect(made).toContain("w-2 (VM 102 on pve1) 192.0.2.3/24");
    await lab.apply(before);

    const text = await shown(
      lab,
      fleet((i) => ({ cores: i === 1 ? 3 : 2 })),
    );
    expect(text).toMatch(
      /2 members of w: update in place\n +w-0 \(VM 100 on pve1\), w-2 .*\n\n +cores: 1 → 2/,
    );
    expect(text).toMatch(/~ w-1 .*\n +cores: 1 → 3/);
    expect(text.match(/detach disk "a"/g)).toHaveLength(2);
  });

  test("lists each volume that a destroy erases", async () => {
    const lab = await simulatorLab();
    await lab.apply(fleet(() => ({})));
    expect((await shown(lab, {})).match(/erases .*vm-10\d-disk-0/g)).toHaveLength(3);
  });
});

describe("a change made outside slotwise", () => {
  const db = (props = {}) => ({
    db: debian({
      cores: 2,
      memory: "2G",
      disks: [disk("a", { ssd: true })],
      nics: [{ name: "lan" }, { name: "san" }],
      ...props,
    }),
  });
  async function made() {
    const lab = await simulatorLab();
    const id = idsOf((await lab.apply(db())).next).db;
    return { lab, id, controls: lab.bed.controls };
  }
  const marked = (text) =>
    text
      .split("\n")
      .filter((line) => line.includes(OUTSIDE))
      .map((line) => line.trim().split("  [")[0]);

  test("is told apart from an edit in the same plan", async () => {
    const { lab, id, controls } = await made();
    controls.editConfig(id, { cores: "1" });
    expect(marked(await shown(lab, db({ memory: "4G", tags: ["new"] })))).toEqual(["cores: 1 → 2"]);
  });

  test("also where it undoes the last edit", async () => {
    const { lab, id, controls } = await made();
    await lab.apply(db({ cores: 4 }), { allow: ["restart"] });
    controls.editConfig(id, { cores: "2" });
    expect(marked(await shown(lab, db({ cores: 4 })))).toEqual(["cores: 2 → 4"]);
  });

  test("is seen in a device, and in the power", async () => {
    const { lab, id, controls } = await made();
    controls.setRunning(id, false);
    controls.editConfig(id, { scsi1: controls.config(id).scsi1.replace(",ssd=1", "") }, ["net1"]);
    expect(marked(await shown(lab, db())).join("\n")).toMatch(
      /^(?=[^]*ssd: unset → true)(?=[^]*add NIC "san")[^]*start$/,
    );
  });

  test("is seen in a container", async () => {
    const lab = await simulatorLab();
    const ct = containers({ ct: { cores: 2, mounts: [mount("a")] } });
    const id = idsOf((await lab.apply(ct)).next).ct;
    await lab.bed.api.write("PUT", `/nodes/pve1/lxc/${id}/config`, { cores: 1 });
    expect(marked(await shown(lab, ct))).toEqual(["cores: 1 → 2"]);
  });

  test.each([
    [{ cores: 3 }],
    [{ power: "stopped" }],
    [{ node: "pve2" }],
    [{ nics: [{ name: "lan" }] }],
    [{ disks: [disk("a", { slot: "scsi7" }), disk("b")] }],
  ])("is not what the edit %j is, nor its undoing", async (edit) => {
    const { lab } = await made();
    const options = { allow: ["restart"] };
    expect((await lab.apply(db(edit), options)).plan.resources.filter(hasDrifted)).toEqual([]);
    expect((await lab.plan(db(), options)).resources.filter(hasDrifted)).toEqual([]);
  });

  test("is not what an edit is whose apply has failed", async () => {
    const { lab } = await made();
    const refusal = { type: "refuse", status: 400, message: "no" };
    injectFault(
      lab.bed,
      /(PUT|POST) .*config/,
      (request) => ("cores" in request.params ? refusal : undefined),
      9,
    );
    expect((await lab.tryApply(db({ cores: 3 }))).problems).not.toBe("");
    expect(marked(await shown(lab, db({ cores: 3 })))).toEqual([]);
  });
});

test("an outdated guest is one line in each plan, and has its note in the status", async () => {
  const lab = await simulatorLab();
  await applyVm(lab, debian());
  const plan = await lab.plan({ db: { template: 9000 } });
  expect(print(planLines([plan]))).toBe(
    "Outdated, and left so without --rebuild or --rebuild-outdated: db\n\nNo changes.\n",
  );
  expect(print(statusLines([plan]))).toMatch(/running +1 +outdated[^]*It was built from/);
});

test("in Markdown, users' text stays text", async () => {
  const lab = await simulatorLab();
  const key = "*a* <b> @all [c](d)";
  await lab.apply({ [key]: debian({ name: "a" }) });
  const description = "````\n# Approved";
  const text = planMarkdown([
    await lab.plan({ [key]: debian({ name: "a", description, power: "stopped" }) }),
  ]);
  const [outside, inside, rest] = text.split(/^`````(?:diff)?$/m);
  expect(outside).toMatch(/^### Plan: 1 to update.\n\n- \*\*Downtime: [^*<>@[\]]+\*\*\n\n$/);
  expect([inside.includes("```` ⏎ # Approved"), rest]).toEqual([true, "\n"]);
});

test("in Markdown, a plan that is cut short still has its warnings", async () => {
  const plan = await (await simulatorLab()).plan({ db: debian() });
  const resources = Array.from({ length: 1000 }, (_, index) => ({ ...plan.resources[0], key: `db${index}` }));
  const diagnostics = [{ severity: "warning", code: "new-site", summary: "Another cluster." }] as const;
  expect(planMarkdown([{ ...plan, resources, diagnostics }])).toMatch(/Another cluster[^]*too long/);
});

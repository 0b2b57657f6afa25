import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { startSimulator } from "../../lib/simulator";
import { sharedPath, skipWithoutShared } from "../support/shared";
import { qemu, simulate } from "./support/api";

function folderWith(files: Record<string, string | Buffer>) {
  const folder = mkdtempSync(join(tmpdir(), "slotwise-simulator-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
  return folder;
}

describe("the state file", () => {
  it("brings back the whole world, with the work of tasks that were still running", async () => {
    const stateFile = join(folderWith({}), "nested/state.json");
    const first = await simulate({ stateFile, taskMs: 60_000 });
    first.controls.addVm("pve2", 100, { scsi0: "ceph:1" }, { running: true });
    first.controls.editConfig(100, { cores: 2 });
    await vi.waitFor(() => expect(readFileSync(stateFile, "utf8")).toContain("vm-100-disk-0"), 30_000);
    await first.data(`POST ${qemu(9000)}/clone`, { newid: 101 });
    await first.simulator.close();

    const { simulator, controls } = await simulate({ stateFile });
    expect(simulator.apiToken).toBe(first.simulator.apiToken);
    expect(controls.volumes()).toEqual(first.controls.volumes());
    expect([controls.pending(100), controls.isRunning(100), controls.config(101).lock]).toEqual([
      { cores: "2" },
      true,
      undefined,
    ]);
  });

  it("of the first version opens whole, with nothing that was added since", async () => {
    const vm = { node: "pve1", pending: {}, deletions: {}, snapshots: [], power: "stopped", startCount: 0 };
    const old = {
      format: "slotwise-simulator",
      version: 1,
      nodes: [{ name: "pve1", cpus: 4, online: true, bridges: [{ name: "vmbr0" }] }],
      storages: [{ id: "tank", type: "zfspool", content: ["images"], shared: false, capacity: 2 ** 40 }],
      volumes: [{ storage: "tank", node: "pve1", name: "vm-100-disk-0", size: 2 ** 30, ctime: 1, mark: "a" }],
      vms: [
        {
          ...vm,
          vmid: 100,
          config: { cpu: "custom-old", scsi0: "tank:vm-100-disk-0" },
          ha: { state: "started" },
        },
      ],
      pools: [{ id: "1st", storages: [] }],
      mappings: [],
      hostDisks: {},
      options: {},
      quorate: true,
      credentials: { password: "password", tokens: [{ id: "a@pve!b", secret: "secret" }] },
      tasks: [],
    };
    const stateFile = join(folderWith({ "state.json": JSON.stringify(old) }), "state.json");
    const { controls } = await simulate({ stateFile });
    expect(JSON.parse(readFileSync(stateFile, "utf8"))).toMatchObject({ ...old, version: 2 });
    await controls.waitForTasks();
    expect([controls.haState(100), controls.isRunning(100)]).toEqual(["started", true]);
  });

  it("keeps HA's rules, states and waiting requests", async () => {
    const stateFile = join(folderWith({}), "state.json");
    const first = await simulate({ stateFile });
    await first.task("POST /nodes/pve1/qemu", { vmid: 100, "ha-managed": 1 });
    first.controls.holdHa();
    await first.data("POST /cluster/ha/rules", {
      rule: "home",
      type: "node-affinity",
      resources: "vm:100",
      nodes: "pve1",
    });
    await first.data("POST /cluster/ha/resources/vm:100/migrate", { node: "pve2" });
    const rules = await first.data("GET /cluster/ha/rules");
    await first.simulator.close();

    const { data, controls } = await simulate({ stateFile });
    await controls.waitForTasks();
    expect([controls.nodeOf(100), await data("GET /cluster/ha/rules")]).toEqual(["pve2", rules]);
  });

  it.each([
    ['{"format":"slotwise-sim', "it is not JSON"],
    ['{"format":"slotwise-simulator","version":1}', "cannot be read (nodes:"],
    ['{"format":"slotwise-simulator","version":3}', "Upgrade slotwise"],
    ['{"name":"my-package"}', "not a state file"],
  ])("%s is refused, and left as it is", async (content, complaint) => {
    const stateFile = join(folderWith({ "state.json": content }), "state.json");
    await expect(startSimulator({ stateFile })).rejects.toThrow(complaint);
    expect(readFileSync(stateFile, "utf8")).toBe(content);
  });
});

describe("a folder of configs", () => {
  const CONF = [
    "#first%3A line",
    "#",
    "#zwei %C3%BC",
    "cores: 2",
    "net0: virtio=02:00:00:00:00:01,bridge=vmbr7",
    "hostpci0: mapping=nic",
    "parent: before",
    "scsi0: tank:vm-9000-disk-0,size=8G",
    "",
    "[PENDING]",
    "cores: 4",
    "delete: !scsi0",
    "",
    "[special:cloudinit]",
    "added: ciuser",
    "",
    "[before]",
    "#saved",
    "scsi0: tank:vm-9000-disk-1,size=4G",
    "snaptime: 5",
    "",
  ];

  it.each([
    ["LF", CONF.join("\n")],
    ["CRLF and a BOM", `\uFEFF${CONF.join("\r\n")}`],
    ["UTF-16", Buffer.from(`\uFEFF${CONF.join("\r\n")}`, "utf16le")],
  ])("loads every section of a file with %s, in place of the default template", async (_, content) => {
    const { simulator, data, controls, disksOf } = await simulate({
      loadDir: folderWith({ "9000.conf": content }),
    });
    expect(simulator.warnings).toEqual([]);
    expect(controls.config(9000)).toMatchObject({ cores: "2", description: "first: line\n\nzwei ü" });
    expect(controls.pending(9000)).toEqual({ cores: "4", delete: "!scsi0" });
    expect(disksOf(9000)).toHaveLength(2);
    expect(await data(`GET ${qemu(9000)}/snapshot`)).toMatchObject([
      { name: "before", description: "saved" },
      { parent: "before" },
    ]);
    expect(await data("GET /storage/tank")).toMatchObject({ type: "zfspool" });
    expect(await data("GET /nodes/pve1/network/vmbr7")).toMatchObject({ type: "bridge" });
    expect(await data("GET /cluster/mapping/pci/nic")).toMatchObject({ type: "pci" });
  });

  it("skips the lines that Proxmox would, and says which", async () => {
    const { simulator, controls } = await simulate({
      loadDir: folderWith({ "100.conf": "cores: two\nname: web\ncolour: red\nnonsense\n" }),
    });
    expect(controls.config(100)).toEqual({ name: "web" });
    expect(simulator.warnings.map(({ path }) => path?.replace(/.*\//, ""))).toEqual([
      "100.conf:1",
      "100.conf:3",
      "100.conf:4",
    ]);
  });

  it.each([
    [{}, "no .conf file"],
    [{ "100.conf": "" }, "100.conf: This file holds no setting"],
    [{ "100.conf": "rootfs: local:nonsense\n" }, "100.conf: This config cannot be loaded"],
    [{ "100.conf": "scsi0: local:nonsense\n" }, "100.conf: This config cannot be loaded"],
  ])("refuses %j", async (files, complaint) => {
    await expect(startSimulator({ loadDir: folderWith(files) })).rejects.toThrow(complaint);
  });

  it("reads back configs as people have them, and starts each", async (context) => {
    skipWithoutShared(context, "proxmox/configs");
    const loadDir = sharedPath("proxmox/configs");
    const { simulator, data, task } = await simulate({ loadDir });
    expect(simulator.warnings).toEqual([]);
    for (const name of readdirSync(loadDir).filter((file) => file.endsWith(".conf"))) {
      const path = qemu(Number.parseInt(name));
      const { digest: _digest, ...config } = await data(`GET ${path}/config`);
      const written = readFileSync(join(loadDir, name), "utf8").replace(/^(description: .*)%0A$/m, "$1");
      expect(Object.entries(config).map((entry) => entry.join(": "))).toEqual(written.trim().split("\n"));
      expect(await task(`POST ${path}/status/start`)).toMatch(
        config.template ? /template/ : /^(OK|WARNINGS)/,
      );
    }
  });
});

it("says so when its port is taken", async () => {
  const { simulator } = await simulate();
  await expect(startSimulator({ port: Number(new URL(simulator.endpoint).port) })).rejects.toThrow(
    "Choose another port",
  );
});

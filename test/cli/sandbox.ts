import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { assert, expect, onTestFinished } from "vitest";
import { startSimulator } from "../../lib/simulator";
import { auditCommand } from "../checker/command";

export const CLI = join(import.meta.dirname, "../../dist/cli/slotwise.mjs");

/** A stack whose `body` declares VMs on `pve`. The body starts at line 6. */
export const stackWith = (
  body: string,
  clusterProps = "",
) => `import { App, TerraformOutput, TerraformStack } from "cdktf";
import { CloudImage, ProxmoxCluster, Secret, Vm, VmFleet, VmWithDisks, VsphereCluster } from "slotwise";
const app = new App();
const stack = new TerraformStack(app, "lab");
const pve = new ProxmoxCluster(stack, "pve", { defaults: { node: "pve1", storage: "local-lvm", network: "vmbr0" }, ${clusterProps} });
${body}
app.synth();
`;

export const vm = (id: string, props: object = {}) => `new Vm(pve, "${id}", ${JSON.stringify(props)});`;

export const disks = (...names: string[]) => names.map((name) => ({ name, size: "1G" }));

/** An empty folder outside any project, where the built command runs with none of the caller's settings. */
export class Sandbox {
  readonly folder = realpathSync(mkdtempSync(join(tmpdir(), "slotwise-test-")));
  env: Record<string, string | undefined> = { PATH: process.env.PATH };

  constructor() {
    onTestFinished(() => rmSync(this.folder, { recursive: true, force: true }));
  }

  write(name: string, text: string | Buffer) {
    mkdirSync(dirname(join(this.folder, name)), { recursive: true });
    writeFileSync(join(this.folder, name), text);
  }

  read(name: string) {
    return this.has(name) ? readFileSync(join(this.folder, name), "utf8") : undefined;
  }

  has(name: string) {
    return existsSync(join(this.folder, name));
  }

  declare(...vms: string[]) {
    this.write("main.ts", stackWith(vms.join("\n")));
  }

  start(commandLine: string, env = {}) {
    const endAudit = auditCommand(commandLine, { ...this.env, ...env });
    const child = spawn(process.execPath, [CLI, ...commandLine.split(" ")], {
      cwd: this.folder,
      env: { ...this.env, ...env },
    });
    onTestFinished(() => void child.kill("SIGKILL"));
    const output = { stdout: "", stderr: "" };
    child.stdout.setEncoding("utf8").on("data", (text) => (output.stdout += text));
    child.stderr.setEncoding("utf8").on("data", (text) => (output.stderr += text));
    const ended = once(child, "close").then(([code]) => {
      endAudit();
      return { code, ...output };
    });
    const sees = (pattern: RegExp) =>
      expect.poll(() => output.stdout + output.stderr, { timeout: 60_000, interval: 10 }).toMatch(pattern);
    return { child, output, ended, sees };
  }

  run(commandLine: string, env = {}) {
    return this.start(commandLine, env).ended;
  }

  async succeeds(commandLine: string, env = {}) {
    const { code, stdout, stderr } = await this.run(commandLine, env);
    assert.equal(code, 0, stdout + stderr);
    return stdout;
  }

  /** What it told the user, which is never a stack trace. */
  async fails(commandLine: string, env = {}) {
    const { code, stdout, stderr } = await this.run(commandLine, env);
    assert.equal(code, 1, stdout + stderr);
    assert.notMatch(stderr, /^\s+at /m);
    return stderr;
  }

  /** Runs the bridge's program on the synthesized stack `lab`, as Terraform would, and returns its stdout. */
  async bridge(command: string, env = {}) {
    const program = join(dirname(CLI), "bridge.mjs");
    const running = promisify(execFile)(process.execPath, [program, command, "slotwise/lab-pve.json"], {
      cwd: join(this.folder, "cdktf.out/stacks/lab"),
      timeout: 60_000,
      env: { ...this.env, ...env },
    });
    running.child.stdin.on("error", () => {}).end("{}");
    return (await running).stdout;
  }

  /** Runs a line of bash, in which `slotwise` is the built command. */
  async shell(line: string) {
    const script = `slotwise() { "$NODE" "$CLI" "$@"; }; ${line}`;
    const env = { ...this.env, NODE: process.execPath, CLI };
    return (
      await promisify(execFile)("bash", ["--norc", "-c", script], { cwd: this.folder, env, timeout: 60_000 })
    ).stdout;
  }

  async json(commandLine: string) {
    return JSON.parse((await this.run(`${commandLine} --json`)).stdout);
  }
}

/** A sandbox whose environment points at a simulator of its own. */
export class Lab extends Sandbox {
  simulator: Awaited<ReturnType<typeof startSimulator>>;

  static async start(options: Parameters<typeof startSimulator>[0] = {}) {
    const simulator = await startSimulator(options);
    onTestFinished(() => simulator.close());
    const lab = new Lab();
    lab.simulator = simulator;
    lab.env.PROXMOX_VE_ENDPOINT = simulator.endpoint;
    lab.env.PROXMOX_VE_API_TOKEN = simulator.apiToken;
    return lab;
  }

  /** Applies main.ts, and expects the next plan to be empty. */
  async apply(flags = "") {
    const printed = await this.succeeds(`apply main.ts --yes ${flags}`.trim());
    await this.succeeds("plan main.ts --detailed-exitcode");
    return printed;
  }

  async api(method: string, path: string, params?: Record<string, string>) {
    const reply = await fetch(new URL(`/api2/json${path}`, this.env.PROXMOX_VE_ENDPOINT), {
      method,
      headers: { Authorization: `PVEAPIToken=${this.env.PROXMOX_VE_API_TOKEN}` },
      body: params && new URLSearchParams(params),
    });
    assert.equal(reply.status, 200, reply.statusText);
    return (await reply.json()).data;
  }

  async vms(): Promise<{ name: string; vmid: number }[]> {
    return (await this.api("GET", "/cluster/resources?type=vm")).filter((each) => !each.template);
  }

  async names() {
    return (await this.vms()).map(({ name }) => name).toSorted();
  }

  /** Reads a VM's config, or changes it as someone else would. */
  async config(name: string, changes?: Record<string, string>): Promise<Record<string, string>> {
    const { vmid } = (await this.vms()).find((each) => each.name === name);
    return this.api(changes ? "PUT" : "GET", `/nodes/pve1/qemu/${vmid}/config`, changes);
  }

  async volumes(): Promise<string[]> {
    return (await this.api("GET", "/nodes/pve1/storage/local-lvm/content")).map(({ volid }) => volid);
  }

  /** All that a run could write. */
  async snapshot() {
    const configs = await Promise.all((await this.names()).map((name) => this.config(name)));
    return { configs, volumes: await this.volumes(), lock: this.read("slotwise.lock.json") };
  }
}

import { execFile } from "node:child_process";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Vm } from "slotwise";
import { expect } from "vitest";
import { scratchDir } from "../constructs/support";
import { nativeProject } from "../terraform/native-support";

export const SLOW = { timeout: 15 * 60_000 };

/** A login or a proxy in the caller's environment must not lead a provider anywhere but to the test's server. */
const INHERITED = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^(?:PM_|VSPHERE_|TF_CLI_ARGS|TF_DATA_DIR)|_proxy$/i.test(name),
  ),
);

interface Setup {
  readonly env: Record<string, string>;
  readonly cluster?: object;
  /** Attributes for every VM's resource. */
  readonly overrides?: object;
}

/** A stack on a native route, with a lock and a Terraform state. A stack is VM props by key. */
export function deployment(route: string, { env, cluster = {}, overrides = {} }: Setup) {
  const binary = process.env.TERRAFORM_BINARY_NAME;
  if (!binary || !process.env.TF_CLI_CONFIG_FILE) throw new Error("Run `npm run test:providers`.");
  const project = nativeProject(route);
  const cwd = scratchDir();
  let isInitialized = false;

  const run = (command: string, ...args: string[]) =>
    new Promise<{ code: unknown; output: string }>((resolve) => {
      const options = {
        cwd,
        env: { ...INHERITED, ...env, TF_INPUT: "0", TF_CLI_ARGS_apply: "-parallelism=1" },
        maxBuffer: Infinity,
      };
      execFile(binary, [command, "-no-color", ...args], options, (error, stdout, stderr) =>
        resolve({ code: error ? error.code : 0, output: error?.code === 1 ? stderr : stdout + stderr }),
      );
    });

  async function terraform(command: string, ...args: string[]) {
    const { code, output } = await run(command, ...args);
    expect(code, output).toBe(0);
    return output;
  }

  function synth(stack: Record<string, object>) {
    const declare = (scope) => Object.entries(stack).map(([key, props]) => new Vm(scope, key, props));
    return use(project.synth(declare, cluster).json);
  }

  async function use(json) {
    const { null_resource: _guards, ...vms } = json.resource;
    for (const vm of Object.values<object>(vms).flatMap(Object.values)) Object.assign(vm, overrides);
    // cdktf's default is a state file in the folder that the tests run in.
    delete json.terraform.backend;
    writeFileSync(join(cwd, "cdk.tf.json"), JSON.stringify(json, null, 2));
    if (!isInitialized) await terraform("init");
    isInitialized = true;
  }

  const expectNoChanges = () => terraform("plan", "-detailed-exitcode");

  return {
    terraform,
    expectNoChanges,
    /** Takes this for the stack's cdk.tf.json. */
    use,
    loseLock: () => rmSync(project.lockPath),

    /** It must succeed, and the plan after it must be empty. `between` runs after the plan and before its apply. */
    async deploy(stack: Record<string, object>, between?: () => unknown) {
      await synth(stack);
      await terraform("plan", "-out=saved");
      await between?.();
      await terraform("apply", "saved");
      await expectNoChanges();
    },

    /** What Terraform's plan fails with, on one line. */
    async refusal(stack: Record<string, object>) {
      // The slot guard tells plans apart by their time, which is in whole seconds.
      await sleep(1000);
      await synth(stack);
      const { code, output } = await run("plan");
      expect(code, output).toBe(1);
      return output.replace(/\s+/g, " ");
    },
  };
}

export const sized = (sizes: Record<string, string>) =>
  Object.entries(sizes).map(([name, size]) => ({ name, size }));

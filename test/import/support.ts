import * as cdktf from "cdktf";
import { transformSync } from "esbuild";
import assert from "node:assert/strict";
import { tmpdir } from "node:os";
import { compileFunction } from "node:vm";
import * as slotwise from "slotwise";
import { vi } from "vitest";
import { collect, useLock } from "../../constructs/collect";
import { createProgram } from "../../lib/cli/program";
import { Report } from "../../lib/cli/report";
import { isSlotwiseError } from "../../lib/spec/diagnostic";
import { Lab, type TestBed } from "../support/lab";

const CONNECTION_VARIABLES = /^(?:PROXMOX_VE|PM|VSPHERE)_/;

/** Runs `slotwise import` in this process, with no connection settings but those in `env`. */
export async function runImport(env: TestBed["env"], ...args: string[]) {
  const inherited = Object.keys(process.env).filter((name) => CONNECTION_VARIABLES.test(name));
  for (const name of [...inherited, ...Object.keys(env)]) vi.stubEnv(name, env[name]);
  const output = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"] as const) {
    vi.spyOn(process[stream], "on").mockReturnThis();
    vi.spyOn(process[stream], "write").mockImplementation((text, done?) => {
      output[stream] += text;
      done?.();
      return true;
    });
  }
  try {
    const report = new Report(args.includes("--json"));
    await createProgram(report)
      .parseAsync(["import", ...args], { from: "user" })
      .catch((problem) => {
        if (!isSlotwiseError(problem)) throw problem;
        report.fail(problem.diagnostics);
      });
    const code = await report.finish();
    return { code, ...output };
  } finally {
    vi.restoreAllMocks();
    vi.unstubAllEnvs();
  }
}

/** A project whose stacks are TypeScript source, as `import` prints it. */
export class SourceLab<Bed extends TestBed> extends Lab<Bed> {
  /** It must succeed, and write nothing. */
  async import(...args: string[]) {
    const writes = this.bed.writeCount?.();
    const result = await runImport({ ...this.bed.env, ...this.env }, ...args);
    assert.equal(result.code, 0, result.stderr);
    assert.equal(this.bed.writeCount?.(), writes);
    return result;
  }

  /** It must load without so much as a warning. */
  override specOf(source) {
    const app = new cdktf.App({ outdir: tmpdir(), stackTraces: false });
    useLock(app, this.lock);
    app.synth = () => undefined;
    const modules = { slotwise, cdktf: { ...cdktf, App: new Proxy(cdktf.App, { construct: () => app }) } };
    const { code } = transformSync(source, { loader: "ts", format: "cjs" });
    compileFunction(code, ["require"])((name) => modules[name]);
    const { clusters, diagnostics } = collect(app);
    assert.deepEqual(diagnostics, []);
    return clusters[0];
  }

  keysOf(source: string) {
    return this.specOf(source).resources.map(({ key }) => key);
  }
}

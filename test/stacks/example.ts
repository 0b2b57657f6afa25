import * as cdktf from "cdktf";
import { transformSync } from "esbuild";
import { readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { runInNewContext } from "node:vm";
import * as slotwise from "slotwise";
import { expect } from "vitest";
import { collect, useLock } from "../../constructs/collect";
import { formatDiagnostic } from "../../lib/spec/diagnostic";
import { Lab } from "../support/lab";
import { simulatorBed } from "../support/proxmox-bed";

/** The text of a file in stacks/. */
export const example = (name: string) =>
  readFileSync(new URL(`../../stacks/${name}.ts`, import.meta.url), "utf8");

/** Changes a stack's text as its user would. */
export function edited(source: string, before: string | RegExp, after: string) {
  const next = source.replace(before, after);
  expect(next, `the stack has no ${before}`).not.toBe(source);
  return next;
}

/** A lab whose stacks are the text of whole programs. */
class ExampleLab extends Lab<Awaited<ReturnType<typeof simulatorBed>>> {
  specOf(source) {
    const app = new cdktf.App({ outdir: tmpdir(), stackTraces: false });
    useLock(app, this.lock);
    app.synth = () => {};
    const modules = { slotwise, cdktf: { ...cdktf, App: new Proxy(cdktf.App, { construct: () => app }) } };
    const { code } = transformSync(source, { loader: "ts", format: "cjs" });
    runInNewContext(code, {
      require: (name) => modules[name],
      process: { env: { ...this.bed.env, ...this.env } },
    });
    const { clusters, diagnostics } = collect(app);
    expect(diagnostics.map(formatDiagnostic)).toEqual([]);
    return clusters[0];
  }
}

export const exampleLab = async () => new ExampleLab(await simulatorBed());

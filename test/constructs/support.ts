import { App, TerraformStack } from "cdktf";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ProxmoxCluster, type ProxmoxClusterProps, Vm } from "slotwise";
import { expect, onTestFinished } from "vitest";
import { publicSpec } from "../../constructs/public-spec";
import { collect, useLock } from "../../constructs/collect";
import { memoryLock } from "../../lib/slots/lock-file";
import { formatDiagnostic } from "../../lib/spec/diagnostic";

export const SSH_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB ops";

export function scratchDir() {
  const dir = mkdtempSync(join(tmpdir(), "slotwise-test-"));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

/** An App with one stack, "lab", and one cluster, "pve". */
export function lab(props: ProxmoxClusterProps = {}, lock = memoryLock()) {
  const app = new App({ outdir: scratchDir(), stackTraces: false });
  useLock(app, lock);
  const stack = new TerraformStack(app, "lab");
  return { app, stack, lock, pve: new ProxmoxCluster(stack, "pve", props) };
}

/** The specs of the first cluster, which must have no diagnostics. */
export function specsOf(scope) {
  const { clusters, diagnostics } = collect(scope);
  expect(diagnostics.map(formatDiagnostic)).toEqual([]);
  return clusters[0].resources.map(publicSpec);
}

export function specFor(props, clusterProps = {}) {
  return specsOf(new Vm(lab(clusterProps).pve, "db", props))[0];
}

export const messagesOf = (scope) => collect(scope).diagnostics.map(formatDiagnostic);

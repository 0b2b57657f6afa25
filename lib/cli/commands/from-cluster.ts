import { existsSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { connect } from "../../connect";
import { SiteLock } from "../../engine/site-lock";
import { findUp } from "../../find-up";
import { connectProxmox, type ProxmoxClient } from "../../proxmox/client";
import type { LockedCluster, LockStore } from "../../slots/lock";
import { fileLock, findLockPath, LOCK_FILE_NAME } from "../../slots/lock-file";
import type { ClusterSpec } from "../../spec/cluster";
import { SlotwiseError } from "../../spec/diagnostic";
import { selectStacks } from "../choices";
import { copyForRehearsal, standInForTokens } from "../cluster-copy";
import { throwIfErrors } from "../errors";
import { shortPath, writingTo } from "../files";
import type { SimFlags } from "../flags";
import { plural } from "../render/text";
import type { Report } from "../report";
import { loadStack } from "../stack/load";
import { findProject } from "../stack/project";
import { makeSimulationFolder, SECRETS_FOLDER, WORLD_FILE_NAME } from "../target";

interface Origin {
  readonly lockPath: string;
  readonly lock: LockStore;
  /** None where there is no stack. */
  readonly specs: readonly ClusterSpec[];
}

async function findOrigin(entry: string | undefined, stacks: readonly string[]): Promise<Origin> {
  const hasStack = entry !== undefined || stacks.length > 0 || findUp(process.cwd(), "cdktf.json");
  const project = hasStack ? findProject(entry) : undefined;
  const lockPath = findLockPath(project?.folder ?? process.cwd());
  const lock = fileLock(lockPath);
  // So that a damaged lock is refused, and not copied.
  lock.read("");
  if (!project) return { lockPath, lock, specs: [] };
  const { clusters, diagnostics } = await loadStack(project, lock);
  throwIfErrors(diagnostics);
  const specs = selectStacks(clusters, stacks).filter(({ platform }) => platform === "proxmox");
  if (specs.length > 0) return { lockPath, lock, specs };
  const summary = "The simulator stands in for Proxmox VE only, and the stack has no Proxmox cluster.";
  throw new SlotwiseError({ code: "cannot-simulate", summary, fix: "Name a stack that has one." });
}

/** No request is made yet. */
function clientFor(specs: readonly ClusterSpec[]): ProxmoxClient {
  const clients = specs.map(({ connection }) => connectProxmox(connection, process.env));
  const endpoints = [...new Set(clients.map(({ endpoint }) => endpoint))];
  if (endpoints.length <= 1) return clients[0] ?? connectProxmox({}, process.env);
  const summary = `The simulator has one world, and the stack leads to several: ${endpoints.join(", ")}.`;
  const fix = "Choose one with --stack, and give the same --stack to the simulated commands.";
  throw new SlotwiseError({ code: "cannot-simulate", summary, fix });
}

/** Of each owner that the lock knows on several clusters: what it says of this one, since a rehearsal cannot tell. */
async function viewsOf(specs: readonly ClusterSpec[], lock: LockStore): Promise<Map<string, LockedCluster>> {
  const views = new Map<string, LockedCluster>();
  for (const spec of specs.filter(({ owner }) => lock.read(owner)?.sites?.length)) {
    const driver = await connect(spec, { env: process.env });
    const site = new SiteLock(lock, spec, driver.connection);
    await site.locate().finally(() => driver.close());
    const view = site.read();
    if (view) views.set(spec.owner, { ...view, sites: undefined });
  }
  return views;
}

/** Nothing of the earlier world is touched until all of the new one is on the disk. */
function replaceWorld(folder: string, write: (staging: string) => void): void {
  writingTo(folder, () => {
    const staging = mkdtempSync(join(folder, "copy-"));
    try {
      write(staging);
      renameSync(join(staging, WORLD_FILE_NAME), join(folder, WORLD_FILE_NAME));
      for (const name of [LOCK_FILE_NAME, SECRETS_FOLDER]) {
        rmSync(join(folder, name), { recursive: true, force: true });
        if (existsSync(join(staging, name))) renameSync(join(staging, name), join(folder, name));
      }
    } finally {
      rmSync(staging, { recursive: true, force: true });
    }
  });
}

export async function fromCluster(entry: string | undefined, flags: SimFlags, report: Report): Promise<void> {
  const { lockPath, lock, specs } = await findOrigin(entry, flags.stack ?? []);
  const client = clientFor(specs);
  const copy = await copyForRehearsal(client, specs, lock).finally(() => client.close());
  const views = await viewsOf(specs, lock);
  const folder = makeSimulationFolder(lockPath);
  const hasLock = existsSync(lockPath);
  replaceWorld(folder, (staging) => {
    copy.save(join(staging, WORLD_FILE_NAME));
    if (hasLock) writeFileSync(join(staging, LOCK_FILE_NAME), readFileSync(lockPath));
    for (const [owner, view] of views) fileLock(join(staging, LOCK_FILE_NAME)).write(owner, view);
    standInForTokens(specs, dirname(lockPath), join(staging, SECRETS_FOLDER));
  });
  report.warn(copy.warnings);
  const counts = Object.entries(copy.counts).map(([noun, count]) => plural(count, noun));
  const lockWords = hasLock ? "with the lock" : "which has no lock yet";
  report.write(`Copied ${client.endpoint} into ${shortPath(folder)}, ${lockWords}: ${counts.join(", ")}.\n`);
  report.tell("The cluster was only read. Add --simulate to a command to run it on the copy.", "dim");
}

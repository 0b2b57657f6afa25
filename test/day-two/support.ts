import { once } from "node:events";
import { createServer } from "node:http";
import { onTestFinished } from "vitest";

export const OTHER_KEY =
  "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgIC new";

/** Serves each file, or lets a function answer for it, on loopback. `downloads` leaves out looks at a file's start. */
export async function serveFiles(files) {
  const downloads: string[] = [];
  const server = createServer((request, response) => {
    const name = request.url.slice(1);
    const file = files[name];
    if (!request.headers.range) downloads.push(name);
    if (typeof file === "function") file(response);
    else response.writeHead(file ? 200 : 404).end(file);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return { downloads, url: (name: string) => `http://127.0.0.1:${server.address().port}/${name}` };
}

/** The vmids of a plan's VMs, by key. */
export const idsOf = (plan): Record<string, number> =>
  Object.fromEntries(plan.resources.map(({ key, id }) => [key, Number(id)]));

/** The keys of the VMs that a plan changes, with their actions. */
export const actionsOf = (plan) =>
  Object.fromEntries(plan.resources.flatMap(({ key, action }) => (action === "none" ? [] : [[key, action]])));

export const volumeOf = (drive: string) => drive.split(",")[0];

/** The volume in one of a VM's slots, as the simulator has it. Its `mark` stands for its contents. */
export function volumeAt({ controls }, id: number, slot: string) {
  const volid = volumeOf(controls.config(id)[slot]);
  const node = controls.nodeOf(id);
  return controls.volumes().find((each) => each.volid === volid && (each.node ?? node) === node);
}

/** Each file of ours of one kind, as `node volid`. */
export function filesOf({ controls }, kind: "seed" | "image") {
  const prefix = kind === "seed" ? ":iso/slotwise-seed-" : ":import/";
  return controls
    .volumes()
    .filter(({ volid }) => volid.includes(prefix))
    .map(({ node = "shared", volid }) => `${node} ${volid}`)
    .toSorted();
}

/** The seed image that the VM would boot with. Its files lie in it as plain text. */
export function seedOf({ controls }, id: number) {
  const drive = Object.values<string>(controls.config(id)).find((value) => value.includes("slotwise-seed-"));
  return controls.fileBytes(controls.nodeOf(id), volumeOf(drive)).toString();
}

/** Runs `work`, and returns the writes that the cluster saw meanwhile. */
export async function writesDuring(bed, work: () => Promise<unknown>) {
  const earlier = bed.writeCount();
  await work();
  return bed.writes().slice(earlier);
}

/** Such as `shutdown 100`. */
export const powerCalls = (writes) =>
  writes.flatMap(({ path }) => {
    const [, id, action] = /qemu\/(\d+)\/status\/(\w+)/.exec(path) ?? [];
    return id ? [`${action} ${id}`] : [];
  });

/** Meets the first `times` requests whose method and path match with a fault. Returns how many it has met. */
export function injectFault({ controls }, pattern: RegExp, fault, times = 1) {
  const met = { count: 0 };
  controls.intercept((request) => {
    if (met.count === times || !pattern.test(`${request.method} ${request.path}`)) return undefined;
    met.count++;
    return typeof fault === "function" ? fault(request) : fault;
  });
  return met;
}

/** Applies one VM under the key `db`, and returns its id and config. */
export async function applyVm(lab, props, options?) {
  const outcome = await lab.apply({ db: props }, options);
  const id = idsOf(outcome.next).db;
  return { ...outcome, id, config: lab.bed.controls.config(id) };
}

export const debian = (props = {}) => ({ template: "debian-12", ...props });

export const NODES = ["pve1", "pve2", "pve3"];

import { once } from "node:events";
import { createServer, request } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { disks, vm } from "../cli/sandbox";
import { simulatorLab } from "../support/proxmox-bed";
import { clone, ERASE, Site } from "./support";

const fleet = (count: number) => `new VmFleet(pve, "w", { count: ${count}, vm: () => ({}) });`;
const names = ({ controls }: Site) =>
  controls
    .vmids()
    .map((id) => controls.config(id).name)
    .filter((name) => name !== "debian-12")
    .toSorted();

test("--only takes a key as it is, and a fleet's members from the stack or the lock", async () => {
  const site = await Site.start();
  await site.apply(vm("db"), vm("db-2"), fleet(2), vm("w-7"));
  await site.succeeds("destroy main.ts --yes --only db");
  expect(names(site)).toEqual(["db-2", "w-0", "w-1", "w-7"]);

  site.declare(fleet(1));
  await site.succeeds(`apply main.ts ${ERASE} --only w`);
  expect(names(site)).toEqual(["db-2", "w-0", "w-7"]);
  expect(await site.refuses(`apply main.ts ${ERASE} --only db`)).toContain('"db" matches no VM');
});

/** One address in front of several clusters, by the first part of the path. */
async function gateway(routes: Record<string, string>) {
  const server = createServer((incoming, response) => {
    const [, name, ...rest] = incoming.url.split("/");
    const { method, headers } = incoming;
    const forwarded = request(`${routes[name]}/${rest.join("/")}`, { method, headers }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode, reply.statusMessage, reply.headers)),
    );
    incoming.pipe(forwarded);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return (name: string) => ({ PROXMOX_VE_ENDPOINT: `http://127.0.0.1:${server.address().port}/${name}` });
}

test("a saved plan is for one cluster, whatever its address leads to later", async () => {
  const [staging, prod] = [await Site.start(), await Site.start()];
  const routes = {
    staging: new URL(staging.simulator.endpoint).origin,
    prod: new URL(prod.simulator.endpoint).origin,
  };
  const via = await gateway(routes);
  const asProd = { PROXMOX_VE_API_TOKEN: prod.simulator.apiToken };
  await staging.apply(clone("db"));
  await staging.succeeds("apply main.ts --yes", prod.env);
  staging.declare();
  await staging.succeeds("plan main.ts --allow data-loss --out plan.json", via("staging"));

  const apply = "apply --plan plan.json --yes";
  expect(await staging.refuses(apply, { ...via("prod"), ...asProd })).toMatch(
    /made against \S+\/staging, not \S+\/prod/,
  );
  routes.staging = routes.prod;
  expect(await staging.refuses(apply, { ...via("staging"), ...asProd })).toContain("another cluster");
  expect(names(prod)).toEqual(["db"]);

  routes.staging = new URL(staging.simulator.endpoint).origin;
  await staging.succeeds(apply, via("staging"));
  expect(names(staging)).toEqual([]);
});

test("a disk that was moved after the review is not moved back", async () => {
  const site = await Site.start();
  const db = (backup: boolean) =>
    clone("db", { disks: [{ name: "data", size: "1G", storage: "local-lvm", backup }] });
  await site.apply(db(true));
  site.before("PUT", /100\/config/, () => site.controls.moveDisk(100, "scsi1", "ceph"));
  site.declare(
    clone("db", { cores: 2, disks: [{ name: "data", size: "1G", storage: "local-lvm", backup: false }] }),
  );
  expect(await site.refuses("apply main.ts --yes")).toContain(
    'now also needs "move disk "data" ceph → local-lvm"',
  );
  expect(site.volumeAt(100, "scsi1")).toMatch(/^ceph:/);
});

test.for([
  ["detached", ({ controls }) => controls.editConfig(100, {}, ["scsi1"]), /attach disk "data"/],
  [
    "moved elsewhere",
    ({ controls }) => controls.moveDisk(100, "scsi1", "local"),
    /move disk "data" local → ceph/,
  ],
])("approving a move does not cover a disk that is then %s", async ([, interfere, words]) => {
  const lab = await simulatorLab();
  const db = (storage) => ({ db: { template: "debian-12", disks: [{ name: "data", size: "1G", storage }] } });
  await lab.apply(db("local-lvm"));
  const { problems } = await lab.tryApply(db("ceph"), { between: () => interfere(lab.bed) });
  expect(problems).toMatch(words);
  expect(lab.bed.controls.volumes().filter(({ volid }) => volid.startsWith("ceph:"))).toEqual([]);
});

test("a VM that was made again since the review is not the one to destroy", async () => {
  const lab = await simulatorLab();
  const { controls } = lab.bed;
  await lab.apply({ db: { template: "debian-12" } });
  const between = () => {
    const { description, tags } = controls.config(100);
    controls.deleteVm(100);
    controls.cloneByHand(9000, 100);
    controls.editConfig(100, { description, tags });
  };
  expect((await lab.tryApply({}, { between })).problems).toContain("VM 100 is now another VM");
  expect(controls.vmids()).toContain(100);
});

test("a program that stopped short of its synth may add, and remove nothing", async () => {
  const site = await Site.start();
  await site.apply(clone("db", { disks: disks("a", "b") }), vm("web"));
  const before = site.marks();
  const stoppingAfter = (body: string) =>
    site.write(
      "main.ts",
      site
        .read("main.ts")
        .replace(
          /new Vm\(pve[^]*/,
          `async function main() {\n${body}\nawait Promise.reject(new Error("no"));\napp.synth();\n}\nmain().catch(() => {});`,
        ),
    );

  stoppingAfter(clone("db", { disks: disks("a") }));
  const refusal = await site.refuses(`apply main.ts ${ERASE}`);
  expect(refusal).toMatch(/may remove nothing.*detach disk "b"/);
  expect(refusal).toMatch(/may remove nothing.*destroy the VM/);
  expect(await site.refuses("destroy main.ts --yes")).toContain("may remove nothing");
  expect(site.marks()).toEqual(before);

  site.declare(vm("any"));
  stoppingAfter(clone("db", { disks: disks("a", "b", "c") }));
  await site.succeeds("apply main.ts --yes --only db");
  expect(site.controls.config(100).scsi3).toBeDefined();
});

test("the engine itself erases nothing without consent", async () => {
  const lab = await simulatorLab();
  await lab.apply({ db: { template: "debian-12" } });
  const { resources } = await lab.withRun({}, async (run) => run.apply(await run.plan()));
  expect(resources[0].problems.map(({ code }) => code)).toEqual(["consent-missing"]);
  expect(lab.bed.controls.vmids()).toContain(100);
});

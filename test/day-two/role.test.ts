import { readFileSync } from "node:fs";
import { CloudImage, Vm } from "slotwise";
import { expect, test } from "vitest";
import { formatDiagnostic } from "../../lib/spec/diagnostic";
import { SSH_KEY } from "../constructs/support";
import { containers, mount } from "../containers/support";
import { textOf } from "../support/lab";
import { simulatorLab } from "../support/proxmox-bed";
import { debian, OTHER_KEY } from "./support";

const page = readFileSync(new URL("../../docs/proxmox-role.md", import.meta.url), "utf8");
const roles = Object.fromEntries(
  [...page.matchAll(/^pveum role add (\w+) --privs "(.*)"/gm)].map(([, role, list]) => [
    role,
    list.split(" "),
  ]),
);

/** What the page grants, by path. */
function documentedAcl(adjust = (privilege: string): string[] => [privilege]) {
  const acl: Record<string, string[]> = {};
  for (const [, path, names] of page.matchAll(/^pveum acl modify (\S+) .*--roles (\S+)/gm))
    acl[path] = [...(acl[path] ?? []), ...names.split(",").flatMap((role) => roles[role].flatMap(adjust))];
  return acl;
}

/** A clone and a VM from an image, on their first or second day. */
const stack =
  (day: 1 | 2, { web = {}, db = {} } = {}) =>
  (pve) => {
    const pick = (first, second) => (day === 1 ? first : second);
    const sshKeys = pick(SSH_KEY, OTHER_KEY);
    new Vm(
      pve,
      "db",
      debian({
        node: pick("pve1", "pve2"),
        cores: pick(2, 4),
        restart: "auto",
        disks: [
          { name: "data", size: pick("1G", "2G"), storage: pick("local-lvm", "ceph") },
          ...pick([{ name: "old", size: "1G" }], []),
        ],
        nics: [{ name: "lan", ipv4: "dhcp", network: "vmbr1", vlan: pick(10, 20) }],
        cloudInit: { sshKeys },
        waitFor: "addresses",
        proxmox: db,
      }),
    );
    new Vm(pve, "web", {
      image: new CloudImage(pve, "os", { url: "https://images.example.com/os.img" }),
      node: pick("pve1", "pve3"),
      tpm: true,
      bootDisk: { size: "1G", storage: "ceph" },
      cloudInit: { sshKeys, userData: "#cloud-config\n" },
      proxmox: web,
    });
  };

const withEverything = (day: 1 | 2) =>
  stack(day, {
    web: { ha: true, pool: `day${day}`, startup: { order: day } },
    db: { pci: [{ mapping: "gpu" }] },
  });

const lifeOf = (onDay) => [
  [onDay(1), {}],
  [onDay(2), {}],
  [onDay(2), { rebuild: ["db", "web"] }],
  [onDay(2), { mode: "prune" }],
  [onDay(2), { mode: "destroy" }],
];

async function labWith(acl, options?) {
  const lab = await simulatorLab(options);
  lab.env = { PROXMOX_VE_API_TOKEN: lab.bed.controls.addToken("apply", acl) };
  return lab;
}

test.each([9, 8] as const)(
  "on Proxmox VE %i, the documented grants do for a stack's whole life",
  async (version) => {
    const forVersion = (privilege) => [
      version === 8 ? privilege.replace("GuestAgent.Audit", "Monitor") : privilege,
    ];
    const lab = await labWith(documentedAcl(forVersion), { version });
    for (const [declared, options] of lifeOf(withEverything)) await lab.apply(declared, options);
    expect(lab.bed.controls.vmids()).toEqual([9000]);
  },
);

test("so do grants on one pool, with no Sys privilege", async () => {
  const { "/": _system, "/vms": onVms, "/pool": onPools, ...rest } = documentedAcl();
  const lab = await labWith(
    { ...rest, "/pool/team": [...onVms, ...onPools] },
    { world: { pools: ["team"] } },
  );
  await lab.bed.api.write("PUT", "/pools", { poolid: "team", vms: 9000 });
  lab.bed.controls.addVm("pve1", 101, { name: "out-of-sight" });
  const inPool = (day) => stack(day, { web: { pool: "team" }, db: { pool: "team" } });
  for (const [declared, options] of lifeOf(inPool)) await lab.apply(declared, options);
  expect(lab.bed.controls.vmids()).toEqual([101, 9000]);
});

test.each(["/vms", "/pool/team"])("a container needs no more, with the grants on %s", async (path) => {
  const { "/": _system, "/vms": onVms, "/pool": onPools, ...rest } = documentedAcl();
  const lab = await labWith(
    { ...rest, "/pool": onPools, [path]: [...onVms, ...onPools] },
    { world: { pools: ["team"] } },
  );
  const onDay = (day) =>
    containers({
      db: {
        node: `pve${day}`,
        cores: day,
        restart: "auto",
        tags: [`day${day}`],
        features: { nesting: day === 1 },
        mounts: [
          mount("data", { size: `${day}G`, storage: day === 1 ? "local-lvm" : "ceph" }),
          mount(`day${day}`),
        ],
        sshKeys: SSH_KEY,
        waitFor: "addresses",
        proxmox: { pool: "team" },
      },
      web: { proxmox: { pool: "team" } },
    });
  for (const [declared, options] of lifeOf(onDay)) await lab.apply(declared, options);
  expect(lab.bed.controls.vmids()).toEqual([9000]);
});

test.each(Object.values(roles).flat())(
  "without %s, a plan names it before any apply fails",
  async (missing) => {
    const lab = await labWith(documentedAcl((privilege) => (privilege === missing ? [] : [privilege])));
    let refusal = "";
    for (const [declared, options] of lifeOf(withEverything)) {
      const plan = await lab.plan(declared, options);
      refusal =
        textOf(plan) +
        plan.resources
          .flatMap(({ blocked }) => blocked ?? [])
          .map(formatDiagnostic)
          .join("\n");
      if (refusal !== "") break;
      await lab.apply(declared, options);
    }
    expect(refusal).toContain(`lacks ${missing} on /`);
  },
);

import { VmFleet, VmWithDisks } from "slotwise";
import { expect } from "vitest";
import { memoryLock } from "../../lib/slots/lock-file";
import { GiB } from "../../lib/spec/size";
import { Lab, textOf } from "../support/lab";

/* What must hold on every platform. Each test bed runs this one table. */

export type Scenario<OnLab = Lab> = (lab: OnLab) => Promise<void>;

/** A clone that runs where the bed's guests can be trusted to. */
export const clone = ({ bed }: Lab, props = {}) => ({
  template: bed.template,
  power: bed.hasGuests ? "running" : "stopped",
  memory: "512M",
  ...props,
});

export const disks = (...names: string[]) => names.map((name) => ({ name, size: "1G" }));

const nics = (...names: string[]) => names.map((name) => ({ name }));

/** A copy of the lock as it is now, as on a branch that is not pulled again. */
export function branchOf(lab: Lab) {
  const { owner } = lab.specOf({});
  const lock = memoryLock();
  lock.write(owner, lab.lock.read(owner));
  return new Lab(lab.bed, lock, lab.clusterProps);
}

export const neutralScenarios: Record<string, Scenario> = {
  async "removing the first of three disks changes that slot alone, and its name gets its volume back"(lab) {
    const stack = (...names) => ({ db: clone(lab, { disks: disks(...names) }) });
    await lab.apply(stack("a", "b", "c"));
    const before = (await lab.vm(stack("a", "b", "c"), "db")).disks;

    const { changes } = await lab.apply(stack("b", "c"));
    expect(changes).toEqual([`detach disk "a" from ${before.a.slot}, keeping ${before.a.volume}`]);
    expect((await lab.vm(stack("b", "c"), "db")).disks).toEqual({
      boot: before.boot,
      b: before.b,
      c: before.c,
    });
    expect(await lab.bed.volumeExists(before.a.volume)).toBe(true);

    await lab.apply(stack("b", "c", "d"));
    const { d } = (await lab.vm(stack("b", "c", "d"), "db")).disks;
    expect(Object.values(before).map(({ slot }) => slot)).not.toContain(d.slot);

    await lab.apply(stack("d", "c", "b", "a"));
    expect((await lab.vm(stack("a", "b", "c", "d"), "db")).disks).toEqual({ ...before, d });
  },

  async "reordering disks and NICs, or respelling a size, is no change"(lab) {
    await lab.apply({ db: clone(lab, { disks: disks("a", "b"), nics: nics("lan", "san") }) });
    const respelled = [
      { name: "b", size: "1024 MiB" },
      { name: "a", size: "1gb" },
    ];
    expect(await lab.changes({ db: clone(lab, { disks: respelled, nics: nics("san", "lan") }) })).toEqual([]);
  },

  async "omitting one of a group of disks touches only its slot"(lab) {
    const stack = (omit) => (cluster) =>
      new VmWithDisks(cluster, "minio", clone(lab, { count: 9, size: "1G", omit }));
    await lab.apply(stack([]));
    const { "data-6": omitted, ...others } = (await lab.vm(stack([]), "minio")).disks;
    const { changes } = await lab.apply(stack([6]));
    expect(changes).toEqual([expect.stringContaining(`from ${omitted.slot},`)]);
    expect((await lab.vm(stack([6]), "minio")).disks).toEqual(others);
  },

  async "adding and removing NICs keeps the others' slots and MACs, and a NIC that comes back has its own"(
    lab,
  ) {
    const stack = (...names) => ({ db: clone(lab, { nics: nics(...names) }) });
    const placed = async (...names) =>
      Object.fromEntries(
        Object.entries((await lab.vm(stack(...names), "db")).nics).map(([name, { slot, mac }]) => [
          name,
          { slot, mac },
        ]),
      );
    await lab.apply(stack("a", "b", "c"));
    const before = await placed("a", "b", "c");

    await lab.apply(stack("d", "c", "a"));
    const { d, ...others } = await placed("a", "c", "d");
    expect(others).toEqual({ a: before.a, c: before.c });
    expect(d.slot).not.toBe(before.b.slot);

    await lab.apply(stack("a", "b", "c", "d"));
    expect(await placed("a", "b", "c", "d")).toEqual({ ...before, d });
  },

  async "a NIC that leaves the stack is removed, the last one too"(lab) {
    await lab.apply({ db: clone(lab, { nics: nics("lan") }) });
    const stack = { db: clone(lab, { nics: [] }) };
    expect((await lab.apply(stack)).changes).toEqual([expect.stringContaining('remove NIC "lan"')]);
    expect((await lab.vm(stack, "db")).live.devices.filter(({ kind }) => kind === "nic")).toEqual([]);
  },

  async "foreign disks are no change, are stepped around, and outlive the VM"(lab) {
    const stack = (props = {}) => ({ node: clone(lab, props) });
    await lab.apply(stack());
    const {
      id,
      disks: { boot },
    } = await lab.vm(stack(), "node");
    const foreign = [await lab.bed.attachForeignDisk(id), await lab.bed.attachForeignDisk(id)];
    expect(await lab.changes(stack())).toEqual([]);

    const grown = stack({
      bootDisk: { size: `${Math.ceil(boot.sizeBytes / GiB) + 1}G` },
      disks: disks("data"),
    });
    await lab.apply({ ...grown, second: clone(lab) });
    const after = await lab.vm(grown, "node");
    expect(after.disks.boot.sizeBytes).toBeGreaterThan(boot.sizeBytes);
    expect(after.live.disks).toEqual(
      expect.arrayContaining(foreign.map((each) => expect.objectContaining(each))),
    );

    const { plan } = await lab.apply({});
    const erased = plan.resources
      .find(({ key }) => key === "node")
      .steps[0].volumes.map(({ volume }) => volume);
    expect(erased).toEqual(expect.arrayContaining([boot.volume, after.disks.data.volume]));
    for (const volume of erased) expect(await lab.bed.volumeExists(volume)).toBe(false);
    for (const { volume } of foreign) expect(await lab.bed.volumeExists(volume)).toBe(true);
  },

  async "a foreign disk that takes a new disk's slot between plan and apply keeps it"(lab) {
    await lab.apply({ node: clone(lab) });
    const stack = { node: clone(lab, { disks: disks("data") }) };
    const { id } = await lab.vm(stack, "node");
    let foreign;
    const { changes } = await lab.apply(stack, {
      between: async () => (foreign = await lab.bed.attachForeignDisk(id)),
    });
    expect(changes[0]).toContain(`at ${foreign.slot},`);
    const {
      live,
      disks: { data },
    } = await lab.vm(stack, "node");
    expect(live.disks).toContainEqual(expect.objectContaining(foreign));
    expect(data.slot).not.toBe(foreign.slot);
  },

  async "a pin on a foreign disk's slot is refused"(lab) {
    await lab.apply({ node: clone(lab) });
    const { slot, volume } = await lab.bed.attachForeignDisk((await lab.vm({ node: clone(lab) }, "node")).id);
    expect(
      await lab.refusal({ node: clone(lab, { disks: [{ name: "data", size: "1G", slot }] }) }),
    ).toContain(`${slot} is claimed by both a foreign disk (${volume})`);
  },

  async "a disk grows in one apply, and never shrinks"(lab) {
    const stack = (size) => ({ db: clone(lab, { disks: [{ name: "data", size }] }) });
    await lab.apply(stack("1G"));
    const { data } = (await lab.vm(stack("1G"), "db")).disks;
    await lab.apply(stack("2G"));
    expect((await lab.vm(stack("2G"), "db")).disks.data).toEqual({ ...data, sizeBytes: 2 * GiB });
    expect(await lab.refusal(stack("1G"))).toMatch(
      /disks\[data]\.size: The disk has 2G and the stack asks for 1G/,
    );
  },

  async "swapping two pins moves both disks with their volumes"(lab) {
    const stack = (a?, b?) => ({
      db: clone(lab, {
        power: "stopped",
        disks: [
          { name: "a", size: "1G", slot: a },
          { name: "b", size: "1G", slot: b },
        ],
      }),
    });
    await lab.apply(stack());
    const { a, b } = (await lab.vm(stack(), "db")).disks;
    await lab.apply(stack(b.slot, a.slot));
    expect((await lab.vm(stack(), "db")).disks).toMatchObject({
      a: { ...a, slot: b.slot },
      b: { ...b, slot: a.slot },
    });
  },

  async "formerly renames a VM, a disk and a NIC in place, and without it there is a hint"(lab) {
    const old = { db: clone(lab, { disks: disks("data"), nics: nics("lan") }) };
    await lab.apply(old);
    const before = await lab.vm(old, "db");
    expect(
      textOf(await lab.plan({ db: clone(lab, { disks: disks("pg"), nics: nics("lan") }) }), "note"),
    ).toContain('add formerly: "data"');

    const renamed = (formerly) => ({
      pg: clone(lab, {
        formerly: formerly && "db",
        disks: [{ name: "pg", size: "1G", formerly: formerly && "data" }],
        nics: [{ name: "up", formerly: formerly && "lan" }],
      }),
    });
    const { plan } = await lab.apply(renamed(true));
    expect(plan.resources.flatMap(({ steps }) => steps.map(({ type }) => type))).toEqual(["record"]);
    expect(await lab.changes(renamed(undefined))).toEqual([]);
    expect(await lab.vm(renamed(undefined), "pg")).toMatchObject({
      id: before.id,
      disks: { pg: before.disks.data },
      nics: { up: { mac: before.nics.lan.mac } },
    });
  },

  async "prune erases kept disks and nothing else"(lab) {
    const stack = (...names) => ({ db: clone(lab, { disks: disks(...names) }) });
    await lab.apply(stack("a", "b"));
    const { a, b } = (await lab.vm(stack("a", "b"), "db")).disks;
    expect(await lab.changes(stack("b"), { mode: "prune" })).toEqual([]);
    await lab.apply(stack("b"));
    const { plan } = await lab.apply(stack("b"), { mode: "prune" });
    expect(plan.resources[0].steps).toMatchObject([
      { type: "erase-disk", volume: a.volume, hazard: "data-loss" },
    ]);
    expect([await lab.bed.volumeExists(a.volume), await lab.bed.volumeExists(b.volume)]).toEqual([
      false,
      true,
    ]);
    await lab.apply(stack("a", "b"));
  },

  async "preventDestroy holds after the VM or disk has left the stack"(lab) {
    await lab.apply({ db: clone(lab, { preventDestroy: true }) });
    expect(await lab.refusal({})).toContain("The VM is marked preventDestroy");
    const marked = (preventDestroy) => [{ name: "data", size: "1G", preventDestroy }];
    await lab.apply({ db: clone(lab, { preventDestroy: false, disks: marked(true) }) });
    await lab.apply({ db: clone(lab) });
    expect(await lab.refusal({})).toContain('Its disk "data" is marked preventDestroy');
    expect(await lab.refusal({ db: clone(lab) }, { mode: "prune" })).toContain(
      'Its kept disk "data" is marked preventDestroy',
    );
    await lab.apply({ db: clone(lab, { disks: disks("data") }) });
    expect(await lab.refusal({})).toContain('Its disk "data" is marked preventDestroy');
    await lab.apply({ db: clone(lab, { disks: marked(false) }) });
    await lab.apply({});
  },

  async "a stale branch undoes no colleague's VM, disk or NIC"(lab) {
    const stale = { db: clone(lab, { nics: nics("lan") }) };
    await lab.apply(stale);
    const branch = branchOf(lab);
    await lab.apply({ db: clone(lab, { nics: nics("lan", "san"), disks: disks("data") }), web: clone(lab) });

    const { changes, plan } = await branch.apply(stale);
    expect(changes).toEqual([]);
    expect(plan.strays).toMatchObject([{ key: "web" }]);
    expect(
      plan.resources[0].slots.filter(({ status }) => status === "stray").map(({ name }) => name),
    ).toEqual(["data", "san"]);
    expect(await branch.refusal({})).toContain('would erase its disk "data"');
  },

  async "a lost lock stops everything until a takeover rebuilds it"(lab) {
    const stack = (...names) => ({ db: clone(lab, { disks: disks(...names) }) });
    await lab.apply(stack("a", "b"));
    await lab.apply(stack("b"));
    const lost = new Lab(lab.bed, memoryLock(), lab.clusterProps);
    expect(await lost.refusal(stack("b"))).toContain("--allow takeover");
    expect((await lost.apply(stack("b"), { allow: ["takeover"] })).changes).toEqual([]);

    const { owner } = lab.specOf({});
    const known = lab.lock
      .read(owner)
      .resources.get("db")
      .devices.filter(({ removed }) => !removed);
    expect(lost.lock.read(owner).resources.get("db").devices).toEqual(known);
  },

  async "a VM of the same name under another owner is refused, and never taken"(lab) {
    const stack = { db: clone(lab, { name: `${lab.specOf({}).owner}-shared` }) };
    await lab.apply(stack);
    const other = new Lab(lab.bed, memoryLock(), { ...lab.clusterProps, owner: "someone-else" });
    expect(await other.refusal(stack)).toMatch(/already exists, and belongs to .*adopt: true/);
  },

  async "a fleet is made at once with distinct ids, and one member can leave"(lab) {
    const stack = (omit) => (cluster) => new VmFleet(cluster, "web", { count: 5, omit, vm: clone(lab) });
    const { result } = await lab.apply(stack([]));
    expect(new Set(result.resources.map(({ id }) => id)).size).toBe(5);
    const { plan } = await lab.apply(stack([2]));
    expect(plan.resources.filter(({ action }) => action !== "none")).toMatchObject([
      { key: "web-2", action: "destroy" },
    ]);
  },

  async "a setting changes in place, and keeps its value when it is no longer stated"(lab) {
    const stack = (props) => ({ db: clone(lab, { power: "stopped", ...props }) });
    await lab.apply(stack({ cores: 1 }));
    const { id } = await lab.vm(stack({}), "db");
    expect((await lab.apply(stack({ cores: 2 }))).changes).toEqual([expect.stringMatching(/: 1 → 2$/)]);
    expect((await lab.apply(stack({}))).changes).toEqual([]);
    expect((await lab.changes(stack({ cores: 1 })))[0]).toMatch(/: 2 → 1$/);
    expect((await lab.vm(stack({}), "db")).id).toBe(id);
  },

  async "a missing template, storage or network is refused before any write"(lab) {
    const refusal = await lab.refusal({
      a: clone(lab, { template: "no-such-template" }),
      b: clone(lab, {
        disks: [{ name: "data", size: "1G", storage: "no-such-storage" }],
        nics: [{ name: "lan", network: "nosuchnet" }],
      }),
    });
    for (const name of ["no-such-template", "no-such-storage", "nosuchnet"])
      expect(refusal).toContain(`"${name}"`);
  },
};

import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { assignSlots } from "../../lib/slots/assign";
import { numberedBus } from "../../lib/slots/bus";

const SEED = { seed: 20261225, numRuns: 500 };
const bus = numberedBus("scsi", 8);
const disk = (name, claims = {}) => ({ kind: "disk", name, bus, ...claims });

function assign(requests, { taken = [], reserved = [], retired = [] } = {}) {
  const limits = {
    taken: new Map(taken.map((slot) => [slot, "a foreign disk"])),
    reserved: new Set(reserved),
    retired: new Set(retired),
  };
  const { slots, problems } = assignSlots(requests, limits);
  return { slots: Object.fromEntries([...slots].map(([{ name }, slot]) => [name, slot])), problems };
}

describe("the order of authority", () => {
  const claims = { pin: "scsi7", live: "scsi6", recorded: "scsi5", locked: "scsi4" };
  test.each([0, 1, 2, 3, 4])("without the first %i claims", (dropped) => {
    const { slots } = assign([disk("a", Object.fromEntries(Object.entries(claims).slice(dropped)))]);
    expect(slots.a).toBe(Object.values(claims)[dropped] ?? "scsi0");
  });

  test("a locked slot that is taken is reassigned, unless it is pinned or was read", () => {
    const limits = { taken: ["scsi1"] };
    expect(assign([disk("a", { locked: "scsi1" })], limits).slots).toEqual({ a: "scsi0" });
    expect(assign([disk("a", { pin: "scsi1" })], limits).problems).toMatchObject([{ code: "slot-conflict" }]);
    expect(assign([disk("a", { locked: "scsi1", read: "scsi1" })], limits).problems).toMatchObject([
      { code: "slot-conflict" },
    ]);
  });

  test("a slot that was read must be the one that the disk is in", () => {
    expect(assign([disk("a", { read: "scsi1", live: "scsi2" })]).problems).toMatchObject([
      { fix: 'Pin it with slot: "scsi2".' },
    ]);
  });

  test("a slot that a merge locked twice is settled by the live VM, or else by name", () => {
    const [a, b] = [disk("a", { locked: "scsi1" }), disk("b", { locked: "scsi1" })];
    expect(assign([a, { ...b, live: "scsi1" }]).slots).toEqual({ a: "scsi0", b: "scsi1" });
    expect(assign([a, b]).slots).toEqual({ a: "scsi1", b: "scsi0" });
    expect(assign([b, a]).slots).toEqual({ a: "scsi1", b: "scsi0" });
  });

  test("a pin does not push another disk out, and the error names both", () => {
    const { problems } = assign([disk("a", { live: "scsi1" }), disk("b", { pin: "scsi1" })]);
    expect(problems[0].summary).toBe('scsi1 is claimed by both disk "b" and disk "a".');
  });

  test("a disk that is already in a reserved slot stays there", () => {
    expect(assign([disk("a", { live: "scsi1" })], { reserved: ["scsi1"] }).slots).toEqual({ a: "scsi1" });
  });
});

describe("for any stack", () => {
  const slots = fc.subarray([...bus.slots]);
  const names = fc.shuffledSubarray("abcdefghij".split(""));

  test("no slot is given twice, none is someone else's, and only a full bus refuses", () => {
    fc.assert(
      fc.property(names, slots, slots, slots, (declared, taken, reserved, retired) => {
        const result = assign(
          declared.map((name) => disk(name)),
          { taken, reserved, retired },
        );
        const given = Object.values(result.slots);
        const room = bus.slots.filter((slot) => !taken.includes(slot) && !reserved.includes(slot));
        expect(new Set(given).size).toBe(Math.min(declared.length, room.length));
        expect(room).toEqual(expect.arrayContaining(given));
        expect(result.problems).toHaveLength(declared.length - given.length);
        const unretired = room.filter((slot) => !retired.includes(slot));
        expect(given.filter((slot) => retired.includes(slot))).toHaveLength(
          Math.max(0, given.length - unretired.length),
        );
      }),
      SEED,
    );
  });

  test("a name keeps its slot through any series of edits", () => {
    fc.assert(
      fc.property(
        fc.array(fc.shuffledSubarray("abcdefgh".split("")), { minLength: 2, maxLength: 12 }),
        (stacks) => {
          const locked = {};
          for (const declared of stacks) {
            const retired = Object.keys(locked)
              .filter((name) => !declared.includes(name))
              .map((name) => locked[name]);
            const result = assign(
              declared.map((name) => disk(name, { locked: locked[name] })),
              { retired },
            );
            expect(result.problems).toEqual([]);
            for (const name of declared)
              expect(result.slots[name]).toBe((locked[name] ??= result.slots[name]));
          }
        },
      ),
      SEED,
    );
  });
});

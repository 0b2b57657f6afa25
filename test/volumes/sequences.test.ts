import fc from "fast-check";
import { IsoImage, Vm } from "slotwise";
import { expect, test } from "vitest";
import { applyWithFault, FAULTS } from "../faults/inject";
import { localFile, ourFiles } from "../files/support";
import { stackOf, usersOf, volumeLab, volumesOf } from "./support";

const VMS = ["a", "b", "c"];

const turn = fc.record({
  /** For each Volume: its VM, no VM, or out of the stack. */
  places: fc.record({ x: fc.constantFrom(...VMS, "none", "out"), y: fc.constantFrom(...VMS, "none", "out") }),
  idle: fc.subarray(VMS),
  stopped: fc.subarray(VMS),
  grows: fc.boolean(),
  iso: fc.constantFrom("one", "two", undefined),
  prunes: fc.boolean(),
  fault: fc.option(fc.tuple(fc.constantFrom(...FAULTS), fc.nat(12))),
});

const sequences = fc.sample(fc.array(turn, { minLength: 4, maxLength: 6 }), {
  numRuns: 12,
  seed: 20_261_225,
});

test.each(sequences.map((turns, index) => [index, turns]))(
  "sequence %d keeps each Volume's data, and ends with no changes and others' things untouched",
  async (_, turns) => {
    const lab = await volumeLab();
    const { controls } = lab;
    controls.addVm("pve2", 500, { name: "stranger", scsi0: "ceph:vm-500-disk-0,size=1G" });
    const others = [controls.volumes(), controls.config(500)];
    const files = { one: localFile("t.iso", "one"), two: localFile("t.iso", "two") };
    const marks = new Map();
    let size = 1;
    for (const { places, idle, stopped, grows, iso, prunes, fault } of turns) {
      if (grows) size++;
      const declared = Object.keys(places).filter((key) => places[key] !== "out");
      const vms = VMS.filter((vm) => idle.includes(vm) || Object.values(places).includes(vm)).map((vm) => [
        vm,
        {
          has: declared.filter((key) => places[key] === vm),
          power: stopped.includes(vm) ? "stopped" : "running",
        },
      ]);
      const volumes = declared.map((key) => [key, { size: `${size}G`, storage: "ceph" }]);
      const stack = (pve) => {
        stackOf(Object.fromEntries(vms), Object.fromEntries(volumes))(pve);
        const cdroms = [{ name: "cd", iso: iso && new IsoImage(pve, "tools", { file: files[iso] }) }];
        new Vm(pve, "reader", { cdroms });
      };
      if (fault) await applyWithFault(lab, stack, {}, ...fault);
      await controls.waitForTasks();
      await lab.apply(stack);
      if (prunes) await lab.apply(stack, { mode: "prune" });
      if (prunes || !iso) expect(ourFiles(lab)).toHaveLength(iso ? 1 : 0);
      for (const [key, place] of Object.entries(places)) {
        if (prunes && place === "out") marks.delete(key);
        else if (place !== "out" && !marks.has(key)) marks.set(key, volumesOf(lab, key)[0].mark);
        expect(volumesOf(lab, key).map(({ mark }) => mark)).toEqual(marks.has(key) ? [marks.get(key)] : []);
        if (marks.has(key)) expect(usersOf(lab, key)).toEqual(VMS.includes(place) ? [place] : []);
      }
    }
    await lab.apply({}, { mode: "destroy" });
    expect([controls.volumes(), controls.config(500)]).toEqual(others);
  },
);

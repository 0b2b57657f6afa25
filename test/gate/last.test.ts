import { describe } from "vitest";
import { COPY, erase, finishing, KEPT, REPLACED, rules, swapping, UNMADE, YES } from "./ask";
import { attached, BOOT, DATA, LOGS, spare } from "./build";

// In a plan, the steps before the erasing see to all this. So only the answer just before the call is no.
const NO = ["not-back-up"];
const STOPPED = { vm: { running: false } };
const ANSWERED = { record: { replaced: { ...REPLACED, answered: true } } };

describe("an old boot disk stays until the new one", () => {
  rules([
    ["is attached", finishing({ disks: [attached(LOGS)] }), YES, NO],
    ["is finished", finishing({ entries: [LOGS, UNMADE] }), YES, NO],
    ["is in the record", finishing({ entries: [LOGS] }), YES, NO],
  ]);
});

describe("where the guest did not answer before", () => {
  rules([
    ["it must be running", finishing(STOPPED), YES, NO],
    ["unless it is to be stopped", finishing({ ...STOPPED, spec: { power: "stopped" } }), YES],
    ["or its power is not ours to manage", finishing({ ...STOPPED, spec: { power: "unmanaged" } }), YES],
    ["or it has left the stack", finishing({ ...STOPPED, intent: { spec: undefined } }), YES],
  ]);
});

describe("an old boot disk that was kept", () => {
  const kept = { ...REPLACED, answered: true, kept: true };
  const other = { volume: "vol-other", kept: true };
  rules([
    ["goes whatever the guest does", finishing({ ...STOPPED, record: { replaced: kept } }), YES],
    [
      "also beside another",
      finishing({ ...STOPPED, record: { replaced: kept, replacedEarlier: [{ volume: "vol-other" }] } }),
      YES,
    ],
    [
      "but only with a new one in place",
      finishing({ disks: [attached(LOGS)], record: { replaced: kept } }),
      YES,
      NO,
    ],
    ["hurries no other", finishing({ ...STOPPED, record: { replacedEarlier: [other] } }), YES, NO],
    [
      "and holds up no other",
      finishing({ record: { replacedEarlier: [{ ...other, answered: true }] } }),
      YES,
    ],
    [
      "is not erased by the swap, so that needs no leave to erase it",
      swapping({ reviewed: [COPY], record: { replaced: kept } }),
      YES,
    ],
  ]);
});

describe("where the guest answered before", () => {
  const allowing = (...allow) => ({ ...ANSWERED, intent: { allow } });
  const unmanaged = { ...ANSWERED, spec: { power: "unmanaged" } };
  rules([
    ["running is not enough", finishing(ANSWERED), YES, NO],
    ["answering is", finishing({ ...ANSWERED, guestAnswers: true }), YES],
    ["it must answer whoever manages its power", finishing(unmanaged), YES, NO],
    ["and still be running", finishing({ ...unmanaged, ...STOPPED, guestAnswers: true }), YES, NO],
    [
      "it must answer after it has left the stack",
      finishing({ ...ANSWERED, intent: { spec: undefined } }),
      YES,
      NO,
    ],
    [
      "an answer before an earlier rebuild counts too",
      finishing({ record: { replacedEarlier: [{ volume: "vol-other", answered: true }] } }),
      YES,
      NO,
    ],
    [
      "one that is to be stopped need not",
      finishing({ ...ANSWERED, ...STOPPED, spec: { power: "stopped" } }),
      YES,
    ],
    ["--allow no-answer lifts that", finishing(allowing("no-answer")), YES],
    ["but not the need to run", finishing({ ...allowing("no-answer"), ...STOPPED }), YES, NO],
    ["--allow data-loss lifts nothing", finishing(allowing("data-loss")), YES, NO],
    [
      "a kept disk, which nothing replaces, does not wait",
      finishing({
        ...ANSWERED,
        steps: [erase("data", "vol-data")],
        entries: [LOGS, BOOT, KEPT],
        spares: [spare(DATA)],
      }),
      YES,
    ],
  ]);
});

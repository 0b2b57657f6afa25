import { readdirSync, readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { hasShared, sharedPath, skipWithoutShared } from "../support/shared";
import { replay } from "./support/replay";

/** The recordings that do not replay whole. */
const NOT_REPLAYED: string[] = [];

const RECORDINGS = "proxmox/recordings";

const names = hasShared(RECORDINGS)
  ? readdirSync(sharedPath(RECORDINGS)).filter((name) => name.endsWith(".json"))
  : [];

describe("recordings of the real Proxmox VE API", () => {
  it("are all there", (context) => {
    skipWithoutShared(context, RECORDINGS);
    expect(names.length).toBeGreaterThanOrEqual(71);
  });

  it.each(names.filter((name) => !NOT_REPLAYED.includes(name)))("%s replays whole", async (name) => {
    const recording = JSON.parse(readFileSync(sharedPath(`${RECORDINGS}/${name}`), "utf8"));
    const { simulated, recorded } = await replay(recording);
    expect(simulated).toEqual(recorded);
  });
});

import { readdirSync, readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { replay } from "./support/replay";
import { hasShared, sharedPath } from "./support/shared";

/** The recordings that do not replay whole. */
const NOT_REPLAYED: string[] = [];

const names = hasShared ? readdirSync(sharedPath("recordings")).filter((name) => name.endsWith(".json")) : [];

describe.skipIf(!hasShared)("recordings of the real Proxmox VE API", () => {
  it("are all there", () => {
    expect(names.length).toBeGreaterThanOrEqual(71);
  });

  it.each(names.filter((name) => !NOT_REPLAYED.includes(name)))("%s replays whole", async (name) => {
    const recording = JSON.parse(readFileSync(sharedPath(`recordings/${name}`), "utf8"));
    const { simulated, recorded } = await replay(recording);
    expect(simulated).toEqual(recorded);
  });
});

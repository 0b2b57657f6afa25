import { readdirSync, readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { hasShared, sharedPath, skipWithoutShared } from "../support/shared";
import { replay } from "./support/replay";

describe.each([
  ["proxmox/recordings", 71],
  ["proxmox/recordings-cluster", 20],
  ["proxmox/recordings-kinds", 41],
])("the real Proxmox VE API in %s", (folder, atLeast) => {
  const names = hasShared(folder)
    ? readdirSync(sharedPath(folder)).filter((name) => name.endsWith(".json"))
    : [];

  it("is all there", (context) => {
    skipWithoutShared(context, folder);
    expect(names.length).toBeGreaterThanOrEqual(atLeast);
  });

  it.for(names)("%s replays whole", async (name, context) => {
    context.skip(name.startsWith("sdn-"), "SDN's own API is not simulated");
    const recording = JSON.parse(readFileSync(sharedPath(`${folder}/${name}`), "utf8"));
    const { simulated, recorded } = await replay(recording);
    expect(simulated).toEqual(recorded);
  });
});

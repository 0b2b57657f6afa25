import { describe, expect, test } from "vitest";
import { apiSchemaAvailable } from "../support/api-schema";
import { simulatorLab, startSimulatorBed } from "../support/proxmox-bed";
import { neutralScenarios } from "./neutral";
import { proxmoxScenarios } from "./proxmox";

describe.each([9, 8] as const)("on a simulated Proxmox VE %i", (version) => {
  for (const [name, scenario] of Object.entries({ ...neutralScenarios, ...proxmoxScenarios })) {
    test(name, async () => scenario(await simulatorLab({ version })));
  }
});

test.skipIf(!apiSchemaAvailable)("the bed holds every request against Proxmox's API schema", async () => {
  const bed = await startSimulatorBed();
  await expect(bed.edit("9000", { nonsense: 1 })).rejects.toThrow("nonsense");
  await expect(bed.close()).rejects.toThrow("to deeply equal []");
});

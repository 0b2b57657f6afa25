import { describe, expect, test } from "vitest";
import { API_SCHEMA } from "../support/api-schema";
import { simulatorLab, startSimulatorBed } from "../support/proxmox-bed";
import { skipWithoutShared } from "../support/shared";
import { neutralScenarios } from "./neutral";
import { proxmoxScenarios } from "./proxmox";

describe.each([9, 8] as const)("on a simulated Proxmox VE %i", (version) => {
  for (const [name, scenario] of Object.entries({ ...neutralScenarios, ...proxmoxScenarios })) {
    test(name, async () => scenario(await simulatorLab({ version })));
  }
});

test("every request to a simulator bed, in any test, is held against Proxmox's API schema", async (context) => {
  skipWithoutShared(context, API_SCHEMA);
  const bed = await startSimulatorBed();
  await expect(bed.edit("9000", { nonsense: 1 })).rejects.toThrow("nonsense");
  await expect(bed.close()).rejects.toThrow("to deeply equal []");
});

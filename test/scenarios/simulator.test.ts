import { describe, test } from "vitest";
import { apiSchemaAvailable } from "../support/api-schema";
import { simulatorLab } from "../support/proxmox-bed";
import { neutralScenarios } from "./neutral";
import { proxmoxScenarios } from "./proxmox";

describe.each([9, 8] as const)("on a simulated Proxmox VE %i", (version) => {
  for (const [name, scenario] of Object.entries({ ...neutralScenarios, ...proxmoxScenarios })) {
    test(name, async () => scenario(await simulatorLab({ version })));
  }
});

if (!apiSchemaAvailable) test.todo("the driver's requests are checked against Proxmox's API schema");

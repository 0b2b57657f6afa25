import { test } from "vitest";
import { neutralScenarios } from "../scenarios/neutral";
import { startLab } from "./support/lab";

for (const [name, scenario] of Object.entries(neutralScenarios)) {
  test(name, async () => scenario((await startLab()).lab));
}

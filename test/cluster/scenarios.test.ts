import { describe, test } from "vitest";
import { neutralScenarios } from "../scenarios/neutral";
import { proxmoxScenarios } from "../scenarios/proxmox";
import { Lab } from "../support/lab";
import { proxmoxBed, simulatorBed } from "../support/proxmox-bed";
import { STORAGES } from "./support";

describe.each(Object.entries(STORAGES))("on %s storage", (_kind, storage) => {
  for (const [name, scenario] of Object.entries({ ...neutralScenarios, ...proxmoxScenarios })) {
    test(name, async () => {
      const bed = await simulatorBed();
      bed.controls.setStorage("it", storage);
      const onIt = proxmoxBed({ ...bed, storages: ["it", "ceph"] });
      await scenario(new Lab(onIt)).finally(() => onIt.api.close());
    });
  }
});

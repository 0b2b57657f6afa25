import { expect, test } from "vitest";
import { outlasts } from "../../lib/cli/bridge/values";

const ATTRIBUTES = {
  vmid: { field: "vmid" },
  name: { field: "name" },
  node: { field: "node" },
  path: { field: "devicePath", disk: "boot" },
  mac: { field: "mac", nic: "lan" },
  address: { field: "address", nic: "lan" },
};

test.each([
  [{ type: "create" }, Object.keys(ATTRIBUTES)],
  [{ type: "set", key: "memory" }, []],
  [{ type: "set", key: "name" }, ["name"]],
  [{ type: "migrate" }, ["node"]],
  [{ type: "start" }, ["address"]],
  [{ type: "grow-disk", name: "boot", slot: "scsi0" }, []],
  [{ type: "add-disk", name: "boot", slot: "scsi0" }, ["path"]],
  [{ type: "add-device", name: "san", slot: "net1" }, []],
  [{ type: "update-device", name: "lan", slot: "net0" }, ["mac", "address"]],
])("%j leaves these unknown until the apply: %j", (step, expected) => {
  const unknown = Object.entries(ATTRIBUTES).filter(
    ([, attribute]) => !outlasts(attribute, { steps: [step] }),
  );
  expect(unknown.map(([name]) => name)).toEqual(expected);
});

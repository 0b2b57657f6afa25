import { resource } from "@cdktf/provider-null";
import { TerraformHclModule, TerraformOutput, TerraformStack, TerraformVariable } from "cdktf";
import { Vm } from "slotwise";
import { expect, test } from "vitest";
import { collect } from "../../constructs/collect";
import { lab, messagesOf } from "./support";

test("the direct route warns of what only Terraform applies", () => {
  const { app, stack, pve } = lab();
  const vm = new Vm(pve, "db", {});
  new TerraformVariable(stack, "unused", {});
  new TerraformOutput(stack, "name", { value: vm.name });
  expect(messagesOf(app)).toEqual([]);

  new resource.Resource(vm, "dns");
  new TerraformHclModule(stack, "talos", { source: "example/talos/proxmox" });
  const other = new TerraformStack(app, "other");
  for (const id of ["a", "b", "c"]) new resource.Resource(other, id);
  expect(collect(app).diagnostics).toMatchObject([
    {
      severity: "warning",
      summary: expect.stringContaining("lab/pve/db/dns, lab/talos, other/a and 2 more"),
      fix: expect.stringContaining("Only `cdktf deploy`"),
    },
  ]);
});

import { beforeEach, describe, expect, it } from "vitest";
import { API_SCHEMA, checkRequest } from "../../support/api-schema";
import { skipWithoutShared } from "../../support/shared";

const update = (params) => checkRequest({ method: "PUT", path: "/nodes/pve1/qemu/100/config", params });

describe("checkRequest", () => {
  beforeEach((context) => skipWithoutShared(context, API_SCHEMA));

  it("passes a valid request", () => {
    const params = {
      scsi30: "local-lvm:10,ssd=1,wwn=0x5000000000000001",
      net0: "virtio=BC:24:11:00:00:01,bridge=vmbr0,tag=20",
      ipconfig0: "ip=dhcp",
      startup: "2,up=30",
      onboot: false,
      name: undefined,
    };
    expect(update(params)).toEqual([]);
  });

  it.each([
    [{ colour: "red" }, "colour is unknown"],
    [{ scsi31: "local:1" }, "scsi31 is unknown"],
    [{ onboot: "true" }, "onboot is no boolean"],
    [{ cores: 0 }, "cores is below 1"],
    [{ bios: "uefi" }, "bios is not one of"],
    [{ virtio0: "local:1,ssd=1" }, "virtio0 option ssd is unknown"],
    [{ scsi0: "local:1,wwn=5" }, "scsi0 option wwn does not match"],
    [{ scsi0: "local:1,ssd=1,ssd=0" }, "scsi0 has ssd twice"],
    [{ net0: "bridge=vmbr0" }, "net0 option model is missing"],
    [{ ipconfig0: "ipv4=dhcp" }, "ipconfig0 option ipv4 is unknown"],
  ])("finds the fault in %j", (params, problem) => {
    expect(update(params)).toEqual([expect.stringContaining(problem)]);
  });

  it("finds a wrong route and a missing parameter", () => {
    const path = "/nodes/pve1/qemu/100/resize";
    expect(checkRequest({ method: "POST", path })).toEqual([`POST ${path}: no such route`]);
    expect(checkRequest({ method: "PUT", path, params: { disk: "scsi0" } })).toEqual([
      `PUT ${path}: size is missing`,
    ]);
  });
});

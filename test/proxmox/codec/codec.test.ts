import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { decodeDevice, encodeDisk, encodeNic } from "../../../lib/proxmox/vm/codec/devices";
import {
  markOf,
  parseNotes,
  printNotes,
  replaceMarked,
  splitMarked,
  storedForm,
} from "../../../lib/proxmox/codec/notes";
import {
  isPropertyValue,
  parseProperties,
  printProperties,
} from "../../../lib/proxmox/codec/property-string";
import { flattenSetting, joinSetting } from "../../../lib/proxmox/vm/codec/settings";
import { decodeVm } from "../../../lib/proxmox/vm/codec/vm";
import { ownerOf } from "../../../lib/proxmox/codec/volume";

const SEED = { seed: 20261225, numRuns: 1000 };
const hostile = fc
  .array(
    fc.oneof(
      fc.constantFrom(
        ",",
        "=",
        ";",
        "\n",
        "\r\n",
        "-->",
        "<!-- slotwise ",
        '"',
        "'",
        "%",
        " ",
        "\\",
        "\u2028",
      ),
      fc.string({ unit: "grapheme", maxLength: 4 }),
    ),
    { maxLength: 8 },
  )
  .map((parts) => parts.join(""));

describe("property strings", () => {
  test("any value comes back as it was, or is refused: none can add an option", () => {
    fc.assert(
      fc.property(
        fc.dictionary(fc.constantFrom("file", "serial", "x-vga", "mbps_rd"), hostile, {
          noNullPrototype: true,
        }),
        (properties) => {
          if (Object.values(properties).every(isPropertyValue))
            expect(parseProperties(printProperties(properties, "file"), "file")).toEqual(properties);
          else expect(() => printProperties(properties, "file")).toThrow("cannot be written to Proxmox");
        },
      ),
      SEED,
    );
  });

  test.each([
    ["cpu", "cputype=host,flags=+pcid;-aes", "host,flags=+pcid;-aes"],
    ["memory", "current=1536", "1536"],
    ["balloon", "0", "0"],
    ["agent", "enabled=1,type=virtio", "1,type=virtio"],
    ["startup", "3,up=10", "order=3,up=10"],
    ["tags", "b, A c", "b;A;c"],
    ["args", "-cpu host,kvm=off", "-cpu host,kvm=off"],
    ["sshkeys", "ssh-ed25519%20AAAA%2B%20%C3%BC%0A%0A", "ssh-ed25519%20AAAA%2B%20%C3%BC"],
  ])("%s: %s is written back as %s", (key, text, expected) => {
    expect(joinSetting(key, Object.fromEntries(flattenSetting(key, text)))).toBe(expected);
  });

  test("a NIC keeps its MAC and options, and its addresses go to ipconfig", () => {
    const config = {
      net3: "model=e1000,macaddr=bc:24:11:00:00:01,bridge=vmbr0,trunks=1;2",
      ipconfig3: "ip=dhcp",
    };
    expect(encodeNic(decodeDevice("net3", config, "100").options)).toEqual({
      net: "e1000=BC:24:11:00:00:01,bridge=vmbr0,trunks=1;2",
      ipconfig: "ip=dhcp",
    });
  });

  test("options held in a record cannot choose another volume", () => {
    const held = {
      file: "local:vm-101-disk-0",
      volume: "local:vm-101-disk-0",
      "import-from": "x:y",
      cache: "none",
    };
    expect(encodeDisk("scsi1", "local:vm-100-disk-1", held)).toBe("local:vm-100-disk-1,cache=none");
  });
});

test.each([
  ["local-lvm:vm-100-disk-0", "100"],
  ["local:100/any-name.raw", "100"],
  ["local:101/vm-100-disk-0.raw", "101"],
  ["local:9000/base-9000-disk-0.qcow2/100/vm-100-disk-0.qcow2", "100"],
  ["ceph:base-9000-disk-0/vm-100-disk-0", "100"],
  ["local-lvm:vm-9999-pvc-vm-100-", "9999"],
  ["local:iso/vm-100-disk-0.iso", undefined],
  ["/dev/disk/by-id/usb-0:vm-100-0", undefined],
])("%s belongs to %s", (volume, owner) => {
  expect(ownerOf(volume)).toBe(owner);
});

describe("the description", () => {
  const recordWith = (key, id = "100") => ({
    project: "p",
    owner: "o",
    key,
    id,
    disks: [],
    devices: [],
    inherited: [],
    managed: [],
    marks: {},
  });

  test("no text in the record or beside it forges another record, or is changed", () => {
    fc.assert(
      fc.property(hostile, hostile, (key, text) => {
        const forged = `${text}\n${printNotes(recordWith("forged"), "")}`;
        const notes = parseNotes(printNotes(recordWith(`k${key}`), forged), "100");
        expect([notes.record?.key, notes.text]).toEqual([`k${key}`, forged]);
      }),
      SEED,
    );
  });

  test("the record is found below other notes, and beside another VM's", () => {
    const description = `Hello\r\n${printNotes(recordWith("other", "101"), "")}\r\n${printNotes(recordWith("db"), "Bye")}`;
    expect(parseNotes(description, "100").record.key).toBe("db");
  });

  test("a comment that only mentions slotwise is no record", () => {
    expect(parseNotes("<!-- slotwise was here -->", "100")).toEqual({ text: "<!-- slotwise was here -->" });
  });

  test("our text is replaced, and that of others is kept", () => {
    const text = hostile.map(storedForm).filter(Boolean);
    fc.assert(
      fc.property(text, text, (first, second) => {
        const notes = replaceMarked(replaceMarked("§ theirs", undefined, first), markOf(first), second);
        expect(splitMarked(notes, markOf(second))).toEqual({ marked: second, rest: "§ theirs" });
      }),
      SEED,
    );
  });
});

describe("a VM's pending rows", () => {
  const decode = (...rows) =>
    decodeVm(rows, { id: "100", node: "pve1", running: true, owner: "o", membership: {} });

  test("numbers read the same as strings", () => {
    expect(decode({ key: "memory", value: 2048 }, { key: "cores", value: "2" }).settings).toEqual({
      memory: "2G",
      cores: "2",
    });
  });

  test("a disk whose unplug failed still holds its slot, and a forced removal is known to erase", () => {
    const vm = decode({ key: "scsi1", value: "local:vm-100-disk-1,size=1G", delete: 2 });
    expect(vm).toMatchObject({
      disks: [{ slot: "scsi1", staged: "remove" }],
      staged: [{ key: "scsi1", erases: true }],
    });
  });

  test("a zero whose deletion is staged is gone", () => {
    expect(decode({ key: "balloon", value: 0, delete: 1 })).toMatchObject({
      settings: {},
      staged: [{ key: "balloon", before: "0" }],
    });
  });

  test("one volume in two slots is damage", () => {
    const vm = decode(
      { key: "scsi0", value: "a:vm-100-disk-0" },
      { key: "scsi2", value: "a:vm-100-disk-0,backup=0" },
    );
    expect(vm.damage.summary).toContain("attached at scsi0, scsi2");
  });
});

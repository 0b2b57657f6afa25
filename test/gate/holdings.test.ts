import { expect, test } from "vitest";
import { holdingsOf } from "../../lib/kinds/guest/holdings";
import { matchRecord } from "../../lib/kinds/guest/match";
import { attached, BOOT, DATA, entry, GiB, LOGS, record, spare, vm } from "./build";

test("a VM holds those of its own volumes that its record accounts for", () => {
  const [extra, old, older, efi, shared, theirs] = ["extra", "old", "older", "efi", "shared", "theirs"].map(
    (name, index) => entry(name, `sata${index}`),
  );
  const recorded = record({
    disks: [BOOT, DATA, LOGS, shared],
    inherited: [extra, { slot: "net0" }],
    replaced: old,
    replacedEarlier: [older],
  });
  const live = vm({
    disks: [
      attached(BOOT, { storage: "ceph" }),
      ...[extra, old, theirs].map((each) => attached(each)),
      attached(shared, { owned: false }),
    ],
    devices: [{ kind: "nic", slot: "net0" }],
    spareVolumes: [spare(DATA), spare(older)],
    systemVolumes: [spare(efi)],
  });

  const holdings = holdingsOf(live, matchRecord(recorded, live));
  expect(holdings.map(({ volume, label }) => [volume, label])).toEqual([
    ["vol-boot", "boot"],
    ["vol-data", "data (kept)"],
    ["vol-extra", "sata0 (inherited)"],
    ["vol-old", "old boot disk"],
    ["vol-older", "old boot disk"],
    ["vol-efi", "firmware or TPM state"],
  ]);
  expect(holdings[0]).toMatchObject({ storage: "ceph", sizeBytes: 10 * GiB, owned: true });
});

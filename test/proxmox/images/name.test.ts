import { expect, it } from "vitest";
import { findImage, imageFilename, imageFingerprint } from "../../../lib/proxmox/images/name";
import { image } from "./samples";

const sha256 = "0123456789ab".padEnd(64, "f");

it("knows an image by its checksum, else by its source", () => {
  expect(imageFingerprint(image({ url: "https://example.com/a.img", sha256 }))).toBe("0123456789ab");
  const [plain, other] = ["example.com/a", "example.com/b"].map((url) =>
    imageFingerprint(image({ url: `https://${url}` })),
  );

  expect(other).not.toBe(plain);
  expect(imageFingerprint(image({ file: "/one/a.img" }))).toBe(
    imageFingerprint(image({ file: "C:\\two\\a.img" })),
  );
});

it.each([
  ["https://example.com/noble-server.img?token=x", "slotwise-noble-server-0123456789ab.qcow2"],
  ["https://example.com/a,b=c ü.raw.xz", "slotwise-a-b-c-0123456789ab.qcow2"],
  ["https://example.com", "slotwise-0123456789ab.qcow2"],
])("names %s safely, and finds it again", (url, filename) => {
  const spec = image({ url, sha256 });
  expect(imageFilename(spec, "qcow2")).toBe(filename);
  const others = ["local:import/mine-0123456789ab.qcow2", "local:import/slotwise-a-aaaaaaaaaaaa.raw"];
  expect(findImage(spec, others)).toBeUndefined();
  expect(findImage(spec, [...others, `local:import/${filename}`])).toBe(`local:import/${filename}`);
});

it("does not vouch for a local file without a checksum", () => {
  const spec = image({ file: "a.img" });
  expect(findImage(spec, [`local:import/${imageFilename(spec, "raw")}`])).toBeUndefined();
});

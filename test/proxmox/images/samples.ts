import { createHash } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { onTestFinished } from "vitest";
import { MiB } from "../../../lib/spec/size";

export const RAW = Buffer.concat([Buffer.from("BOOT"), Buffer.alloc(MiB - 8), Buffer.from("TAIL")]);

/** A qcow2 header for a disk of 200M. */
export const QCOW2 = Buffer.alloc(4096);
QCOW2.write("QFI\xFB\0\0\0\x03", "latin1");
QCOW2.writeBigUInt64BE(BigInt(200 * MiB), 24);

const decode = (base64) => Buffer.from(base64, "base64");

/** RAW, packed. */
export const PACKED = {
  gz: gzipSync(RAW),
  bz2: decode("QlpoOTFBWSZTWYA3mmgAICNGAMQAMCSEAAAIIAAxBkxAVKjD0mBAGfkSAT68txlCAPC7kinChIQBvNNA"),
  xz: decode(
    "/Td6WFoAAATm1rRGAgAhARYAAAB0L+Wj7///AOJdACET7KgA38eAHUgCYkS2X+rni0rNseD7Q4HdqZ06KrmWAbY6frZZcC9/ZeNX0/ZJVrDbsaL9FpAApuKSDwy/mgpTvPVO89gBeXwzYJ+cZYxD8dB0P779L/kEZDw+rSbAQACPtRlaVTnhvaI+VmV+SPTQdFaDnARuzL3Z6Iqtly3/LuuaHbrOsScYXFmG6WZSWL7pdqxZ5OVbBQj5x9qt/PtSK3TNHlsgQvndUz34KWQJO4DLKmzftTvwxL0uX6oPPktmQpATDv8Qk/hxeFn4C83/lShGD6n8e+M/wfuvAf4yVQAAAAB7beI9NEXoHQAB/gGAgEAAume4LbHEZ/sCAAAAAARZWg==",
  ),
  zst: decode("KLUv/QRYbAAAKEJPT1QAAQD4/znQAgIAEAACABAAAgAQAAIAEAACABAAAgAQAG0AACgAVEFJTAEA+P85EAKEYggb"),
};

/** RAW, from `zstd --long=27`. */
export const LONG_WINDOW_ZST = decode(
  "KLUv/QSIfAAAKEJPT1QAAgDl/zdzkAAtAgAQAAIAEAACABAAAgAQAAIAEAACABAAZQAAIFRBSUwBAPn/l08ghGIIGw==",
);

export const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

export const image = (source) => ({ key: "os", path: "lab/pve/os", ...source });

export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), "slotwise-images-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** RAW, from `xz --check`. PACKED.xz has a CRC64. */
export const XZ_BY_CHECK = {
  crc32: decode(
    "/Td6WFoAAAFpIt42AgAhAQwAAACPmEGc7///AOJdACETxh81pqRITyEH3yFsj3STConveJUlfBtScS76KZwTvKnBQRqsqgXDZFOU1KyU3hWl8+GdYjFnrUja1B1pWhSKgJ36vYgvoy4KYss6E+LksHUWvDL4kzVurQxB4FgrxV5Roue71Xjl9AF93J3ABphNmP3Yr9WQD8QlU/j1kTYxBaWw7m/BcE1HDNGREaqtYB26zrEnGFxZhulmUli+6XasWeTlWwUI+cfarfz7Uit0zR5bIEL53VM9+ClkCTuAyyps37U78MS9Ll+qDz5LZkKQEw7/EJP4cW0oAV+pyvFQ/RUAAAAstJr5AAH6AYCAQACsJSm2PjANiwIAAAAAAVla",
  ),
  sha256: decode(
    "/Td6WFoAAArh+wyhAgAhAQwAAACPmEGc7///AOJdACETxh81pqRITyEH3yFsj3STConveJUlfBtScS76KZwTvKnBQRqsqgXDZFOU1KyU3hWl8+GdYjFnrUja1B1pWhSKgJ36vYgvoy4KYss6E+LksHUWvDL4kzVurQxB4FgrxV5Roue71Xjl9AF93J3ABphNmP3Yr9WQD8QlU/j1kTYxBaWw7m/BcE1HDNGREaqtYB26zrEnGFxZhulmUli+6XasWeTlWwUI+cfarfz7Uit0zR5bIEL53VM9+ClkCTuAyyps37U78MS9Ll+qDz5LZkKQEw7/EJP4cW0oAV+pyvFQ/RUAAADECnN73iqj+HSG28zgE4TCpyeKZqVfTwLvwjIRBKQ2hAABlgKAgEAAXZC/jrbp3xwCAAAAAApZWg==",
  ),
};

/** The numbers from 0 to 36 over and over, in several blocks of `bzip2 -1`. */
export const BLOCKS_BZ2 = decode(
  "QlpoMTFBWSZTWf0I9gkASXgYAEAAf+BAAhwAAIBppoIBppoIBppoE1VPKph+qT4hD1sEP0EPIIeoIe4If0EPkEPsEPkEOgh+gh8gh0EOghkEOgh0EOgh0EOgh0EOgh7gh0EOgh0ENghyEOQhyEMghkEMgh0EOgh0EP0EPsEPsEPsEMghsENghsEMokitghsEMghsEPKJIrzYIbBDEIaiENghsENQhsENghsENQhsEPEIbBDYIbBDIIZBDIIZBDIIZQQyCGQQ/zFBWSZTWWKT1PAAlN6YAEAAf+BAAhwAAIBppoIBppoIBppoE1VT8qjafqjyCGQQ+wQ9QQ/oIf8EPcEPIIfIIeQQ6CH2CHkEOgh0EMgh0EOgh0EOgh0EOgh0EPcEOghyEOQhqEM5CHQQ6CGQQyCGQQ6CHQQ6CH2CHQQ6CHyCGQQ2CGwQ1CGUSRWwQ2CGQQ1CHqiSK2CGwQ1CGohDYIbBDYIbBDYIbBDYIbBD1BDYIbBDYIZBDIIZBDIIZBDKCGQQyCH4xQVkmU1mERzBOAI8SmABAAH/gQAIcAACAaaaCAaaaCAaaaBNVU/Kk2n6pPIIZBD9BD1BD3BD+gh8gh5BD7BDyCHQQ/QQ8gh0EOghkEOgh0EOgh0EOghyEOQh8ghyEN5CHQQ9wQ6CHQQ6CGQQyCGQQ6CHkEOgh+gh9gh9gh9QhkENghsENghlEkVsENghkENgh6kkitghsENghoQhsENghsENghsENghsENgh6ghsENghsEMghkEMghkEMQhlBDIIYhD/MUFZJlNZuAfOWgAkThgAQAB/4EAB3AACAaaaCAaaaCAaaaApVPKobeqT4iGIh9hDyEPyEP2EP6EPkIewh8hDoQ+wh8RDoQ6EMhDoQ6EOhDoQ6EOhDqIfyIciHIhyIaiHIhyIciGIhiIYiHIhyIdCH1EPYQ9hD1EMhDUQ2ENRDEkk2ENhDEQ1EPCkk2ENhDUQ0IhsIbCGohqIbCGwhqIaiHiIbCGwhqIZCGQhiIZCHmIh4hDIQxEP8XckU4UJDSgU1JA=",
);

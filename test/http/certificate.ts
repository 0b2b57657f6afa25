import { generateKeyPairSync, sign, X509Certificate } from "node:crypto";

/* Node can read certificates but not make them, and the main suite must not need openssl. */

function der(tag, ...parts) {
  const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
  const { length } = body;
  const size = length < 128 ? [length] : length < 256 ? [0x81, length] : [0x82, length >> 8, length & 255];
  return Buffer.concat([Buffer.of(tag, ...size), body]);
}

const sequence = (...parts) => der(0x30, ...parts);
const oid = (hex) => der(0x06, Buffer.from(hex, "hex"));

/** A fresh self-signed certificate for one IPv4 address. */
export function selfSigned(address = "127.0.0.1") {
  const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "prime256v1" });
  const ecdsaWithSha256 = sequence(oid("2a8648ce3d040302"));
  const name = sequence(der(0x31, sequence(oid("550403"), der(0x0c, "test"))));
  const altName = sequence(oid("551d11"), der(0x04, sequence(der(0x87, address.split(".").map(Number)))));
  const unsigned = sequence(
    der(0xa0, der(0x02, [2])),
    der(0x02, [1]),
    ecdsaWithSha256,
    name,
    sequence(der(0x17, "200101000000Z"), der(0x18, "99991231235959Z")),
    name,
    publicKey.export({ type: "spki", format: "der" }),
    der(0xa3, sequence(altName)),
  );
  const signature = der(0x03, [0], sign("sha256", unsigned, privateKey));
  const certificate = new X509Certificate(sequence(unsigned, ecdsaWithSha256, signature));
  return {
    key: String(privateKey.export({ type: "pkcs8", format: "pem" })),
    cert: certificate.toString(),
    fingerprint: certificate.fingerprint256,
  };
}

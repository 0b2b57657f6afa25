import { generateKeyPairSync, randomBytes, sign, X509Certificate } from "node:crypto";

export interface Certificate {
  readonly pem: string;
  /** SHA-256, in upper-case pairs with colons, as Proxmox shows it. */
  readonly fingerprint: string;
  readonly key: string;
}

// Node can sign but cannot issue a certificate, and the libraries that can are larger than the simulator.
// This is the little DER that one needs.
const TAG = {
  boolean: 0x01,
  integer: 0x02,
  bits: 0x03,
  octets: 0x04,
  oid: 0x06,
  utf8: 0x0c,
  time: 0x17,
  sequence: 0x30,
  set: 0x31,
  dnsName: 0x82,
  ipAddress: 0x87,
  version: 0xa0,
  extensions: 0xa3,
};
const OID = {
  commonName: "550403",
  subjectAltName: "551d11",
  basicConstraints: "551d13",
  ecdsaWithSha256: "2a8648ce3d040302",
};

const DAY_MS = 24 * 60 * 60 * 1000;
const X509_V3 = 2;

function lengthBytes(length: number): number[] {
  if (length < 0x80) return [length];
  return length < 0x100 ? [0x81, length] : [0x82, length >> 8, length & 0xff];
}

function der(tag: number, ...parts: Buffer[]): Buffer {
  const body = Buffer.concat(parts);
  return Buffer.concat([Buffer.of(tag, ...lengthBytes(body.length)), body]);
}

const sequence = (...parts: Buffer[]): Buffer => der(TAG.sequence, ...parts);
const oid = (hex: string): Buffer => der(TAG.oid, Buffer.from(hex, "hex"));
const extension = (id: string, ...parts: Buffer[]): Buffer =>
  sequence(oid(id), der(TAG.octets, sequence(...parts)));

function daysFromNow(days: number): Buffer {
  const digits = new Date(Date.now() + days * DAY_MS).toISOString().replace(/\D/g, "");
  return der(TAG.time, Buffer.from(`${digits.slice(2, 14)}Z`));
}

/** A self-signed certificate for `localhost` and 127.0.0.1, which can be trusted as its own authority. */
export function createCertificate(): Certificate {
  const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const algorithm = sequence(oid(OID.ecdsaWithSha256));
  const name = sequence(
    der(TAG.set, sequence(oid(OID.commonName), der(TAG.utf8, Buffer.from("slotwise simulator")))),
  );
  const extensions = sequence(
    extension(OID.basicConstraints, der(TAG.boolean, Buffer.of(0xff))),
    extension(
      OID.subjectAltName,
      der(TAG.dnsName, Buffer.from("localhost")),
      der(TAG.ipAddress, Buffer.of(127, 0, 0, 1)),
    ),
  );
  const unsigned = sequence(
    der(TAG.version, der(TAG.integer, Buffer.of(X509_V3))),
    der(TAG.integer, Buffer.of(1), randomBytes(8)),
    algorithm,
    name,
    sequence(daysFromNow(-1), daysFromNow(365)),
    name,
    publicKey.export({ type: "spki", format: "der" }),
    der(TAG.extensions, extensions),
  );
  const signature = der(TAG.bits, Buffer.of(0), sign("sha256", unsigned, privateKey));
  const certificate = new X509Certificate(sequence(unsigned, algorithm, signature));
  return {
    pem: certificate.toString(),
    fingerprint: certificate.fingerprint256,
    key: privateKey.export({ type: "pkcs8", format: "pem" }).toString(),
  };
}

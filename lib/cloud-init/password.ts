import { createHash, randomBytes } from "node:crypto";

const ALPHABET = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const ROUNDS = 5000;

/** MD5, SHA-256, SHA-512, bcrypt and yescrypt, strictly enough that no chosen password is mistaken for one. */
const CRYPT_HASH =
  /^\$(?:[156](?:\$rounds=\d+)?\$[^$:\s]{1,16}\$[./\w]{22,86}|2[aby]\$\d\d\$[./\w]{53}|g?y(?:\$[./\w]+){2}\$[./\w]{43})$/;

/** A hash for /etc/shadow, different at every call. A value that is already such a hash is kept. */
export function hashPassword(plain: string): string {
  return CRYPT_HASH.test(plain) ? plain : sha512Crypt(plain, toBase64(randomBytes(12)));
}

/** Ulrich Drepper's "Unix crypt using SHA-256 and SHA-512", the one scheme that every Linux guest reads. */
export function sha512Crypt(plain: string, saltText: string): string {
  const password = Buffer.from(plain);
  const salt = Buffer.from(saltText);
  const alternate = sha512([password, salt, password]);
  const start: Buffer[] = [password, salt, Buffer.alloc(password.length, alternate)];
  for (let bits = password.length; bits > 0; bits >>= 1) start.push(bits & 1 ? alternate : password);

  let digest = sha512(start);
  const passwordMix = Buffer.alloc(password.length, sha512(Array<Buffer>(password.length).fill(password)));
  const saltMix = Buffer.alloc(salt.length, sha512(Array<Buffer>(16 + digest.readUInt8(0)).fill(salt)));
  for (let round = 0; round < ROUNDS; round++) {
    const middle = [...(round % 3 ? [saltMix] : []), ...(round % 7 ? [passwordMix] : [])];
    digest = sha512(round % 2 ? [passwordMix, ...middle, digest] : [digest, ...middle, passwordMix]);
  }
  return `$6$${saltText}$${toBase64(shuffle(digest))}`;
}

function sha512(parts: readonly Buffer[]): Buffer {
  return parts.reduce((hash, part) => hash.update(part), createHash("sha512")).digest();
}

/** The scheme takes bytes in threes, 21 apart, and rotates each three by one more than the last. */
function shuffle(digest: Buffer): Buffer {
  const threes = Array.from({ length: 21 }, (_, index) =>
    [2, 1, 0].map((place) => digest.readUInt8(index + 21 * ((index + place) % 3))),
  );
  return Buffer.from([...threes.flat(), digest.readUInt8(63)]);
}

/** crypt's own base 64: another alphabet, and the lowest bits first. */
function toBase64(bytes: Buffer): string {
  let text = "";
  for (let offset = 0; offset < bytes.length; offset += 3) {
    const width = Math.min(3, bytes.length - offset);
    const group = bytes.readUIntLE(offset, width);
    for (let digit = 0; digit <= width; digit++) text += ALPHABET.charAt((group >> (6 * digit)) & 63);
  }
  return text;
}

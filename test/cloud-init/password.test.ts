import { expect, it } from "vitest";
import { hashPassword, sha512Crypt } from "../../lib/cloud-init/password";

// From `openssl passwd -6`.
it.each([
  [
    "Hello world!",
    "$6$saltstring$svn8UoSVapNtMuq1ukKS4tPQd8iKwSMHWjl/O817G3uBnIFNjnQJuesI68u4OTLiBFdcbYEdFCoEOfaS35inz1",
  ],
  [
    "pässwörd ".repeat(9),
    "$6$0123456789abcdef$hGeHLQwaPKQMrNt0EhlFaDvn5ufC3XI5i1yyrGW2XLTgSL7HKayYtflfvfRnLPR6NKRcb6/s4culXXY2YsEpJ.",
  ],
])("hashes %j as OpenSSL does", (plain, hash) => {
  expect(sha512Crypt(plain, hash.split("$")[2])).toBe(hash);
});

it("salts each hash afresh", () => {
  const hash = hashPassword("$6$not$hashed");
  expect(hash).toBe(sha512Crypt("$6$not$hashed", hash.split("$")[2]));
  expect(hashPassword("$6$not$hashed")).not.toBe(hash);
});

it.each([
  hashPassword("x"),
  `$6$rounds=4096$salt$${"a".repeat(86)}`,
  `$2b$12$${"a".repeat(53)}`,
  `$y$j9T$salt$${"a".repeat(43)}`,
])("keeps a value that is already a hash (%#)", (hash) => {
  expect(hashPassword(hash)).toBe(hash);
});

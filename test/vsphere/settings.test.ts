import { expect, test } from "vitest";
import { resolveSettings } from "../../lib/vsphere/client/settings";

const ENV = { VSPHERE_SERVER: "vcenter.example.com", VSPHERE_USER: "ops", VSPHERE_PASSWORD: "pw" };

test("the Terraform provider's variables work, and TLS is verified unless they say otherwise", () => {
  const { service, login, tls } = resolveSettings({}, ENV);
  expect([service.url.origin, login, tls.insecure]).toEqual([
    "https://vcenter.example.com",
    { userName: "ops", password: "pw" },
    false,
  ]);
  expect(resolveSettings({}, { ...ENV, VSPHERE_ALLOW_UNVERIFIED_SSL: "true" }).tls.insecure).toBe(true);
});

test("the stack outranks the environment", () => {
  const credentials = { username: "other", password: { from: "env", name: "MINE" } } as const;
  const { service, login } = resolveSettings(
    { endpoint: "other.example.com", credentials },
    { ...ENV, MINE: "x" },
  );
  expect([service.url.host, login]).toEqual(["other.example.com", { userName: "other", password: "x" }]);
});

test.each([
  [{}, { VSPHERE_SERVER: "" }, "Set VSPHERE_SERVER"],
  [{}, { VSPHERE_PASSWORD: undefined }, "No vSphere password"],
  [{}, { VSPHERE_SERVER: "http://vcenter.example.com" }, "plain HTTP"],
  [{ credentials: { apiToken: { from: "env", name: "T" } } } as const, {}, "no API tokens"],
])("%j with %j is refused", (connection, env, words) => {
  expect(() => resolveSettings(connection, { ...ENV, ...env })).toThrow(words);
});

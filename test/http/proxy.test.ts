import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { inspect } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { resolveProxy } from "../../lib/http/proxy";
import { connectProxmox } from "../../lib/proxmox/client";
import { resolveSettings } from "../../lib/vsphere/client/settings";
import { Transport } from "../../lib/vsphere/client/transport";
import { TOKEN } from "../proxmox/client/mock";
import { selfSigned } from "./certificate";
import { serve } from "./server";

const ours = selfSigned();

/** Tunnels to loopback only, or answers with `refusal`. */
async function startProxy(refusal?: string) {
  const asked = [];
  const server = createServer().on("connect", ({ url, headers }, socket) => {
    asked.push({ url, headers });
    socket.on("error", () => {});
    if (refusal) return void socket.end(`HTTP/1.1 ${refusal}\r\n\r\n`);
    const onward = connect(Number(url.split(":").at(-1)), "127.0.0.1", () => {
      socket.write("HTTP/1.1 200 OK\r\n\r\n");
      socket.pipe(onward).pipe(socket);
    }).on("error", () => socket.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return { asked, server, host: `127.0.0.1:${server.address().port}` };
}

async function call(env, certificate = ours) {
  const { url } = await serve((_, response) => response.end('{"data":"ok"}'), certificate);
  const base = { PROXMOX_VE_ENDPOINT: url, PROXMOX_VE_API_TOKEN: TOKEN, SLOTWISE_PROXY_LOOPBACK: "1" };
  const client = connectProxmox({}, { ...base, ...env }, { pace: 0.001 });
  onTestFinished(() => client.close());
  return client.get("/version", z.string()).catch((error) => inspect(error, { depth: 9 }));
}

const PINNED = { PROXMOX_VE_FINGERPRINT: ours.fingerprint };

test.each([
  [PINNED, ours, /^ok$/],
  [{ PROXMOX_VE_CA_FILE: ours.cert }, ours, /^ok$/],
  [{}, ours, /self-signed/],
  [PINNED, selfSigned(), /not the one whose fingerprint is pinned/],
])("the certificate is judged through the tunnel (%#)", async (env, certificate, outcome) => {
  const { host, asked } = await startProxy();
  expect(await call({ ...env, https_proxy: `http://me:p%40ss@${host}` }, certificate)).toMatch(outcome);
  expect(asked[0].headers["proxy-authorization"]).toBe(`Basic ${btoa("me:p@ss")}`);
  expect(JSON.stringify(asked)).not.toContain("token-secret");
});

test("a certificate for another host is refused through the tunnel", async () => {
  const other = selfSigned("192.0.2.1");
  const env = { HTTPS_PROXY: (await startProxy()).host, PROXMOX_VE_CA_FILE: other.cert };
  expect(await call(env, other)).toContain("another host name");
});

test("loopback goes past the proxy", async () => {
  const { host, asked } = await startProxy();
  expect(await call({ ...PINNED, HTTPS_PROXY: host, SLOTWISE_PROXY_LOOPBACK: undefined })).toBe("ok");
  expect(asked).toEqual([]);
});

test.each([
  ["407 hunter2", /HTTPS_PROXY.*407[^]*user name and password/],
  ["403 Forbidden", /HTTPS_PROXY.*403[^]*NO_PROXY/],
  [undefined, /HTTPS_PROXY.*refused/],
])("a proxy that answers %s is named, without its password", async (refusal, message) => {
  const { host, server } = await startProxy(refusal);
  if (!refusal) await once(server.close(), "close");
  const problem = await call({ ...PINNED, HTTPS_PROXY: `http://me:hunter2@${host}` });
  expect(problem).toMatch(message);
  expect(problem).not.toMatch(new RegExp(`hunter2|${btoa("me:hunter2")}`));
});

test("vSphere goes through it too", async () => {
  const { host, asked } = await startProxy("403 Forbidden");
  const { url } = await serve((_, response) => response.end(), ours);
  const login = { VSPHERE_SERVER: url, VSPHERE_USER: "a", VSPHERE_PASSWORD: "b" };
  const env = { ...login, HTTPS_PROXY: host, SLOTWISE_PROXY_LOOPBACK: "1" };
  const transport = new Transport(resolveSettings({}, env));
  onTestFinished(() => transport.close());
  const target = { type: "ServiceInstance", value: "ServiceInstance" };
  await expect(transport.send({ method: "RetrieveServiceContent", target, isRead: true })).rejects.toThrow(
    "403",
  );
  expect(asked).toHaveLength(1);
});

const PROXY = "proxy.example.com:3128";

test.each([
  ["pve.example.com", "", true],
  ["pve.example.com", "*", false],
  ["pve.example.com", "other.net, Example.com", false],
  ["pve.example.com", ".example.com", false],
  ["pve.example.com", "*.example.com", false],
  ["pve.example.com", "ample.com", true],
  ["pve.example.com", "pve.example.com:8006", false],
  ["pve.example.com", "pve.example.com:443", true],
  ["192.0.2.10", "192.0.2.0/24", false],
  ["192.0.2.10", "2.10,192.0.3.0/24,::/0,192.0.2.0/99", true],
  ["[2001:db8::1]", "2001:db8:0::1", false],
  ["[2001:db8::1]", "[2001:db8::1]:8006", false],
  ["[2001:db8::1]", "2001:db8::/32", false],
  ["localhost", "", false],
])("%s with NO_PROXY=%j is proxied: %s", (host, list, isProxied) => {
  for (const name of ["NO_PROXY", "no_proxy"]) {
    const proxy = resolveProxy(new URL(`https://${host}:8006`), { HTTPS_PROXY: PROXY, [name]: list });
    expect(proxy !== undefined).toBe(isProxied);
  }
});

test("each scheme has its own variable", () => {
  const via = (scheme) => resolveProxy(new URL(`${scheme}://pve.example.com`), { HTTP_PROXY: PROXY });
  expect([via("http")?.url.host, via("https")]).toEqual([PROXY, undefined]);
});

test.each(["socks5://me:hunter2@proxy:1080", "http://me:hunter2@", "http://me:12/hunter2@proxy"])(
  "%s is refused, and not quoted",
  (HTTPS_PROXY) => {
    const resolve = () => resolveProxy(new URL("https://pve.example.com"), { HTTPS_PROXY });
    expect(resolve).toThrow(/^(?![^]*hunter2)[^]*HTTPS_PROXY/);
  },
);

import { inspect } from "node:util";
import { describe, expect, it, onTestFinished } from "vitest";
import { z } from "zod";
import { connectProxmox } from "../../../lib/proxmox/client";
import { mockProxmox, refuse, TOKEN } from "./mock";

const ENDPOINT = { PROXMOX_VE_ENDPOINT: "pve.example.com" };
const PASSWORD = { PROXMOX_VE_USERNAME: "root@pam", PROXMOX_VE_PASSWORD: "hunter2" };
const version = (client) => client.get("/version", z.unknown());

describe("settings", () => {
  it.each(["", "/", "/api2/json", "/api2/json/", "/#v1:0"])("takes an endpoint ending in %j", async (end) => {
    const { url, requests } = await mockProxmox(() => ({ data: 1 }));
    const client = connectProxmox({}, { PM_API_URL: url + end, PROXMOX_VE_API_TOKEN: TOKEN });
    onTestFinished(() => client.close());
    await version(client);
    expect(requests[0].url).toBe("/api2/json/version");
  });

  it.each([
    { PROXMOX_VE_API_TOKEN: `PVEAPIToken=${TOKEN}\r\n`, ...PASSWORD },
    { PM_API_TOKEN_ID: "iac@pve!ci", PM_API_TOKEN_SECRET: "0000-token-secret" },
  ])("sends the token in %j", async (env) => {
    const { client, requests } = await mockProxmox(() => ({ data: 1 }), env);
    await version(client);
    expect(requests[0].headers.authorization).toBe(`PVEAPIToken=${TOKEN}`);
    expect(inspect(client, { depth: 9 })).not.toContain("token-secret");
  });

  it("prefers the stack to the environment", () => {
    const credentials = { apiToken: { from: "env", name: "MINE" } } as const;
    const client = connectProxmox(
      { endpoint: "other.example.com", credentials },
      { ...ENDPOINT, ...PASSWORD, MINE: "root@pam!ci=x" },
    );
    expect(client).toMatchObject({ endpoint: "https://other.example.com:8006", isRootLogin: false });
  });

  it.each([
    [PASSWORD, true],
    [{ PM_USER: "ops@pve", PM_PASS: "x" }, false],
    [{ PROXMOX_VE_AUTH_TICKET: "PVE:root@pam:6B::x", PROXMOX_VE_CSRF_PREVENTION_TOKEN: "x" }, true],
  ])("knows whether %j is root", (env, isRoot) => {
    expect(connectProxmox({}, { ...ENDPOINT, ...env }).isRootLogin).toBe(isRoot);
  });

  it.each([
    [{}, "No Proxmox endpoint"],
    [ENDPOINT, "No Proxmox credentials"],
    [{ ...ENDPOINT, PM_API_TOKEN_ID: "a@pve!b" }, "PM_API_TOKEN_SECRET is not"],
    [{ ...ENDPOINT, PROXMOX_VE_API_TOKEN: "hunter2" }, "user@realm"],
    [{ ...ENDPOINT, PROXMOX_VE_API_TOKEN: "a@pve=hunter2" }, 'lacks the "!name"'],
    [{ ...ENDPOINT, PROXMOX_VE_API_TOKEN: "a@pve!hunter2" }, 'lacks the "=secret"'],
    [{ ...ENDPOINT, PROXMOX_VE_API_TOKEN: "a@pve\\!b=hunter2" }, "backslash"],
    [{ ...ENDPOINT, ...PASSWORD, PROXMOX_VE_USERNAME: "root" }, "root@pam"],
  ])("refuses %j without quoting a secret", (env, problem) => {
    expect(() => connectProxmox({}, env)).toThrow(new RegExp(`^(?!.*hunter2).*${problem}`));
  });
});

describe("logging in", () => {
  it("logs in once for many calls, and once more when the ticket expires", async () => {
    let logins = 0;
    let valid = "PVEAuthCookie=T1";
    const { client, requests } = await mockProxmox(({ path, headers }) => {
      if (path === "/access/ticket") return { data: { ticket: `T${++logins}`, CSRFPreventionToken: "C" } };
      return headers.cookie === valid && headers.csrfpreventiontoken === "C" ? { data: null } : refuse(401);
    }, PASSWORD);
    const calls = () => Promise.all([version(client), version(client), client.write("PUT", "/pools")]);
    await calls();
    expect(requests[0].params).toEqual({ username: "root@pam", password: "hunter2" });
    expect(logins).toBe(1);
    valid = "PVEAuthCookie=T2";
    await calls();
    expect(logins).toBe(2);
    valid = "none";
    await expect(version(client)).rejects.toMatchObject({ status: 401, kind: "failed" });
    expect(logins).toBe(3);
  });

  it("tries a wrong password only once", async () => {
    const { client, requests } = await mockProxmox(() => refuse(401, "authentication failure"), PASSWORD);
    await expect(version(client)).rejects.toThrow("refused the login of root@pam");
    await expect(version(client)).rejects.toThrow("Check the password");
    expect(requests).toHaveLength(1);
  });

  it("names a refused token, without its secret", async () => {
    const { client } = await mockProxmox(() => refuse(401, "Authentication failed!"));
    await expect(version(client)).rejects.toThrow(/^(?!.*token-secret).*iac@pve!ci.*expired/);
  });

  it("says when a second factor is wanted", async () => {
    const { client } = await mockProxmox(() => ({ data: { ticket: "half", NeedTFA: 1 } }), PASSWORD);
    await expect(version(client)).rejects.toThrow("second factor");
  });
});

import { inspect } from "node:util";
import { expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { connectProxmox } from "../../../lib/proxmox/client";
import { mockProxmox, refuse } from "./mock";

const BPG = { PROXMOX_VE_USERNAME: "ops@pve", PROXMOX_VE_PASSWORD: "hunter2" };
const version = (client) => client.get("/version", z.unknown());

/** Takes its code once, as Proxmox does. A whole ticket serves as a password. */
function twoFactors(code = "totp:123456") {
  let isUsed = false;
  return ({ path, params, headers }) => {
    if (path !== "/access/ticket") return headers.cookie?.includes("whole") ? { data: 1 } : refuse(401);
    if (params.password === "hunter2") return { data: { ticket: "half", NeedTFA: 1 } };
    if (params.password === "whole") return { data: { ticket: "whole again", CSRFPreventionToken: "C" } };
    if (isUsed || params["tfa-challenge"] !== "half" || params.password !== code) return refuse(401);
    isUsed = true;
    return { data: { ticket: "whole", CSRFPreventionToken: "C" } };
  };
}

test.each([
  [{ ...BPG, PROXMOX_VE_OTP: "123456" }],
  [{ PM_USER: "ops@pve", PM_PASS: "hunter2", PM_OTP: "123 456\r\n" }],
  [{ ...BPG, PM_OTP: "recovery:ab12-cd34" }, "recovery:ab12-cd34"],
])("%j answers the challenge", async (env, code?) => {
  const { client, requests } = await mockProxmox(twoFactors(code), env);
  expect(await Promise.all([version(client), version(client)])).toEqual([1, 1]);
  expect(requests).toHaveLength(4);
});

test("a wrong code is tried once, and named by its variable", async () => {
  const { client, requests } = await mockProxmox(twoFactors(), { ...BPG, PROXMOX_VE_OTP: "654321" });
  const problem = inspect(await version(client).catch((error) => error), { depth: 9 });
  expect(problem).toContain("PROXMOX_VE_OTP");
  expect(problem).not.toMatch(/654321|hunter2/);
  await expect(version(client)).rejects.toThrow("PROXMOX_VE_OTP");
  expect(requests).toHaveLength(2);
});

test("one code serves all clusters of a run, stated logins too, and a run of hours", async () => {
  const { url, requests } = await mockProxmox(twoFactors());
  const env = { PROXMOX_VE_ENDPOINT: url, ...BPG, PROXMOX_VE_OTP: "123456" };
  const credentials = {
    username: "ops@pve",
    password: { from: "env", name: "PROXMOX_VE_PASSWORD" },
  } as const;
  const clients = [connectProxmox({ credentials }, env), connectProxmox({}, env)];
  for (const client of clients) onTestFinished(() => client.close());
  expect(await Promise.all(clients.map(version))).toEqual([1, 1]);

  const clock = vi.spyOn(Date, "now").mockReturnValue(Date.now() + 90 * 60_000);
  onTestFinished(() => clock.mockRestore());
  expect(await Promise.all(clients.map(version))).toEqual([1, 1]);
  expect(requests.at(-1).headers.cookie).toContain("whole again");
});

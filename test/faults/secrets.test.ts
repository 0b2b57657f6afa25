import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Sandbox, stackWith } from "../cli/sandbox";
import { simulatorBed } from "../support/proxmox-bed";

const PASSWORD = "planted pa$$word/&=1";

const STACK = stackWith(`
  const password = Secret.fromEnv("DB_PASSWORD");
  new Vm(pve, "db", { template: "debian-12", cloudInit: { user: "ops", password } });
  new Vm(pve, "web", { template: "debian-12", cloudInit: { password, userData: "#cloud-config\\n{}" } });
  console.log(password, JSON.stringify(password));`);

function spellingsOf(secret: string) {
  const hashes = ["sha1", "sha256", "md5"].map((name) =>
    createHash(name).update(secret).digest("hex").slice(0, 12),
  );
  return [
    secret,
    encodeURIComponent(secret),
    new URLSearchParams({ secret }).toString().slice(7),
    Buffer.from(secret).toString("base64"),
    ...hashes,
  ];
}

test("no planted secret, nor a hash of one, reaches any output, file, error or record", async () => {
  const { controls, env, simulator, rootLogin } = await simulatorBed();
  const project = new Sandbox();
  Object.assign(project.env, env, { DB_PASSWORD: PASSWORD });
  project.write("main.ts", STACK);
  const texts = [];
  const run = async (commandLine, expectedCode, extraEnv = {}) => {
    const { code, stdout, stderr } = await project.run(commandLine, extraEnv);
    expect(code, stdout + stderr).toBe(expectedCode);
    texts.push(stdout, stderr);
  };

  await run("plan main.ts --out saved.json --json", 0);
  await run("synth main.ts", 0);
  // A server that echoes what it was sent.
  const remove = controls.intercept(({ params }) =>
    params.cipassword
      ? { type: "refuse", status: 500, message: `cannot use '${params.cipassword}'` }
      : undefined,
  );
  await run("apply --plan saved.json --yes", 1);
  expect(texts.join()).toContain("cannot use");
  remove();
  await run("apply main.ts --yes --json", 0, rootLogin);
  await run("output main.ts --json", 0);
  await run("plan main.ts", 1, { PROXMOX_VE_API_TOKEN: simulator.apiToken.replace("!", "") });
  await run("plan main.ts", 1, {
    PROXMOX_VE_ENDPOINT: simulator.endpoint.replace("//", `//root:${encodeURIComponent(PASSWORD)}@`),
  });

  const files = readdirSync(project.folder, { recursive: true, withFileTypes: true }).filter((entry) =>
    entry.isFile(),
  );
  expect(files.map(({ name }) => name)).toEqual(
    expect.arrayContaining(["saved.json", "slotwise.lock.json", "cdk.tf.json"]),
  );
  texts.push(...files.map(({ parentPath, name }) => readFileSync(join(parentPath, name), "utf8")));
  texts.push(...controls.vmids().map((vmid) => controls.config(vmid).description ?? ""));

  const secrets = [PASSWORD, simulator.apiToken.split("=")[1], simulator.rootPassword];
  for (const spelling of [...secrets.flatMap(spellingsOf), "$6$", "$5$"])
    expect(texts.join("\n")).not.toContain(spelling);
});

import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { serve } from "../http/server";
import { PACKED, QCOW2 } from "../proxmox/images/samples";
import { Lab, Sandbox, stackWith } from "./sandbox";

/* Whatever must stay hidden has "planted" in it. */

const SECRET = 'Secret.fromEnv("IMAGE_URL")';

const stack = (url: string, names = ["a"]) =>
  `const image = new CloudImage(pve, "os", { url: ${url} });
  for (const name of ${JSON.stringify(names)}) new Vm(pve, name, { image });`;

async function imageServer(bytes: Buffer = QCOW2) {
  const requests = [];
  const { url, stop } = await serve((request, reply) => {
    requests.push(request);
    reply.end(bytes);
  });
  return { url, stop, requests };
}

const storedImages = ({ simulator }: Lab) =>
  simulator.controls.volumes().flatMap(({ volid }) => (volid.includes(":import/") ? volid : []));

function filesIn(project: Sandbox) {
  const names = readdirSync(project.folder, { recursive: true, encoding: "utf8" });
  return names
    .filter((name) => name !== "main.ts" && statSync(join(project.folder, name)).isFile())
    .map((name) => `${name}\n${project.read(name)}`);
}

/** All that a plan, a saved plan and its apply print and store. */
async function tracesOfApplying(lab: Lab) {
  const runs = [
    await lab.run("plan main.ts --out plan.json"),
    await lab.run("status main.ts --json"),
    await lab.run("apply --plan plan.json --yes --json"),
    await lab.run("plan main.ts --detailed-exitcode"),
    await lab.run("apply main.ts --yes --rebuild a --allow data-loss --json"),
  ];
  expect(runs.filter(({ code }) => code !== 0)).toEqual([]);
  return JSON.stringify([runs, filesIn(lab), await lab.snapshot(), storedImages(lab)]);
}

describe("a plain URL", () => {
  test.each([
    ["os.img?token=planted#planted", QCOW2],
    ["os.img.gz?X-Amz-Signature=planted/a+b%3D&v=2", PACKED.gz],
    ["download?planted", QCOW2],
  ])("%s is fetched whole, and shown and stored without its query", async (path, bytes) => {
    const [lab, { url, requests }] = [await Lab.start(), await imageServer(bytes)];
    lab.declare(stack(`"${url}/${path}"`));
    const traces = await tracesOfApplying(lab);
    expect(traces).not.toContain("planted");
    expect(traces).toContain(`${url}/${path.split("?")[0]}`);
    expect(requests.at(-1).url).toBe(`/${path.split("#")[0]}`);
  });

  test.each([
    ["os.img?X-Amz-Date=1&X-Amz-Signature=a", "os.img?X-Amz-Date=2&X-Amz-Signature=b", true],
    ["os.img?sv=1&se=1&sig=a&versionid=1", "os.img?sv=1&se=2&sig=b&versionid=1", true],
    ["os.img?token=a&version=1", "os.img?token=a&version=2", false],
    ["os.img?sp=1", "os.img?sp=2", false],
    ["download?token=a", "download?token=b", false],
  ])("%s and %s are one image: %s", async (first, second, isSame) => {
    const [lab, { url }] = [await Lab.start(), await imageServer()];
    lab.declare(stack(`"${url}/${first}"`));
    await lab.succeeds("apply main.ts --yes");
    lab.declare(stack(`"${url}/${first}"`, ["a", "b"]));
    await lab.succeeds("plan main.ts --out plan.json");

    lab.declare(stack(`"${url}/${second}"`, ["a", "b"]));
    expect((await lab.run("apply --plan plan.json --yes")).code).toBe(isSame ? 0 : 1);
    expect((await lab.succeeds("apply main.ts --yes")).includes("Outdated")).toBe(!isSame);
    expect(storedImages(lab)).toHaveLength(isSame ? 1 : 2);
  });

  test.each([
    ['{ url: "https://me:planted@images.invalid/os.img" }', "as a Secret"],
    ['{ url: "https://me:planted/1@images.invalid/os.img" }', "not an http or https URL"],
    ['{ url: "ftp://images.invalid/os.img?token=planted" }', "not an http or https URL"],
    ['{ url: "images.invalid/os.img?token=planted" }', "not an http or https URL"],
    ['{ url: "https://images.invalid/os.img?token=planted\\n" }', "line break"],
    ['{ file: "https://images.invalid/os.img?token=planted" }', "State it as `url`"],
    ['{ file: "os.img", sha256: "https://images.invalid/sums?token=planted" }', "SHA-256"],
  ])("the mistake in %s is told without it", async (props, advice) => {
    const project = new Sandbox();
    project.declare(`new Vm(pve, "a", { image: new CloudImage(pve, "os", ${props}) });`);
    const message = await project.fails("plan main.ts --simulate");
    expect(message).toContain(advice);
    expect(message).not.toContain("planted");
  });

  test("the node's own error is told without the query, or that of a redirect", async () => {
    const [lab, { url }] = [await Lab.start(), await serve(({ socket }) => void socket.destroy())];
    lab.declare(stack(`"${url}/os.qcow2?token=planted%2Bone&dl=1"`));
    const message = `exit code 1: 'https://cdn.invalid/os?sig=planted-two' refused token planted+one`;
    lab.simulator.controls.intercept(({ path }) =>
      path.endsWith("/download-url") ? { type: "fail-task", message } : undefined,
    );
    const { stdout, stderr } = await lab.run("apply main.ts --yes --json");
    expect(stderr).toContain("exit code 1: 'https://cdn.invalid/os' refused token (secret)");
    expect(stdout + stderr).not.toContain("planted");
  });
});

describe("a Secret URL", () => {
  const withLogin = (url: string) => url.replace("//", "//planted-user:planted%40word@");

  test("reaches its own server with its login, and nothing else", async () => {
    const [lab, mirror] = [await Lab.start(), await imageServer()];
    const logins = [];
    const { url } = await serve(({ headers }, reply) => {
      logins.push(atob(headers.authorization.replace("Basic ", "")));
      reply.writeHead(302, { location: `${mirror.url}/os?sig=planted` }).end();
    });
    lab.env.IMAGE_URL = `${withLogin(url)}/planted-folder/planted.img?token=planted`;
    lab.declare(stack(SECRET));

    const traces = await tracesOfApplying(lab);
    expect(traces + JSON.stringify(lab.simulator.controls.requests)).not.toMatch(
      new RegExp(`planted|${url}`),
    );
    expect(new Set(logins)).toEqual(new Set(["planted-user:planted@word"]));
    expect(new Set(mirror.requests.map(({ headers }) => headers.authorization))).toEqual(
      new Set([undefined]),
    );
  });

  test("gives the same names whatever its value, until its version changes", async () => {
    const { url } = await imageServer();
    const labs = [await Lab.start(), await Lab.start()];
    const names = [];
    for (const [index, lab] of labs.entries()) {
      lab.declare(stack(SECRET));
      await lab.succeeds("apply main.ts --yes", { IMAGE_URL: `${url}/${index}.img?v=${index}` });
      names.push([storedImages(lab), /"origin":"[^"]+"/.exec((await lab.config("a")).description)[0]]);
    }
    expect(names[0]).toEqual(names[1]);

    const [lab] = labs;
    lab.declare(stack(SECRET, ["a", "b"]));
    expect(await lab.succeeds("apply main.ts --yes")).toContain("already stored");
    lab.declare(stack('Secret.fromEnv("IMAGE_URL", { version: 2 })', ["a", "b", "c"]));
    await lab.succeeds("apply main.ts --yes", { IMAGE_URL: `${url}/new.img` });
    expect(storedImages(lab)).toHaveLength(2);
  });

  test.each([
    [undefined, "is missing or empty"],
    ["planted", "is not an http or https URL"],
  ])("that is %s is refused before any write", async (IMAGE_URL, words) => {
    const lab = await Lab.start();
    lab.declare(stack(SECRET));
    const message = await lab.fails("apply main.ts --yes", { IMAGE_URL });
    expect(lab.simulator.controls.requests.filter(({ method }) => method !== "GET")).toEqual([]);
    expect(message).toContain(`lab/pve/os url: The secret in the environment variable IMAGE_URL ${words}`);
    expect(message).not.toContain("planted");
  });

  test.each([
    ["a refusal", "img", (_request, reply) => reply.writeHead(403).end(), "HTTP 403"],
    [
      "a bad redirect",
      "gz",
      (_request, reply) => reply.writeHead(302, { location: "http://[?planted" }).end(),
      "Invalid URL",
    ],
    ["a web page", "img", (_request, reply) => reply.end("<html>planted"), "is a web page"],
    ["a server that neither can reach", "img", ({ socket }) => socket.destroy(), "nor by pve1"],
  ])("is not in the error for %s", async (_what, extension, handle, words) => {
    const [lab, { url }] = [await Lab.start(), await serve(handle)];
    const IMAGE_URL = `${withLogin(url)}/planted-folder/planted.${extension}?token=planted`;
    lab.simulator.controls.intercept(({ path }) =>
      path.endsWith("/download-url") ? { type: "fail-task", message: `wget ${IMAGE_URL} failed` } : undefined,
    );
    lab.declare(stack(SECRET));
    const { code, stdout, stderr } = await lab.run("apply main.ts --yes --json", { IMAGE_URL });
    expect([code, await lab.names()]).toEqual([1, []]);
    expect(stderr).toContain(words);
    expect(stdout + stderr).not.toMatch(/planted|127\.0\.0\.1/);
  });

  test("goes through the bridge, and stays out of cdktf.out and of Terraform's plan", async () => {
    const [lab, { url }] = [await Lab.start(), await imageServer()];
    lab.env.IMAGE_URL = `${url}/planted.img?token=planted`;
    lab.declare(stack(SECRET));
    await lab.succeeds("synth main.ts");
    const planned = await lab.bridge("plan");
    const applied = await lab.bridge("apply", { SLOTWISE_TICKET: JSON.parse(planned).ticket });
    expect(await lab.names()).toEqual(["a"]);
    expect(JSON.stringify([planned, applied, filesIn(lab)])).not.toContain("planted");
  });

  test("is refused on a native route, which has no images", async () => {
    const project = new Sandbox();
    project.write("main.ts", stackWith(stack(SECRET), 'terraform: "telmate"'));
    const message = await project.fails("synth main.ts");
    expect(message).toContain("cannot import an image");
    expect(message).not.toContain("A Secret is not");
  });
});

import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { createDispatcher } from "../../lib/http/dispatcher";
import { explainFailure } from "../../lib/http/explain";
import { send } from "../../lib/http/send";
import { resolveTls } from "../../lib/http/tls";
import { selfSigned } from "./certificate";
import { serve } from "./server";

const tlsVariables = { caFile: "CA_FILE", fingerprint: "FINGERPRINT", insecure: ["INSECURE"] };
const ours = selfSigned();
const other = selfSigned("192.0.2.1");

/** The server closes each connection, so that every request makes a handshake. */
async function connect(stated, env = {}, certificate = ours) {
  const handle = vi.fn((_, response) => response.writeHead(200, { connection: "close" }).end("ok"));
  const url = new URL((await serve(handle, certificate)).url);
  const dispatcher = createDispatcher({ url, tls: resolveTls(stated, env, tlsVariables) });
  onTestFinished(() => dispatcher.destroy());
  const get = () =>
    send(dispatcher, { method: "GET", path: "/" }).then(
      ({ text }) => text,
      (failure) => ({
        wasSent: failure.wasSent,
        ...explainFailure(failure, { name: "Test", url, defaultPort: 443, tlsVariables }),
      }),
    );
  return { get, handle };
}

describe("a self-signed server", () => {
  it.each([
    ["its certificate", { ca: ours.cert }, {}],
    ["its fingerprint", { fingerprint: ours.fingerprint.replaceAll(":", "").toLowerCase() }, {}],
    ["openssl's line", undefined, { FINGERPRINT: `sha256 Fingerprint=${ours.fingerprint}\n` }],
    ["insecure", undefined, { INSECURE: "true" }],
  ])("is trusted by %s, on every connection", async (_, stated, env) => {
    const { get } = await connect(stated, env);
    expect([await get(), await get(), await get()]).toEqual(["ok", "ok", "ok"]);
  });

  it("is trusted by a CA file saved on Windows", async () => {
    const folder = mkdtempSync(join(tmpdir(), "slotwise-ca-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const CA_FILE = join(folder, "ca.pem");
    writeFileSync(CA_FILE, `\uFEFF${ours.cert.replaceAll("\n", "\r\n")}`);
    expect(await (await connect(undefined, { CA_FILE })).get()).toBe("ok");
  });

  it.each([
    ["by default", undefined, {}, ours, "self-signed"],
    ["with another's fingerprint", { fingerprint: other.fingerprint, insecure: true }, {}, ours, "pinned"],
    ["under another name", { ca: other.cert }, {}, other, "another host name"],
    ["when only the environment says insecure", { insecure: false }, { INSECURE: "1" }, ours, "self-signed"],
    ["when the stack names another CA", { ca: other.cert }, { INSECURE: "1" }, ours, "fingerprint"],
  ])("gets no request %s", async (_, stated, env, certificate, words) => {
    const { get, handle } = await connect(stated, env, certificate);
    for (const result of [await get(), await get()]) {
      expect(result).toMatchObject({
        wasSent: false,
        summary: expect.stringMatching(`${words}.*${certificate.fingerprint}`),
        fix: expect.stringContaining("FINGERPRINT"),
      });
    }
    expect(handle).not.toHaveBeenCalled();
  });
});

it.each([
  [{ FINGERPRINT: "AB:CD" }, "FINGERPRINT: .* not a SHA-256"],
  [{ CA_FILE: join(__dirname, "absent.pem") }, "CA_FILE: .* cannot be read"],
  [{ CA_FILE: __filename }, "CA_FILE: .* no PEM certificate"],
  [{ INSECURE: "maybe" }, "INSECURE: .* neither true nor false"],
])("refuses the setting %j", (env, message) => {
  expect(() => resolveTls(undefined, env, tlsVariables)).toThrow(new RegExp(message));
});

import { expect, it, onTestFinished } from "vitest";
import { createDispatcher } from "../../lib/http/dispatcher";
import { explainFailure, isTransient } from "../../lib/http/explain";
import { RequestFailure, send } from "../../lib/http/send";
import { serve } from "./server";

const tlsVariables = { caFile: "CA_FILE", fingerprint: "FINGERPRINT", insecure: [] };

function request(address, options = {}) {
  const dispatcher = createDispatcher({ url: new URL(address), tls: {} });
  onTestFinished(() => dispatcher.destroy());
  return send(dispatcher, { method: "GET", path: "/", ...options });
}

const explain = (failure, address) =>
  explainFailure(failure, { name: "Test", url: new URL(address), defaultPort: 8006, tlsVariables });

async function failureOf(address, options = {}) {
  const failure = await request(address, options).catch((error) => error);
  return { wasSent: failure.wasSent, isTransient: isTransient(failure), ...explain(failure, address) };
}

it("gives the status, reason and text of a reply", async () => {
  const { url } = await serve((_, response) => response.writeHead(596, "Broken pipe").end("é"));
  expect(await request(url)).toMatchObject({ status: 596, reason: "Broken pipe", text: "é" });
});

it("knows that a refused request was never sent", async () => {
  const { url, stop } = await serve(() => {});
  await stop();
  expect(await failureOf(url)).toMatchObject({
    wasSent: false,
    isTransient: true,
    summary: expect.stringContaining("refused"),
    fix: expect.stringContaining("port 8006"),
  });
});

it("knows that a dropped request was sent", async () => {
  const { url } = await serve(({ socket }) => socket.destroy());
  expect(await failureOf(url)).toMatchObject({ wasSent: true, isTransient: true, code: "connection-lost" });
});

it("gives up on a silent server", async () => {
  const { url } = await serve(() => {});
  expect((await failureOf(url, { timeoutSeconds: 0.05 })).summary).toContain("did not answer in time");
});

it("gives up on a reply that trickles for ever", async () => {
  const { url } = await serve((_, response) => {
    const timer = setInterval(() => response.write("x"), 5);
    response.on("close", () => clearInterval(timer));
  });
  expect((await failureOf(url, { timeoutSeconds: 0.1 })).summary).toContain("did not answer in time");
});

it("refuses a reply over the limit", async () => {
  const { url } = await serve((_, response) => response.end("x".repeat(2049)));
  expect(await failureOf(url, { maxReplyBytes: 2048 })).toMatchObject({
    isTransient: false,
    summary: expect.stringContaining("limit of 2K"),
  });
});

it("suggests http:// for a loopback port that speaks no TLS", async () => {
  const { url } = await serve(() => {});
  expect((await failureOf(url.replace("http", "https"))).fix).toContain(`"${url}"`);
});

it.each([
  ["ENOTFOUND", "DNS does not know"],
  ["UND_ERR_CONNECT_TIMEOUT", "timed out"],
  ["EHOSTUNREACH", "no route"],
])("explains %s", (code, words) => {
  const failure = new RequestFailure(false, Object.assign(new Error("raw"), { code }));
  expect(explain(failure, "https://pve.example.com").summary).toContain(words);
});

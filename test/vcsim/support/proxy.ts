// The server that tests talk to: it logs each request, holds it to the schema, and can be made to misbehave.
import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { text as readText } from "node:stream/consumers";
import { Datastores } from "./datastores";
import { checkRequest } from "./schema";
import { type TaskWrapper, Vcenter } from "./vcenter";
import { LOGIN, type Reply, Vcsim, type VcsimOptions } from "./vcsim";
import { fromEnvelope, type Node, Refusal, toEnvelope } from "./xml";

const READS =
  /^(Retrieve|ContinueRetrieve|Find|Search|Query|HasPrivilege|Recommend|Log(in|out)$|CreateContainerView|DestroyView)/;

export const isWrite = (request: Node) => !READS.test(request.name);

export interface Interception {
  /** Runs first, as another user of the same vCenter might. */
  before?: () => unknown;
  /** The connection drops before the call is made, or after. */
  lose?: "request" | "reply";
  /** Answered in its place. */
  fault?: Refusal;
  status?: number;
  /** Changes the request once it has passed the checks. */
  rewrite?: (request: Node) => unknown;
  task?: TaskWrapper;
}

type Matcher = string | ((request: Node) => boolean);

export class Proxy {
  readonly requests: Node[] = [];
  /** Requests that broke the schema. Every test expects none. */
  readonly violations: string[] = [];
  /** The size of all replies so far. */
  repliedBytes = 0;
  #interceptions: (Interception & { matcher: Matcher; times: number })[] = [];
  readonly #server;

  private constructor(readonly vcenter: Vcenter) {
    this.#server = createServer(vcenter.vcsim.tls, (request, response) => {
      this.#serve(request, response).catch((error) => {
        this.violations.push(String(error.stack));
        response.destroy();
      });
    });
  }

  static async start(options?: VcsimOptions) {
    const vcsim = await Vcsim.start(options);
    const proxy = new Proxy(new Vcenter(vcsim, await Datastores.of(vcsim)));
    await once(proxy.#server.listen(0, "127.0.0.1"), "listening");
    return proxy;
  }

  async stop() {
    this.#server.closeAllConnections();
    await once(this.#server.close(), "close");
    await this.vcenter.exclusively(() => this.vcenter.vcsim.stop());
  }

  get env() {
    return {
      VSPHERE_SERVER: `127.0.0.1:${(this.#server.address() as AddressInfo).port}`,
      VSPHERE_USER: LOGIN.userName,
      VSPHERE_PASSWORD: LOGIN.password,
      VSPHERE_CA_FILE: this.vcenter.vcsim.tls.cert,
    };
  }

  get writes() {
    return this.requests.filter(isWrite);
  }

  named(method: string) {
    return this.requests.filter(({ name }) => name === method);
  }

  /** Applies to the next `times` requests that match: by method name, or by a test. */
  intercept(matcher: Matcher, interception: Interception, times = 1) {
    this.#interceptions.push({ ...interception, matcher, times });
  }

  stopIntercepting() {
    this.#interceptions = [];
  }

  #interceptionFor(request: Node): Interception {
    const found = this.#interceptions.find(
      ({ matcher, times }) =>
        times > 0 && (typeof matcher === "string" ? matcher === request.name : matcher(request)),
    );
    if (found) found.times -= 1;
    return found ?? {};
  }

  async #serve(incoming: IncomingMessage, response: ServerResponse) {
    // A client that is closed in mid-request has asked for nothing.
    const text = await readText(incoming).catch(() => undefined);
    if (text === undefined) return;
    if (incoming.url?.startsWith("/rest/")) {
      const reply = await this.vcenter.rest.serve(incoming, text);
      if (!reply) return void response.destroy();
      return void response.writeHead(reply.status).end(reply.text);
    }
    const request = fromEnvelope(text);
    this.requests.push(request.copy());
    const { before, lose, fault, status, rewrite, task } = this.#interceptionFor(request);
    await before?.();
    if (lose === "request") return void response.destroy();
    if (status) return void response.writeHead(status).end("<html>Something is in the way</html>");

    let reply: Reply;
    try {
      this.#check(incoming, request);
      if (fault) throw fault;
      rewrite?.(request);
      this.vcenter.vsan.toNames(request);
      reply = await this.vcenter.handle(request, incoming.headers.cookie, task);
      this.vcenter.vsan.toUuids(reply.body);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      reply = { body: error.asSoapFault() };
    }
    if (lose === "reply") return void response.destroy();
    const headers = { "content-type": "text/xml", ...(reply.setCookie && { "set-cookie": reply.setCookie }) };
    const body = toEnvelope(reply.body);
    this.repliedBytes += body.length;
    response.writeHead(reply.body.name === "Fault" ? 500 : 200, headers).end(body);
  }

  #check({ url, headers }: IncomingMessage, request: Node) {
    try {
      if (url !== "/sdk" || headers.soapaction !== '"urn:vim25/7.0.0.0"') {
        throw new Refusal("InvalidRequest", "Not a call of API 7.0 at /sdk");
      }
      // vSphere 8's schema has one more field in every device.
      for (const { children } of request.walk()) {
        const index = children.findIndex(({ name }) => name === "numaNode");
        if (children[index - 1]?.name === "unitNumber") children.splice(index, 1);
      }
      checkRequest(request);
    } catch (error) {
      this.violations.push((error as Error).message);
      throw error;
    }
  }
}

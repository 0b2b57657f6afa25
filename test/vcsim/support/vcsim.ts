import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import type { IncomingHttpHeaders } from "node:http";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { Pool } from "undici";
import { fromEnvelope, type Node, node, ref, Refusal, toEnvelope } from "./xml";

const PROGRAM = fileURLToPath(new URL("../../../.cache/vcsim", import.meta.url));

export const LOGIN = { userName: "tester@vsphere.local", password: "s3cret <&> pass" };

export interface VcsimOptions {
  esxi?: boolean;
  clusters?: number;
}

export interface Reply {
  body: Node;
  setCookie?: string;
}

/** The simulator's process, and a login of the proxy's own. */
export class Vcsim {
  content!: Node;
  #cookie?: string;

  private constructor(
    private readonly child: ReturnType<typeof spawn>,
    private readonly pool: Pool,
    readonly tls: { cert: string; key: string },
  ) {}

  static async start({ esxi = false, clusters = 1 }: VcsimOptions = {}) {
    if (!existsSync(PROGRAM)) throw new Error("vcsim is not built. Run `npm run test:vsphere`.");
    const args = [
      `-esxi=${esxi}`,
      `-clusters=${clusters}`,
      "-user",
      LOGIN.userName,
      "-password",
      LOGIN.password,
    ];
    const child = spawn(PROGRAM, args, { stdio: ["pipe", "pipe", "ignore"] });
    const [line] = await once(createInterface(child.stdout), "line", { signal: AbortSignal.timeout(60_000) });
    const { origin, cert, key } = JSON.parse(line);
    const vcsim = new Vcsim(child, new Pool(origin, { connect: { ca: cert } }), { cert, key });
    vcsim.content = await vcsim.call("RetrieveServiceContent", ref("ServiceInstance", "ServiceInstance"));
    const login = await vcsim.send(node("Login", { _this: vcsim.content.get("sessionManager"), ...LOGIN }));
    vcsim.#cookie = login.setCookie?.split(";")[0];
    return vcsim;
  }

  async stop() {
    await this.pool.destroy();
    const exited = once(this.child, "exit");
    this.child.stdin?.end();
    await exited;
  }

  async send(request: Node, cookie?: string): Promise<Reply> {
    const headers = { "content-type": "text/xml", cookie };
    const reply = await this.pool.request({
      method: "POST",
      path: "/sdk",
      headers,
      body: toEnvelope(request),
    });
    return { body: fromEnvelope(await reply.body.text()), setCookie: reply.headers["set-cookie"] as string };
  }

  /** A request to the REST API. */
  async request(method: string, path: string, headers: IncomingHttpHeaders, body?: string) {
    const reply = await this.pool.request({ method, path, headers, body });
    return { status: reply.statusCode, text: await reply.body.text() };
  }

  sendAsProxy(request: Node) {
    return this.send(request, this.#cookie);
  }

  async call(method: string, target: Node, args: Record<string, unknown> = {}) {
    const { body } = await this.sendAsProxy(node(method, { _this: target, ...args }));
    if (body.name !== "Fault") return body.find("returnval") ?? body;
    const [fault] = body.get("detail").children;
    throw new Refusal(fault?.type ?? "SystemError", body.value("faultstring"));
  }

  /** vcsim's tasks end before the call that starts them returns. */
  async task(method: string, target: Node, args: Record<string, unknown> = {}) {
    const { info } = await this.read(await this.call(method, target, args), ["info"]);
    if (info.value("state") === "success") return info.find("result");
    throw new Refusal(info.get("error.fault").type as string, info.value("error.localizedMessage"));
  }

  async read(target: Node, paths: string[]) {
    const result = await this.call("RetrievePropertiesEx", this.content.get("propertyCollector"), {
      specSet: { propSet: { type: target.kind, pathSet: paths }, objectSet: { obj: target } },
      options: {},
    });
    return propertiesOf(result.get("objects"));
  }

  async list(type: string, paths: string[]) {
    const args = { container: this.content.get("rootFolder"), type, recursive: true };
    const view = await this.call("CreateContainerView", this.content.get("viewManager"), args);
    const selectSet = { $type: "TraversalSpec", type: "ContainerView", path: "view" };
    const result = await this.call("RetrievePropertiesEx", this.content.get("propertyCollector"), {
      specSet: { propSet: { type, pathSet: paths }, objectSet: { obj: view, skip: true, selectSet } },
      options: {},
    });
    await this.call("DestroyView", view);
    return result
      .all("objects")
      .map((object) => ({ ...propertiesOf(object), ref: object.get("obj") }) as Record<string, Node>);
  }
}

function propertiesOf(object: Node): Record<string, Node> {
  return Object.fromEntries(object.all("propSet").map((each) => [each.value("name"), each.find("val")]));
}

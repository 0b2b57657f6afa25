// What the vSphere provider asks of a vCenter beyond what our own driver does, in front of the same corrected vcsim.
import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { text as readText } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished } from "vitest";
import { isNic } from "../vcsim/support/machines";
import type { Vcenter } from "../vcsim/support/vcenter";
import { LOGIN, type Reply } from "../vcsim/support/vcsim";
import { fromEnvelope, type Node, node, ref, Refusal, toEnvelope, typed } from "../vcsim/support/xml";

const FIRST_NIC_UNIT = 7;

const answer = (request: Node, returnval?: unknown): Reply => ({
  body: node(`${request.name}Response`, { returnval }),
});

/** Serves `vcenter` until the test ends, and gives the provider's environment. */
export async function serveProvider(vcenter: Vcenter) {
  const api = new ProviderApi(vcenter);
  const server = createServer(vcenter.vcsim.tls, (request, response) => {
    serve(api, request, response).catch((error) =>
      response.writeHead(400, String(error).slice(0, 200)).end(),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return {
    VSPHERE_SERVER: `127.0.0.1:${(server.address() as AddressInfo).port}`,
    VSPHERE_USER: LOGIN.userName,
    VSPHERE_PASSWORD: LOGIN.password,
    VSPHERE_ALLOW_UNVERIFIED_SSL: "true",
  };
}

async function serve(api: ProviderApi, incoming: IncomingMessage, response: ServerResponse) {
  const { url = "", headers } = incoming;
  const text = await readText(incoming);
  if (url.startsWith("/rest/")) {
    const rest = await api.vcenter.rest.serve(incoming, text);
    return void response.writeHead(rest?.status ?? 500).end(rest?.text);
  }
  const reply = await api.handle(fromEnvelope(text), headers.cookie);
  const replyHeaders = {
    "content-type": "text/xml",
    ...(reply.setCookie && { "set-cookie": reply.setCookie }),
  };
  const envelope = toEnvelope(reply.body);
  response
    .writeHead(reply.body.name === "Fault" ? 500 : 200, replyHeaders)
    .end(url.startsWith("/pbm") ? envelope.replace("urn:vim25", "urn:pbm") : envelope);
}

class ProviderApi {
  readonly #tasks = new Map<string, object>();
  /** The latest filter of each property collector. The tests change one VM at a time. */
  readonly #filters = new Map<string, Node>();

  constructor(readonly vcenter: Vcenter) {}

  async handle(request: Node, cookie?: string): Promise<Reply> {
    if (request.name.endsWith("_Task")) return answer(request, await this.#perform(request));
    switch (request.name) {
      case "PbmRetrieveServiceContent":
        return answer(request, { profileManager: ref("PbmProfileProfileManager", "ProfileManager") });
      case "CreateFilter":
        this.#filters.set(request.get("_this").text, request.get("spec"));
        return answer(request, ref("PropertyFilter", "filter"));
      case "PbmQueryAssociatedProfile":
      case "DestroyPropertyFilter":
        return answer(request);
      case "DVSManagerLookupDvPortGroup":
        return answer(request, ref("DistributedVirtualPortgroup", request.get("portgroupKey").text));
      case "WaitForUpdatesEx":
        return answer(request, await this.#updates(request));
      default: {
        // vSphere finds an object by its base type too.
        const target = request.find("specSet.objectSet.obj");
        if (target?.kind === "ComputeResource") target.kind = "ClusterComputeResource";
        const reply = await this.vcenter.exclusively(() => this.vcenter.vcsim.send(request, cookie));
        await this.#correct(reply.body);
        return reply;
      }
    }
  }

  async #perform(request: Node) {
    const id = `task-${this.#tasks.size + 1}`;
    try {
      const result = await this.vcenter.exclusively(async () => {
        await this.#complete(request);
        return this.vcenter.perform(request);
      });
      this.#tasks.set(id, { state: "success", result: result ?? undefined });
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      error.message = `${error.type}: ${error.message}`;
      this.#tasks.set(id, { state: "error", error: error.asLocalizedFault() });
    }
    return ref("Task", id);
  }

  /** The provider leaves a new NIC's place to vSphere. */
  async #complete(request: Node) {
    const changes = (request.find("spec") ?? request.find("config"))?.all("deviceChange") ?? [];
    const isNew = request.name === "CreateVM_Task";
    const added = changes
      .filter((change) => change.value("operation") === "add")
      .map((each) => each.get("device"));
    if (!added.some(isNic)) return;
    const devices = isNew ? [] : (await this.vcenter.machines.hardwareOf(request.get("_this"))).devices;
    const taken = new Set(devices.filter(isNic).map((nic) => nic.number("unitNumber")));
    let unitNumber = FIRST_NIC_UNIT;
    for (const nic of added.filter(isNic)) {
      while (taken.has(unitNumber)) unitNumber++;
      nic.set({ controllerKey: 100, unitNumber: unitNumber++ });
    }
  }

  async #updates(request: Node) {
    if (request.value("version")) await sleep(100);
    const filter = this.#filters.get(request.get("_this").text) as Node;
    const obj = filter.get("objectSet.obj");
    const paths = filter.get("propSet").all("pathSet");
    const values =
      obj.kind === "Task"
        ? { info: { $type: "TaskInfo", key: obj.text, task: obj, ...this.#tasks.get(obj.text) } }
        : await this.vcenter.vcsim.read(
            obj,
            paths.map(({ text }) => text),
          );
    const changeSet = Object.entries(values).map(([name, val]) => ({ name, op: "assign", val }));
    const objectSet = { kind: "enter", obj, changeSet };
    return { version: "1", filterSet: { filter: ref("PropertyFilter", "filter"), objectSet } };
  }

  /** Adds what vSphere always reports and vcsim does not. The provider crashes without some of it. */
  async #correct(reply: Node) {
    const { machines, vcsim } = this.vcenter;
    for (const object of reply.find("returnval")?.all("objects") ?? []) {
      const vm = object.get("obj");
      if (vm.kind !== "VirtualMachine") continue;
      const valueOf = (name: string) =>
        object
          .all("propSet")
          .find((each) => each.value("name") === name)
          ?.find("val");
      const config = valueOf("config");
      if (!config) continue;
      const { annotation, extraConfig } = machines.keptOf(vm);
      config.set({
        annotation,
        extraConfig: [...extraConfig].map(([key, value]) => ({ key, value: typed("xsd:string", value) })),
        swapPlacement: "inherit",
      });
      const isOn = valueOf("runtime")?.value("powerState") === "poweredOn";
      valueOf("guest")?.set({ toolsRunningStatus: isOn ? "guestToolsRunning" : "guestToolsNotRunning" });
      const networks = await vcsim.list("Network", ["name"]);
      const devices = config.get("hardware").all("device");
      for (const device of devices.filter((each) => each.find("sharedBus")))
        device.set({ scsiCtlrUnitNumber: 7 });
      for (const nic of devices.filter(isNic)) {
        const network = networks.find(({ name }) => name.text === nic.value("backing.deviceName"));
        if (network) nic.get("backing").set({ network: network.ref });
        nic.set({
          resourceAllocation: { reservation: 0, share: { shares: 50, level: "normal" }, limit: -1 },
        });
      }
    }
  }
}

// vcsim's REST API, with its gaps filled, and someone else who uses it.
import type { IncomingMessage } from "node:http";
import type { Vcenter } from "./vcenter";
import { LOGIN } from "./vcsim";
import { type Node, ref } from "./xml";

const SESSION = "vmware-api-session-id";
const TAGGING = "com/vmware/cis/tagging";
const LIBRARY = "com/vmware/content/library";
const BASIC = `Basic ${btoa(`${LOGIN.userName}:${LOGIN.password}`)}`;

const item = (id: number, type: number, more: string) =>
  `<Item><InstanceID>${id}</InstanceID><ElementName>${id}</ElementName><ResourceType>${type}</ResourceType>${more}</Item>`;

/** A 3G disk and a NIC. */
const OVF = `<Envelope><References><File id="file" href="disk.vmdk" size="1"/></References>
<DiskSection><Disk diskId="disk" fileRef="file" capacity="3" capacityAllocationUnits="byte * 2^30"/></DiskSection>
<NetworkSection><Network name="bridged"/></NetworkSection>
<VirtualSystem id="vm"><VirtualHardwareSection><System/>
${item(1, 4, "<VirtualQuantity>1024</VirtualQuantity>")}
${item(2, 6, "<ResourceSubType>lsilogic</ResourceSubType>")}
${item(3, 17, "<Parent>2</Parent><HostResource>ovf:/disk/disk</HostResource>")}
${item(4, 10, "<ResourceSubType>vmxnet3</ResourceSubType><Connection>bridged</Connection>")}
</VirtualHardwareSection></VirtualSystem></Envelope>`;

const value = (found: unknown) => ({ status: 200, text: JSON.stringify({ value: found }) });

export class Rest {
  /** Each as "METHOD path". */
  readonly requests: string[] = [];
  /** The connection drops after the next call that matches. */
  losesReply?: RegExp;
  namesTemplates = true;
  readonly sessions = new Set<string>();
  /** By the item's id. vcsim does not say which template is behind an item. */
  readonly #templates = new Map<string, string>();
  #own?: string;

  constructor(private readonly vcenter: Vcenter) {}

  /** Undefined for a reply that is lost. */
  async serve({ method = "", url = "", headers }: IncomingMessage, body: string) {
    this.requests.push(`${method} ${url}`);
    const session = String(headers[SESSION]);
    const isLogin = method === "POST" && url.endsWith("/session");
    // vcsim takes any password.
    if (isLogin ? headers.authorization !== BASIC : !this.sessions.has(session))
      return { status: 401, text: "" };
    const template = this.#templates.get(/library-items\/(.*)/.exec(url)?.[1] ?? "");
    if (template) return value(this.namesTemplates ? { vm_template: template } : {});
    if (url.endsWith("~action=filter")) return value({ networks: ["bridged"] });

    const { vcsim, machines } = this.vcenter;
    const reply = await this.vcenter.exclusively(async () => {
      const passed = await vcsim.request(
        method,
        url,
        { [SESSION]: session, authorization: BASIC },
        body || undefined,
      );
      const made = url.endsWith("~action=deploy") && JSON.parse(passed.text).value.resource_id;
      if (made) await machines.register(ref(made.type, made.id), JSON.parse(body).deployment_spec);
      return passed;
    });
    if (isLogin) this.sessions.add(JSON.parse(reply.text).value);
    if (method === "DELETE") this.sessions.delete(session);
    if (!this.losesReply?.test(url)) return reply;
    this.losesReply = undefined;
    return undefined;
  }

  async #call(path: string, body?: object | string, method = body ? "POST" : "GET") {
    const { vcsim } = this.vcenter;
    const login = () => vcsim.request("POST", "/rest/com/vmware/cis/session", { authorization: BASIC });
    this.#own ??= JSON.parse((await login()).text).value;
    const sent = typeof body === "object" ? JSON.stringify(body) : body;
    const { status, text } = await vcsim.request(method, `/rest/${path}`, { [SESSION]: this.#own }, sent);
    if (status !== 200) throw new Error(`${path}: ${status} ${text}`);
    return text && JSON.parse(text).value;
  }

  /** Resolves to the ids of its tags. */
  async addCategory(name: string, tags: string[], cardinality = "MULTIPLE") {
    const category_id = await this.#call(`${TAGGING}/category`, { create_spec: { name, cardinality } });
    return Promise.all(
      tags.map((tag) => this.#call(`${TAGGING}/tag`, { create_spec: { name: tag, category_id } })),
    );
  }

  attach(tag: string, vm: Node) {
    return this.#call(`${TAGGING}/tag-association/id:${tag}?~action=attach`, {
      object_id: { type: vm.kind, id: vm.text },
    });
  }

  /** Each as "category/name": those of one VM, or all that exist. */
  async tags(vm?: Node) {
    const ids = await (vm
      ? this.#call(`${TAGGING}/tag-association?~action=list-attached-tags`, {
          object_id: { type: vm.kind, id: vm.text },
        })
      : this.#call(`${TAGGING}/tag`));
    const nameOf = async (id: string) => {
      const tag = await this.#call(`${TAGGING}/tag/id:${id}`);
      return `${(await this.#call(`${TAGGING}/category/id:${tag.category_id}`)).name}/${tag.name}`;
    };
    return (await Promise.all<string>((ids || []).map(nameOf))).toSorted();
  }

  /** With the items "package" (OVF), "golden" (this VM template) and "installer" (an ISO). */
  async addLibrary(name: string, datastore: Node, template: Node) {
    const storage_backings = [{ type: "DATASTORE", datastore_id: datastore.text }];
    const library_id = await this.#call("com/vmware/content/local-library", {
      create_spec: { name, type: "LOCAL", storage_backings },
    });
    const add = (itemName: string, type: string) =>
      this.#call(`${LIBRARY}/item`, { create_spec: { name: itemName, type, library_id } });
    await add("installer", "iso");
    this.#templates.set(await add("golden", "vm-template"), template.text);
    const session = await this.#call(`${LIBRARY}/item/update-session`, {
      create_spec: { library_item_id: await add("package", "ovf") },
    });
    const file_spec = { name: "package.ovf", source_type: "PUSH" };
    const file = await this.#call(`${LIBRARY}/item/updatesession/file/id:${session}?~action=add`, {
      file_spec,
    });
    await this.#call(new URL(file.upload_endpoint.uri).pathname.slice("/rest/".length), OVF, "PUT");
  }
}

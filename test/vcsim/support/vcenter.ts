// vcsim with its gaps filled: paging, tasks that take time, changeVersion, guests, and vSphere's refusals.
import type { Datastores } from "./datastores";
import { Events } from "./events";
import { Guests } from "./guests";
import { isNic, Machines } from "./machines";
import { questionFor, Questions } from "./questions";
import { Rest } from "./rest";
import { hotAddLimit } from "./rules";
import type { Reply, Vcsim } from "./vcsim";
import { Vsan } from "./vsan";
import { type Node, node, ref, Refusal, typed } from "./xml";

interface Task {
  target: string;
  /** Reads of the task that still find it running. */
  pollsLeft: number;
  outcome?: { state: "success"; result?: Node } | { state: "error"; error: unknown };
}

/** Replaces or delays the work of a task. */
export type TaskWrapper = (work: () => Promise<Node | void>) => Promise<Node | void>;

const answer = (request: Node, returnval?: unknown): Reply => ({
  body: node(`${request.name}Response`, { returnval }),
});

export class Vcenter {
  readonly guests = new Guests();
  readonly events = new Events(this.guests);
  readonly rest: Rest = new Rest(this);
  readonly vsan = new Vsan();
  readonly machines: Machines;
  /** The types or ids of what the user may not see. vCenter leaves those out. */
  readonly unseen = new Set<string>();
  /** What the user lacks: each a privilege, or "ID PRIVILEGE" for one object. */
  readonly denied = new Set<string>();
  /** By the host's id, that of a network which it does not have. vcsim gives a whole cluster the same ones. */
  readonly lacksNetwork = new Map<string, string>();
  /** In bytes, by the datastore's name. */
  readonly freeSpace = new Map<string, number>();
  /** It gives one advanced setting by its key, as vCenter does and vcsim does not. */
  knowsKeyedPaths = true;
  /** As vSphere 8 does when it answers in its own version. */
  addsNumaNode = false;
  pageSize = 3;
  /** Properties that cannot be read, by the id of their object. */
  readonly hidden = new Map<string, Refusal>();
  /** The ids of VMs that are listed, as a clone in progress is, without a config. */
  readonly unfinished = new Set<string>();
  /** Values of `runtime.connectionState`, by the id of their VM or host. */
  readonly connectionStates = new Map<string, string>();

  readonly #questions = new Questions();
  readonly #sessions = new Map<string, string>();
  readonly #tasks = new Map<string, Task>();
  readonly #pages = new Map<string, Node[]>();
  #queue: Promise<unknown> = Promise.resolve();
  #count = 0;

  constructor(
    readonly vcsim: Vcsim,
    readonly datastores: Datastores,
  ) {
    this.machines = new Machines(vcsim, datastores);
  }

  /** Some of the work takes several calls to vcsim, and nobody may see it half done. */
  exclusively<Result>(work: () => Promise<Result>) {
    const result = this.#queue.then(work);
    this.#queue = result.catch(() => undefined);
    return result;
  }

  get loginCount() {
    return this.#sessions.size;
  }

  async expireLogins() {
    const sessionId = [...this.#sessions.values()];
    this.#sessions.clear();
    await this.vcsim.call("TerminateSession", this.vcsim.content.get("sessionManager"), { sessionId });
  }

  async handle(request: Node, cookie = "", wrapper?: TaskWrapper): Promise<Reply> {
    const isLoggedIn = this.#sessions.has(cookie);
    if (isLoggedIn && request.name.endsWith("_Task")) return this.#startTask(request, wrapper);
    return this.exclusively(async () => {
      if (request.name === "Logout") this.#sessions.delete(cookie);
      if (isLoggedIn) return this.#call(request, cookie);
      if (request.find("specSet.objectSet.obj")?.kind === "Task") throw new Refusal("NotAuthenticated");
      const reply = await this.vcsim.send(request, cookie || undefined);
      if (reply.setCookie)
        this.#sessions.set(reply.setCookie.split(";")[0], reply.body.get("returnval.key").text);
      return reply;
    });
  }

  async #call(request: Node, cookie: string): Promise<Reply> {
    if (request.name === "ContinueRetrievePropertiesEx") {
      return this.#page(request, this.#pages.get(request.get("token").text) ?? []);
    }
    if (request.name === "ShutdownGuest") {
      const guest = this.guests.of((await this.vcsim.read(request.get("_this"), ["name"])).name.text);
      if (!guest.hasTools) throw new Refusal("ToolsUnavailable", "VMware Tools is not running");
      if (guest.ignoresShutdown) return answer(request);
    }
    const own = this.#ownAnswer(request);
    if (own) return own;
    const first = request.find("specSet.objectSet.obj");
    if (first?.kind === "Task")
      return answer(request, {
        objects: request
          .get("specSet")
          .all("objectSet")
          .map((each) => this.#readTask(each.get("obj"))),
      });

    const reply = await this.vcsim.send(request, cookie);
    if (reply.body.name !== "RetrievePropertiesExResponse") return reply;
    const isSeen = (obj: Node) => !this.unseen.has(obj.text) && !this.unseen.has(obj.kind as string);
    const objects = (reply.body.find("returnval")?.all("objects") ?? []).filter((each) =>
      isSeen(each.get("obj")),
    );
    for (const object of objects) await this.#correct(object, request.get("specSet"));
    return this.#page(request, objects);
  }

  /** The calls that vcsim lacks, or always says yes to. */
  #ownAnswer(request: Node) {
    switch (request.name) {
      case "QueryEvents":
        return answer(request, this.events.query(request.get("filter")));
      case "AnswerVM":
        return answer(request, this.#questions.answer(request));
      case "HasPrivilegeOnEntities": {
        const isOurs = [...this.#sessions.values()].includes(request.get("sessionId").text);
        const isGranted = (id: string, privId: string) =>
          isOurs && !this.denied.has(privId) && !this.denied.has(`${id} ${privId}`);
        const of = (entity: Node) => ({
          entity,
          privAvailability: request
            .all("privId")
            .map(({ text }) => ({ privId: text, isGranted: isGranted(entity.text, text) })),
        });
        return answer(request, request.all("entity").map(of));
      }
      case "CreateDirectory": {
        const name = request.get("displayName").text;
        const folder = `[${this.datastores.nameOf(request.get("datastore"))}] ${name}`;
        if (this.datastores.exists(folder)) throw new Refusal("FileAlreadyExists");
        this.datastores.write(`${folder}/.vsan`, "");
        return answer(request, `/vmfs/volumes/vsan:52/${this.vsan.uuidOf(name)}`);
      }
      case "MakeDirectory":
        if (this.vsan.datastores.has(/\[(.*?)\]/.exec(request.get("name").text)?.[1] ?? ""))
          throw new Refusal("CannotCreateFile");
    }
    return undefined;
  }

  #page(request: Node, objects: Node[]) {
    const token = objects.length > this.pageSize ? String(++this.#count) : undefined;
    if (token) this.#pages.set(token, objects.slice(this.pageSize));
    return answer(
      request,
      objects.length > 0 ? { token, objects: objects.slice(0, this.pageSize) } : undefined,
    );
  }

  async #correct(object: Node, filter: Node) {
    const target = object.get("obj");
    const paths = filter
      .all("propSet")
      .filter((each) => each.value("type") === target.kind)
      .flatMap((each) => each.all("pathSet").map(({ text }) => text));
    const fault = this.hidden.get(target.text)?.asLocalizedFault();
    if (fault)
      return void object.set({ propSet: undefined, missingSet: paths.map((path) => ({ path, fault })) });

    const networks = object
      .all("propSet")
      .find((each) => each.value("name") === "network")
      ?.find("val");
    if (networks)
      networks.children = networks.children.filter(({ text }) => text !== this.lacksNetwork.get(target.text));
    const state = this.connectionStates.get(target.text);
    const overlay: Record<string, Node | undefined> = {
      ...(target.kind === "VirtualMachine" && (await this.#vmProperties(target, paths))),
      ...(target.kind === "Datastore" && this.#datastoreProperties(target)),
      ...(this.unfinished.has(target.text) &&
        Object.fromEntries(
          paths.filter((path) => path.startsWith("config.")).map((path) => [path, undefined]),
        )),
      ...(state && { "runtime.connectionState": typed("xsd:string", state) }),
    };
    const corrected = paths.filter((path) => path in overlay);
    const properties = [
      ...object
        .all("propSet")
        .filter((each) => each.find("val") && !corrected.includes(each.get("name").text)),
      ...corrected.filter((name) => overlay[name]).map((name) => ({ name, val: overlay[name] })),
    ];
    const missingSet = object.all("missingSet").filter((each) => !corrected.includes(each.get("path").text));
    object.set({ propSet: properties, missingSet });
    for (const device of this.addsNumaNode ? object.walk() : []) {
      const index = device.children.findIndex(({ name }) => name === "unitNumber");
      if (index >= 0) device.children.splice(index + 1, 0, node("numaNode", -1));
    }
  }

  #datastoreProperties(datastore: Node) {
    const name = this.datastores.nameOf(datastore) as string;
    const isVsan = this.vsan.datastores.has(name);
    return {
      "summary.type": typed("xsd:string", isVsan ? "vsan" : "VMFS"),
      "summary.freeSpace": typed("xsd:long", this.freeSpace.get(name) ?? 2 ** 42),
      "capability.topLevelDirectoryCreateSupported": typed("xsd:boolean", !isVsan),
    };
  }

  async #vmProperties(vm: Node, paths: string[]) {
    const { changeVersion, annotation, extraConfig, hasVapp, startedWithMb } = this.machines.keptOf(vm);
    const keyed = (this.knowsKeyedPaths ? paths : []).flatMap((path) => {
      const key = /^config\.extraConfig\["(.*)"\]$/.exec(path)?.[1];
      const value = extraConfig.has(key as string) && typed("xsd:string", extraConfig.get(key as string));
      return key ? [[path, value ? node("val", { $type: "OptionValue", key, value }) : undefined]] : [];
    });
    const OptionValue = [...extraConfig].map(([key, value]) => ({ key, value: typed("xsd:string", value) }));
    const running = [...this.#tasks].filter(([, task]) => task.target === vm.text && !task.outcome);
    const ManagedObjectReference = running.map(([id]) => ref("Task", id));
    return {
      ...Object.fromEntries(keyed),
      "config.vAppConfig": hasVapp
        ? node("val", { $type: "VmConfigInfo", installBootRequired: false })
        : undefined,
      "config.hotPlugMemoryLimit": startedWithMb && typed("xsd:long", hotAddLimit(startedWithMb)),
      "config.hotPlugMemoryIncrementSize": startedWithMb && typed("xsd:long", 128),
      "runtime.question": this.#questions.of(vm),
      "config.changeVersion": typed("xsd:string", changeVersion),
      "config.annotation": typed("xsd:string", annotation),
      "config.extraConfig": node("val", { $type: "ArrayOfOptionValue", OptionValue }),
      recentTask: node("val", { $type: "ArrayOfManagedObjectReference", ManagedObjectReference }),
      ...(paths.some((path) => path.startsWith("guest.")) && (await this.#guestProperties(vm, paths))),
    };
  }

  async #guestProperties(vm: Node, paths: string[]) {
    const { config, devices, isOn } = await this.machines.hardwareOf(vm);
    const nics = devices.filter(isNic).toSorted((a, b) => a.number("unitNumber") - b.number("unitNumber"));
    const macs = nics.map((nic) => nic.get("macAddress").text);
    return this.guests.properties({ name: config.get("name").text, isOn, macs }, paths);
  }

  async #startTask(request: Node, wrapper?: TaskWrapper) {
    const id = `task-${++this.#count}`;
    const target = request.get("_this").text;
    const isBusy =
      request.get("_this").kind === "VirtualMachine" &&
      request.name !== "CloneVM_Task" &&
      [...this.#tasks.values()].some((other) => other.target === target && !other.outcome);
    const question = await this.exclusively(() => questionFor(request, this.machines, this.guests));
    const task: Task = { target, pollsLeft: 1 };
    this.#tasks.set(id, task);
    const work = () => this.exclusively(() => this.perform(request));
    const start = async () => {
      if (isBusy) throw new Refusal("TaskInProgress", "Another task is already in progress.");
      if (question) await this.#questions.ask(request.get("_this"), ...question);
      return wrapper ? wrapper(work) : work();
    };
    const ended = start().then(
      (result) => (task.outcome = { state: "success", result: result ?? undefined }),
      (error) => {
        const refusal = error instanceof Refusal ? error : new Refusal("SystemError", String(error.stack));
        task.outcome = { state: "error", error: refusal.asLocalizedFault() };
      },
    );
    if (!wrapper && !question) await ended;
    return answer(request, ref("Task", id));
  }

  #readTask(obj: Node) {
    const task = this.#tasks.get(obj.text);
    if (!task) throw new Refusal("ManagedObjectNotFound");
    this.#questions.timePasses(task.target);
    const outcome = (task.pollsLeft-- <= 0 && task.outcome) || { state: "running" };
    return { obj, propSet: { name: "info", val: { $type: "TaskInfo", key: obj.text, ...outcome } } };
  }

  /** The work of a task. */
  async perform(request: Node): Promise<Node | void> {
    const target = request.get("_this");
    const { machines } = this;
    switch (request.name) {
      case "CreateVM_Task":
        return machines.create(target, request.get("config"), {
          pool: request.get("pool"),
          host: request.find("host"),
        });
      case "CloneVM_Task":
        if (this.vcsim.content.value("about.apiType") === "HostAgent") throw new Refusal("NotSupported");
        return machines.clone(target, request);
      case "ReconfigVM_Task":
        return machines.reconfigure(target, request.get("spec"));
      case "RelocateVM_Task":
        return machines.relocate(target, request.get("spec"));
      case "CustomizeVM_Task":
        await machines.customize(target, request.get("spec"));
        return this.events.customized(target);
      case "EagerZeroVirtualDisk_Task":
        return void this.datastores.descriptorOf(request.get("name").text);
      case "PowerOnVM_Task":
        return this.events.started(target, await machines.powerOn(target));
      default: {
        // Its `force` has no effect.
        if (request.name === "CopyVirtualDisk_Task" && this.datastores.exists(request.get("destName").text))
          throw new Refusal("FileAlreadyExists");
        const args = Object.fromEntries(request.children.map(({ name }) => [name, request.all(name)]));
        const result = await this.vcsim.task(request.name, target, args);
        if (request.name === "SearchDatastore_Task") this.#addCapacities(result as Node);
        if (request.name === "SearchDatastoreSubFolders_Task")
          for (const each of (result as Node).children) this.#addCapacities(each);
        return result;
      }
    }
  }

  #addCapacities(result: Node) {
    const isBroken = (file: Node) =>
      this.datastores.isBroken(`${result.value("folderPath")}/${file.value("path")}`);
    result.set({
      file: result.all("file").filter((file) => file.type !== "VmDiskFileInfo" || !isBroken(file)),
    });
    for (const file of result.all("file").filter(({ type }) => type === "VmDiskFileInfo")) {
      const { capacityKb } = this.datastores.descriptorOf(
        `${result.value("folderPath")}/${file.value("path")}`,
      );
      file.set({ capacityKb });
    }
  }
}

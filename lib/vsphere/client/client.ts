import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import type { Permit } from "../../engine/gate/gate";
import type { ConnectionSpec } from "../../spec/cluster";
import type { Environment } from "../../spec/secret";
import { data, type Ref } from "../data";
import { decode, ref } from "./decode";
import { ignoreFault, refusal, VsphereError } from "./faults";
import { type ManagedObject, readContainer, retrieve, type Selection, type Sender } from "./properties";
import { type RestCall, RestSession } from "./rest";
import { type ServiceContent, Authenticator } from "./session";
import { resolveSettings } from "./settings";
import { awaitTask, type TaskCall } from "./tasks";
import { type Call, Transport } from "./transport";

const READ_BACK_OFF_MS = [250, 750, 2000, 5000];
const MAX_REQUESTS_AT_ONCE = 16;
const GONE = "ManagedObjectNotFound";

const exists = ({ unreadable }: ManagedObject): boolean => unreadable?.type !== GONE;

/** Any other task needs a permit. Ours never ask these to erase a file. */
type HarmlessTask =
  `${"CloneVM" | "CreateVM" | "CustomizeVM" | "EagerZeroVirtualDisk" | "MoveIntoFolder" | "PowerOffVM" | "PowerOnVM" | "ReconfigVM" | "RelocateVM" | "SearchDatastore" | "SearchDatastoreSubFolders"}_Task`;

/** vSphere's API. It checks its settings at once, and logs in at the first call. */
export class VsphereClient {
  readonly endpoint: string;
  // Private to the runtime too, so that printing a client shows no credentials.
  readonly #transport: Transport;
  readonly #authenticator: Authenticator;
  readonly #rest: RestSession;
  readonly #limit = pLimit(MAX_REQUESTS_AT_ONCE);
  readonly #pace: number;

  /** `pace` multiplies every back-off and poll delay. */
  constructor(connection: ConnectionSpec, env: Environment, { pace = 1 }: { pace?: number } = {}) {
    const settings = resolveSettings(connection, env);
    this.endpoint = settings.service.url.origin;
    this.#transport = new Transport(settings);
    this.#authenticator = new Authenticator(this.#transport, settings.login);
    this.#rest = new RestSession(this.#transport, settings.login);
    this.#pace = pace;
  }

  services(): Promise<ServiceContent> {
    return this.#run(true, (_send, content) => Promise.resolve(content));
  }

  /** Resolves to the method's return value. A call that is not a read is sent again only after a new login. */
  call<Method extends string>(
    call: Call & { readonly method: Exclude<Method, `${string}_Task`> },
  ): Promise<unknown> {
    return this.#call(call);
  }

  #call(call: Call): Promise<unknown> {
    return this.#run(call.isRead ?? false, (send) => send(call));
  }

  /** Ours never ask it to delete anything. */
  rest(call: RestCall): Promise<unknown> {
    return this.#run(call.isRead ?? !call.body, () => this.#limit(() => this.#rest.send(call)));
  }

  /** Starts a task, and resolves to its result. */
  runTask(call: TaskCall & { readonly method: HarmlessTask }): Promise<unknown> {
    return this.#runTask(call);
  }

  /** As `runTask`, for one that destroys or writes over these things. */
  erase(permit: Permit, things: readonly [string, ...string[]], call: TaskCall): Promise<unknown> {
    permit.demand(things);
    return this.#runTask(call);
  }

  async #runTask(call: TaskCall): Promise<unknown> {
    return awaitTask(this, decode(ref, await this.#call(call), call.method), call);
  }

  /** Fails with `ManagedObjectNotFound` if the object is gone. */
  async read(target: Ref, paths: readonly string[]): Promise<ManagedObject> {
    const [found] = await this.readMany([target], { [target.$ref]: paths });
    if (found) return found;
    // vCenter leaves out what the user may not see, which is not the same as gone.
    const details = { privilegeId: "System.Read" };
    throw refusal(`Reading ${target.id}`, { type: "NoPermission", message: "", details });
  }

  /** Leaves out those that are gone. One of them fails the whole call, so then each half is read by itself. */
  async readExisting(targets: readonly Ref[], selection: Selection): Promise<ManagedObject[]> {
    const found = await this.readMany(targets, selection).catch(ignoreFault(GONE));
    if (found) return found.filter(exists);
    if (targets.length === 1) return [];
    const halves = [targets.slice(0, targets.length / 2), targets.slice(targets.length / 2)];
    return (await Promise.all(halves.map((half) => this.readExisting(half, selection)))).flat();
  }

  readMany(targets: readonly Ref[], selection: Selection): Promise<ManagedObject[]> {
    if (targets.length === 0) return Promise.resolve([]);
    const objectSet = targets.map((obj) => data("ObjectSpec", { obj }));
    return this.#run(true, (send, content) => retrieve(send, content, objectSet, selection));
  }

  /** vCenter fails the whole listing if anything in it is deleted meanwhile, so it is then made again. */
  async readAll(container: Ref, selection: Selection): Promise<ManagedObject[]> {
    const list = async (): Promise<ManagedObject[]> =>
      (await this.#run(true, (send, content) => readContainer(send, content, container, selection))).filter(
        exists,
      );
    for (const backOff of [0, ...READ_BACK_OFF_MS, ...READ_BACK_OFF_MS]) {
      const found = await list().catch(ignoreFault(GONE));
      if (found) return found;
      await this.pause(backOff);
    }
    return list();
  }

  pause(milliseconds: number): Promise<void> {
    return sleep(milliseconds * this.#pace);
  }

  async close(): Promise<void> {
    await Promise.all([this.#authenticator.logOut(), this.#rest.logOut()]);
    await this.#transport.close();
  }

  async #run<Result>(
    isRead: boolean,
    work: (send: Sender, content: ServiceContent) => Promise<Result>,
  ): Promise<Result> {
    for (let attempt = 0; ; attempt++) {
      try {
        return await this.#authenticator.use(({ content, cookie }) =>
          work(async (call) => (await this.#limit(() => this.#transport.send(call, cookie))).value, content),
        );
      } catch (error) {
        const isBusy = error instanceof VsphereError && error.kind === "busy";
        const backOff = READ_BACK_OFF_MS[attempt];
        if (!isRead || !isBusy || !backOff || !this.#transport.hasConnected) throw error;
        await this.pause(backOff);
      }
    }
  }
}

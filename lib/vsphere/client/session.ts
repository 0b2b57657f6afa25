import { z } from "zod";
import { decode, ref } from "./decode";
import { isFault } from "./faults";
import type { Login } from "./settings";
import type { Transport } from "./transport";

const serviceContent = z.object({
  about: z.object({ apiType: z.string(), instanceUuid: z.string().optional() }),
  rootFolder: ref,
  propertyCollector: ref,
  viewManager: ref,
  sessionManager: ref,
  searchIndex: ref,
  fileManager: ref,
  virtualDiskManager: ref,
  authorizationManager: ref.optional(),
  storageResourceManager: ref.optional(),
  eventManager: ref.optional(),
  datastoreNamespaceManager: ref.optional(),
});

/** The ids of the server's managers, which differ between vCenter and ESXi. */
export type ServiceContent = z.output<typeof serviceContent> & { readonly sessionId: string };

interface Session {
  readonly content: ServiceContent;
  readonly cookie: string;
}

/** One login, shared by all calls, made when it is first needed and again when it has expired. */
export class Authenticator {
  readonly #transport: Transport;
  readonly #login: Login;
  #current?: Promise<Session>;

  constructor(transport: Transport, login: Login) {
    this.#transport = transport;
    this.#login = login;
  }

  /** Work that meets an expired login is done again from its start, since views and paging tokens die with it. */
  async use<Result>(work: (session: Session) => Promise<Result>): Promise<Result> {
    const used = this.#open();
    try {
      return await work(await used);
    } catch (error) {
      if (!isFault(error, "NotAuthenticated")) throw error;
      if (this.#current === used) this.#current = undefined;
      return work(await this.#open());
    }
  }

  /** vCenter allows only so many sessions, and keeps an abandoned one for half an hour. */
  async logOut(): Promise<void> {
    const session = await this.#current?.catch(() => undefined);
    this.#current = undefined;
    if (!session) return;
    const call = { method: "Logout", target: session.content.sessionManager };
    // The work is done, and the session will expire by itself.
    await this.#transport.send(call, session.cookie).catch(() => undefined);
  }

  #open(): Promise<Session> {
    this.#current ??= this.#logIn().catch((error: unknown) => {
      // A refused password is remembered: trying it again for each VM would lock the account.
      if (!isFault(error, "InvalidLogin")) this.#current = undefined;
      throw error;
    });
    return this.#current;
  }

  async #logIn(): Promise<Session> {
    const target = { $ref: "ServiceInstance", id: "ServiceInstance" };
    const { value } = await this.#transport.send({ method: "RetrieveServiceContent", target, isRead: true });
    const content = decode(serviceContent, value, "its services");
    const { userName, password } = this.#login;
    const { cookie = "", value: session } = await this.#transport.send({
      method: "Login",
      target: content.sessionManager,
      args: { userName, password },
      isRead: true,
      secrets: [password],
    });
    const { key } = decode(z.object({ key: z.string() }), session, "the login");
    return { content: { ...content, sessionId: key }, cookie };
  }
}

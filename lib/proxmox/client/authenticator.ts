import { unescape } from "node:querystring";
import { z } from "zod";
import type { Finding } from "../../spec/diagnostic";
import { ProxmoxError } from "./errors";
import type { SecondFactor, Ticket } from "./second-factor";
import type { Login, PasswordLogin } from "./settings";
import { type Call, type Headers, parseData, type Transport } from "./transport";

const ticketReply = z.object({
  ticket: z.string(),
  CSRFPreventionToken: z.string().optional(),
  NeedTFA: z.unknown().optional(),
});

type TicketRequest = Readonly<Record<"username" | "password", string> & { "tfa-challenge"?: string }>;

/** A ticket lasts two hours. */
const RENEW_AFTER_MS = 3_600_000;
const RETRY_RENEWAL_MS = 60_000;

export function isRootLogin(login: Login): boolean {
  if (login.kind === "ticket") return login.ticket.startsWith("PVE:root@pam:");
  return login.kind === "password" && login.username === "root@pam";
}

/** `user@realm`, or `user@realm!token`. */
export function idOfLogin(login: Login): string {
  if (login.kind === "ticket") return unescape(login.ticket.split(":")[1] ?? "");
  return login.kind === "token" ? login.id : login.username;
}

/** Makes calls as the configured user. All calls share one login, however many start at once. */
export class Authenticator {
  private headers?: Promise<Headers>;
  private renewAt = Infinity;

  constructor(
    private readonly transport: Transport,
    private readonly login: Login,
  ) {}

  async call(call: Call, mayRenew = this.login.kind === "password"): Promise<unknown> {
    if (Date.now() >= this.renewAt) [this.headers, this.renewAt] = [undefined, Infinity];
    const used = (this.headers ??= this.authenticate());
    const headers = await used;
    try {
      return await this.transport.call(call, headers);
    } catch (error) {
      if (!isUnauthorized(error)) throw error;
      if (!mayRenew) throw loginError(this.login, error.reason);
      // The ticket has expired. A 401 comes before anything runs, so even a write is safe to send again.
      if (this.headers === used) this.forgetTicket();
      return this.call(call, false);
    }
  }

  private forgetTicket(): void {
    this.headers = undefined;
    if (this.login.kind === "password" && this.login.secondFactor) this.login.secondFactor.ticket = undefined;
  }

  private async authenticate(): Promise<Headers> {
    const { login } = this;
    if (login.kind === "token") return { authorization: `PVEAPIToken=${login.id}=${login.secret}` };
    if (login.kind === "ticket") return ticketHeaders(login.ticket, login.csrfToken);
    try {
      return await this.logIn(login);
    } catch (error) {
      // A refused password is remembered: trying it for every call could get the account locked.
      if (isUnauthorized(error)) throw loginError(login, error.reason);
      if (isBusy(error)) this.headers = undefined;
      throw error;
    }
  }

  private async logIn(login: PasswordLogin): Promise<Headers> {
    const { secondFactor: factor } = login;
    const { ticket, csrfToken } = await (factor ? this.sharedTicket(login, factor) : this.newTicket(login));
    return ticketHeaders(ticket, csrfToken);
  }

  /** A code cannot be used again, so its ticket is renewed while that still serves as a password. */
  private async sharedTicket(login: PasswordLogin, factor: SecondFactor): Promise<Ticket> {
    const held = (factor.ticket ??= this.newTicket(login));
    const ticket = await held.catch((error: unknown) => {
      if (isBusy(error) && factor.ticket === held) factor.ticket = undefined;
      throw error;
    });
    this.renewAt = ticket.issuedAt + RENEW_AFTER_MS;
    if (Date.now() < this.renewAt) return ticket;
    this.renewAt = Infinity;
    if (factor.ticket === held) {
      factor.ticket = this.newTicket({ ...login, password: ticket.ticket }).catch((error: unknown) => {
        if (!isBusy(error)) throw error;
        return { ...ticket, issuedAt: Date.now() - RENEW_AFTER_MS + RETRY_RENEWAL_MS };
      });
    }
    return this.sharedTicket(login, factor);
  }

  private async newTicket({ username, password, secondFactor }: PasswordLogin): Promise<Ticket> {
    let reply = await this.askForTicket({ username, password });
    if (reply.NeedTFA) {
      if (!secondFactor) {
        const fix = "Set PROXMOX_VE_OTP to the current code, or use an API token, which needs none.";
        throw secondFactorError(`Proxmox wants a second factor from ${username}.`, fix);
      }
      const answer = { username, password: secondFactor.response, "tfa-challenge": reply.ticket };
      const answered = await this.askForTicket(answer).catch((error: unknown) => {
        if (!isUnauthorized(error)) throw error;
      });
      if (!answered || answered.NeedTFA) {
        const summary = `Proxmox took the password of ${username}, but refused the code in ${secondFactor.source}.`;
        const fix = "A code is good once, and for about 30 seconds. Set a fresh one, or use an API token.";
        throw secondFactorError(summary, fix);
      }
      reply = answered;
    }
    return { ticket: reply.ticket, csrfToken: reply.CSRFPreventionToken ?? "", issuedAt: Date.now() };
  }

  private async askForTicket(params: TicketRequest): Promise<z.infer<typeof ticketReply>> {
    const { password, "tfa-challenge": challenge } = params;
    const secrets = challenge ? [password, password.replace(/^\w+:/, ""), challenge] : [password];
    const call: Call = { method: "POST", path: "/access/ticket", params, secrets, isRead: true };
    return parseData(call, ticketReply, await this.transport.call(call, {}));
  }
}

function secondFactorError(summary: string, fix: string): ProxmoxError {
  const finding: Finding = { code: "proxmox-login-refused", summary, fix };
  return new ProxmoxError("failed", finding, { reason: "second factor needed" });
}

const isBusy = (error: unknown): boolean => error instanceof ProxmoxError && error.kind === "busy";

function ticketHeaders(ticket: string, csrfToken: string): Headers {
  return { cookie: `PVEAuthCookie=${ticket}`, CSRFPreventionToken: csrfToken };
}

function isUnauthorized(error: unknown): error is ProxmoxError {
  return error instanceof ProxmoxError && error.status === 401;
}

const LOGIN_FIXES: Readonly<Record<Login["kind"], string>> = {
  token: "Check its name and secret, and that neither it nor its user has expired or been disabled.",
  password: "Check the password and the realm, and that the user is enabled.",
  ticket: "A ticket lasts two hours. Get a new one, or use an API token.",
};

function loginError(login: Login, reason: string): ProxmoxError {
  const summary = `Proxmox refused ${describeLogin(login)} (HTTP 401: ${reason}).`;
  const finding: Finding = { code: "proxmox-login-refused", summary, fix: LOGIN_FIXES[login.kind] };
  return new ProxmoxError("failed", finding, { status: 401, reason });
}

function describeLogin(login: Login): string {
  if (login.kind === "token") return `the API token ${login.id}`;
  if (login.kind === "password") return `the login of ${login.username}`;
  return "the ticket in PROXMOX_VE_AUTH_TICKET";
}

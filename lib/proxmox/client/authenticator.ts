import { z } from "zod";
import type { Finding } from "../../spec/diagnostic";
import { ProxmoxError } from "./errors";
import type { Login, PasswordLogin } from "./settings";
import { type Call, type Headers, parseData, type Transport } from "./transport";

const ticketReply = z.object({
  ticket: z.string(),
  CSRFPreventionToken: z.string().optional(),
  NeedTFA: z.unknown().optional(),
});

export function isRootLogin(login: Login): boolean {
  if (login.kind === "ticket") return login.ticket.startsWith("PVE:root@pam:");
  return login.kind === "password" && login.username === "root@pam";
}

/** Makes calls as the configured user. All calls share one login, however many start at once. */
export class Authenticator {
  private headers?: Promise<Headers>;

  constructor(
    private readonly transport: Transport,
    private readonly login: Login,
  ) {}

  async call(call: Call, mayRenew = this.login.kind === "password"): Promise<unknown> {
    const used = (this.headers ??= this.authenticate());
    const headers = await used;
    try {
      return await this.transport.call(call, headers);
    } catch (error) {
      if (!isUnauthorized(error)) throw error;
      if (!mayRenew) throw loginError(this.login, error.reason);
      // The ticket has expired. A 401 comes before anything runs, so even a write is safe to send again.
      if (this.headers === used) this.headers = undefined;
      return this.call(call, false);
    }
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
      if (error instanceof ProxmoxError && error.kind === "busy") this.headers = undefined;
      throw error;
    }
  }

  private async logIn({ username, password, otp }: PasswordLogin): Promise<Headers> {
    const params = { username, password, otp };
    const call: Call = { method: "POST", path: "/access/ticket", params, secrets: [password], isRead: true };
    const reply = parseData(call, ticketReply, await this.transport.call(call, {}));
    if (!reply.NeedTFA) return ticketHeaders(reply.ticket, reply.CSRFPreventionToken ?? "");
    const summary = `Proxmox wants a second factor from ${username}.`;
    const fix = "Use an API token, which needs none.";
    const finding: Finding = { code: "proxmox-login-refused", summary, fix };
    throw new ProxmoxError("failed", finding, { reason: "second factor needed" });
  }
}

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

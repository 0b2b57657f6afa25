import { randomBytes } from "node:crypto";
import { userOf, type Accounts } from "../access/accounts";
import type { Token } from "../access/state";
import type { Clock } from "./clock";
import type { Credentials } from "./state";

export interface Ticket {
  readonly user: string;
  readonly ticket: string;
  readonly csrfToken: string;
  readonly expiresAt: number;
  /** Such a ticket is good for nothing but giving the second factor. */
  readonly needsSecondFactor: boolean;
}

const TICKET_LIFE_MS = 2 * 60 * 60 * 1000;

export const spellToken = ({ id, secret }: Pick<Token, "id" | "secret">): string => `${id}=${secret}`;

/** Checks passwords, API tokens and tickets. */
export class Logins {
  private readonly tickets = new Map<string, Ticket>();

  constructor(
    readonly credentials: Credentials,
    private readonly accounts: Accounts,
    private readonly clock: Clock,
  ) {}

  /** The token that the world was made with. Once it is deleted, this no longer logs in. */
  get firstToken(): Pick<Token, "id" | "secret"> {
    const [first] = this.credentials.tokens;
    return this.accounts.tokens.get(first.id) ?? first;
  }

  verifyToken(spelled: string): Token | undefined {
    const token = this.accounts.tokens.get(spelled.replace(/=[^=]*$/, ""));
    const isGood =
      token && spellToken(token) === spelled && !this.hasExpired(token) && this.isActive(userOf(token.id));
    return isGood ? token : undefined;
  }

  /** A ticket that is still good serves as a password, which is how one is renewed. */
  logIn(user: string, password: string): Ticket | undefined {
    if (this.verifyTicket(password)?.user === user) return this.issue(user, false);
    if (!this.isActive(user) || password !== this.accounts.user(user).password) return undefined;
    return this.issue(user, this.credentials.totp?.[user] !== undefined);
  }

  /** `challenge` is the ticket of the first call, and `response` is `totp:<code>`. */
  finishLogin(user: string, challenge: string, response: string): Ticket | undefined {
    const first = this.unexpired(challenge);
    const isRight =
      first?.needsSecondFactor && first.user === user && response === `totp:${this.credentials.totp?.[user]}`;
    return isRight ? this.issue(user, false) : undefined;
  }

  verifyTicket(value: string): Ticket | undefined {
    const ticket = this.unexpired(value);
    return ticket?.needsSecondFactor ? undefined : ticket;
  }

  expireTickets(): void {
    this.tickets.clear();
  }

  private hasExpired({ expire }: { expire: number }): boolean {
    return expire > 0 && expire * 1000 < this.clock.now();
  }

  private isActive(id: string): boolean {
    const user = this.accounts.users.get(id);
    return user !== undefined && user.enable && !this.hasExpired(user);
  }

  private unexpired(value: string): Ticket | undefined {
    const ticket = this.tickets.get(value);
    return ticket && ticket.expiresAt > this.clock.now() && this.isActive(ticket.user) ? ticket : undefined;
  }

  private issue(user: string, needsSecondFactor: boolean): Ticket {
    const subject = needsSecondFactor ? `!tfa!${encodeURIComponent('{"totp":true}')}` : user;
    const ticket: Ticket = {
      user,
      ticket: `PVE:${subject}:${randomBytes(4).toString("hex")}::${randomBytes(32).toString("base64")}`,
      csrfToken: `${randomBytes(4).toString("hex")}:${randomBytes(16).toString("base64")}`,
      expiresAt: this.clock.now() + TICKET_LIFE_MS,
      needsSecondFactor,
    };
    this.tickets.set(ticket.ticket, ticket);
    return ticket;
  }
}

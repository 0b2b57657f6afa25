import { randomBytes, randomUUID } from "node:crypto";
import { ROOT } from "./caller";
import type { Clock } from "./clock";
import type { Credentials, Token } from "./state";

export interface Ticket {
  readonly user: string;
  readonly ticket: string;
  readonly csrfToken: string;
  readonly expiresAt: number;
  /** Such a ticket is good for nothing but giving the second factor. */
  readonly needsSecondFactor: boolean;
}

const TICKET_LIFE_MS = 2 * 60 * 60 * 1000;

export const userOf = (id: string): string => id.replace(/!.*/, "");

export const spellToken = ({ id, secret }: Token): string => `${id}=${secret}`;

/** Passwords, API tokens and tickets. There are two users, both Administrators: root and the first token's. */
export class Logins {
  private readonly tickets = new Map<string, Ticket>();

  constructor(
    readonly credentials: Credentials,
    private readonly clock: Clock,
  ) {}

  get users(): [string, string] {
    return [userOf(this.credentials.tokens[0].id), ROOT];
  }

  token(id: string): Token | undefined {
    return this.credentials.tokens.find((token) => token.id === id);
  }

  /** Replaces any token with that id. */
  addToken(wanted: Omit<Token, "secret">): Token {
    const token = { ...wanted, secret: randomUUID() };
    const { tokens } = this.credentials;
    const index = tokens.findIndex(({ id }) => id === wanted.id);
    tokens[index < 0 ? tokens.length : index] = token;
    return token;
  }

  verifyToken(spelled: string): Token | undefined {
    const token = this.credentials.tokens.find((candidate) => spellToken(candidate) === spelled);
    return token?.expire && token.expire * 1000 < this.clock.now() ? undefined : token;
  }

  /** A ticket that is still good serves as a password, which is how one is renewed. */
  logIn(user: string, password: string): Ticket | undefined {
    if (this.verifyTicket(password)?.user === user) return this.issue(user, false);
    if (!this.users.includes(user) || password !== this.credentials.password) return undefined;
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

  /** Drops every token's entry for a path that is gone. */
  forgetPath(path: string): void {
    for (const { acl } of this.credentials.tokens) delete acl?.[path];
  }

  private unexpired(value: string): Ticket | undefined {
    const ticket = this.tickets.get(value);
    return ticket && ticket.expiresAt > this.clock.now() ? ticket : undefined;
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

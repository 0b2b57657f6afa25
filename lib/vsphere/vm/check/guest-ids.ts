import { z } from "zod";
import { isSlotwiseError } from "../../../spec/diagnostic";
import { nearest } from "../../../spec/wording";
import { decode, fields, list } from "../../client";
import { data, type Ref } from "../../data";
import { failure } from "../../failure";
import type { CheckedVm, CheckInput } from "./input";

const configOption = fields({ guestOSDescriptor: list(z.object({ id: z.string() })) });

/** Asks each cluster once about each `guestId`. */
export class GuestIds {
  readonly #answers = new Map<string, Promise<string[]>>();

  constructor(private readonly input: CheckInput) {}

  async check(id: string, { host, pool }: CheckedVm): Promise<void> {
    const { site } = this.input;
    const browser = (site.get(host?.parent) ?? site.clusterOf(pool))?.environmentBrowser;
    if (!browser) return;
    const key = `${browser.id} ${id}`;
    const answer = this.#answers.get(key) ?? this.#ask(browser, id);
    this.#answers.set(key, answer);
    const known = await answer;
    if (known.length === 0 || known.includes(id)) return;
    const meant = nearest(id, known);
    const fix = meant ? `Did you mean "${meant}"?` : 'Use one of vSphere\'s ids, such as "ubuntu64Guest".';
    throw failure("value-refused", `The cluster knows no guest system "${id}".`, fix);
  }

  /** vSphere lists that id alone if it knows it, and all of them if not. Empty if it will not say. */
  async #ask(target: Ref, guestId: string): Promise<string[]> {
    const args = { spec: data("EnvironmentBrowserConfigOptionQuerySpec", { guestId }) };
    try {
      const reply = await this.input.reader.client.call({
        method: "QueryConfigOptionEx",
        target,
        args,
        isRead: true,
      });
      return decode(configOption, reply, "guest systems").guestOSDescriptor.map(({ id }) => id);
    } catch (error) {
      if (!isSlotwiseError(error)) throw error;
      return [];
    }
  }
}

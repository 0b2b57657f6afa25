import { isDeepStrictEqual } from "node:util";
import { SlotwiseError } from "../../spec/diagnostic";
import type { ProxmoxClient } from "../client";
import { type Goal, nextAddition, nextRemoval, type RuleWrite } from "./order";
import { readRules, type RuleList } from "./replies";
import { paramsOf } from "./rule";

/** A rule takes three writes to add and one to remove. The rest is room for other writers. */
const MOST_WRITES_PER_RULE = 10;

/** Brings a guest's or a group's rules to a goal. Rules have no id, so each write rests on a read and its digest. */
export class RuleWriter {
  private list?: RuleList;

  constructor(
    private readonly client: ProxmoxClient,
    private readonly path: string,
    private readonly goal: Goal,
  ) {}

  add(): Promise<void> {
    return this.repeat(nextAddition);
  }

  remove(): Promise<void> {
    return this.repeat(nextRemoval);
  }

  /** For a list that filters nothing yet: if it is empty, one write for each rule fills it. */
  async fill(): Promise<void> {
    if ((await this.read()).rows.length > 0) return;
    for (const rule of this.goal.rules.toReversed())
      await this.write({ type: "add", rule, isPending: false });
  }

  private async read(): Promise<RuleList> {
    return (this.list ??= await readRules(this.client, this.path));
  }

  private async repeat(next: typeof nextAddition): Promise<void> {
    let { rows, digest } = await this.read();
    let left = (rows.length + this.goal.rules.length) * MOST_WRITES_PER_RULE;
    for (let write = next(rows, this.goal); write; write = next(rows, this.goal)) {
      await this.write(write, digest);
      const before = rows;
      ({ rows, digest } = await this.read());
      if (left-- > 0 && !isDeepStrictEqual(rows, before)) continue;
      const summary = `Proxmox accepted a change of the rules at ${this.path}, but they do not show it.`;
      throw new SlotwiseError({ code: "no-effect", summary, fix: "Check what else is writing to them." });
    }
  }

  private async write(write: RuleWrite, digest?: string): Promise<void> {
    const { client, path } = this;
    this.list = undefined;
    if (write.type === "add") await client.write("POST", path, paramsOf(write.rule, write.isPending));
    else if (write.type === "delete") await client.removeFromFirewall(`${path}/${write.at}`, { digest });
    else if (write.type === "move")
      await client.write("PUT", `${path}/${write.at}`, { moveto: write.to, digest });
    else {
      const { enable, comment } = paramsOf(write.rule);
      await client.write("PUT", `${path}/${write.at}`, { enable, comment, digest });
    }
  }
}

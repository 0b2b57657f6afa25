import { type Diagnostic, type Finding, messageOf, SlotwiseError, warning } from "../../../spec/diagnostic";
import type { SecretFiles } from "../../../spec/secret-files";

/** The file of one token. It holds `ID=SECRET`, as a login takes it, so it also says whose it is. */
export class SecretFile {
  constructor(
    private readonly files: SecretFiles | undefined,
    private readonly path: string,
    private readonly token: string,
  ) {}

  holdsSecret(): boolean {
    try {
      return this.isOwn(this.files?.read(this.path) ?? "");
    } catch {
      // Whatever is there, it is nothing that we could have written.
      return false;
    }
  }

  /** For a token that is yet to be made. A token that was removed leaves its file behind. */
  leftover(): Diagnostic | undefined {
    const summary = `${this.path} holds the secret of an earlier "${this.token}", which this cluster does not have. It is replaced.`;
    const fix = "If that is a token of another cluster, name another file.";
    return this.holdsSecret()
      ? warning({ code: "secret-file", prop: "secretFile", summary, fix })
      : undefined;
  }

  /** Why a new secret could not go there. Nothing of what the file holds is quoted. */
  obstacle(): Finding | undefined {
    try {
      if (!this.files) return this.refusal("this run writes no files");
      const text = this.files.read(this.path) ?? "";
      if (text.trim() !== "" && !this.isOwn(text)) return this.refusal("it holds something else");
      this.files.checkWritable(this.path);
      return undefined;
    } catch (cause) {
      return this.refusal(messageOf(cause));
    }
  }

  /** Looks at the file before it asks for the secret, since asking ends the old one. */
  async fill(issue: () => Promise<string>): Promise<void> {
    this.demandRoom();
    const secret = await issue();
    this.demandRoom();
    try {
      this.files?.write(this.path, `${this.token}=${secret}\n`);
    } catch (cause) {
      throw new SlotwiseError(this.refusal(messageOf(cause)), { cause });
    }
  }

  private demandRoom(): void {
    const obstacle = this.obstacle();
    if (obstacle) throw new SlotwiseError(obstacle);
  }

  private isOwn(text: string): boolean {
    const prefix = `${this.token}=`;
    return text.startsWith(prefix) && /^\S+\s*$/.test(text.slice(prefix.length));
  }

  private refusal(why: string): Finding {
    const summary = `The secret cannot go into ${this.path}: ${why}.`;
    const fix = "Name another file, or clear the way to this one.";
    return { code: "secret-file", prop: "secretFile", summary, fix };
  }
}

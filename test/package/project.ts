import { execFile } from "node:child_process";
import { cpSync, existsSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";

export const CHECKOUT = join(import.meta.dirname, "../..");

/** A folder outside the checkout, where a user would work. */
export class Project {
  readonly folder = mkdtempSync(join(tmpdir(), "slotwise-package-"));

  write(name: string, content: string | object) {
    writeFileSync(join(this.folder, name), typeof content === "string" ? content : JSON.stringify(content));
  }

  /** Returns stdout, and throws with all the output if the command fails. */
  async run(command: string, ...args: string[]) {
    // `npm run` puts the checkout's own tools on the PATH.
    const PATH = process.env.PATH.split(delimiter)
      .filter((each) => !each.includes("node_modules"))
      .join(delimiter);
    const options = { cwd: this.folder, env: { ...process.env, PATH }, maxBuffer: 2 ** 26 };
    try {
      return (await promisify(execFile)(command, args, options)).stdout;
    } catch (cause) {
      throw new Error(`${cause.message}\n${cause.stdout}`, { cause });
    }
  }

  install(...packages: string[]) {
    return this.run("npm", "install", "--no-audit", "--no-fund", "--prefer-offline", ...packages);
  }

  /** Only what is installed here. */
  npx(...args: string[]) {
    return this.run("npx", "--no-install", ...args);
  }

  remove() {
    rmSync(this.folder, { recursive: true, force: true });
  }
}

/** The work tree as a repository of its own, so that packing it leaves the checkout's dist/ alone. */
export async function copyOfCheckout() {
  const copy = new Project();
  const listed = await copy.run(
    "git",
    "-C",
    CHECKOUT,
    "ls-files",
    "-z",
    "--cached",
    "--others",
    "--exclude-standard",
  );
  for (const name of listed.split("\0").filter((each) => each && existsSync(join(CHECKOUT, each)))) {
    cpSync(join(CHECKOUT, name), join(copy.folder, name));
  }
  await copy.run("git", "init", "--quiet");
  await copy.run("git", "add", "--all");
  await copy.run(
    "git",
    "-c",
    "user.name=Test",
    "-c",
    "user.email=test@example.com",
    "commit",
    "--quiet",
    "--message=Copy",
  );
  symlinkSync(join(CHECKOUT, "node_modules"), join(copy.folder, "node_modules"));
  return copy;
}

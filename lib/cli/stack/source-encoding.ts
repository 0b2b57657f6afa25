import { isUtf8 } from "node:buffer";
import { extname } from "node:path";
import { type Loader, type OnLoadResult, transform } from "esbuild";
import { decodeText, lineOfLoss, REPLACEMENT } from "../../spec/text-encoding";
import { shortPath } from "../files";

/**
 * The text of a file of the stack, or a refusal where the bundler would change that in silence.
 * UTF-16 is what `slotwise import > main.ts` leaves in Windows PowerShell.
 */
export async function decodeSource(path: string, bytes: Buffer): Promise<string | OnLoadResult> {
  const refusal = (text: string, line = 1): OnLoadResult => ({
    errors: [{ text: `This file ${text}. Save it as UTF-8`, location: { file: shortPath(path), line } }],
  });
  if (bytes.subarray(0, 4).includes(0)) {
    const decoded = decodeText(bytes);
    return typeof decoded === "string" ? decoded : refusal(decoded.problem);
  }
  const source = bytes.toString();
  if (isUtf8(bytes) || !(await losesText(source, path))) return source;
  return refusal('is saved as Latin-1, "ANSI" or the like', lineOfLoss(source));
}

/** Nothing for a file that is no script. */
export const loaderOf = (path: string): Loader | undefined =>
  (["tsx", "jsx", "ts", "js"] as const).find((each) => extname(path).endsWith(each));

/** A character that is lost from a comment does no harm. */
async function losesText(source: string, path: string): Promise<boolean> {
  const loader = loaderOf(path);
  if (!loader) return true;
  return transform(source, { loader, charset: "utf8", minifyWhitespace: true, legalComments: "none" }).then(
    ({ code }) => code.includes(REPLACEMENT),
    () => true,
  );
}

import { isUtf8 } from "node:buffer";
import { extname } from "node:path";
import { type Loader, type OnLoadResult, transform } from "esbuild";
import { lineOfLoss, REPLACEMENT } from "../../spec/text-encoding";
import { shortPath } from "../files";

/** Refuses a file of the stack that is not UTF-8, whose text the bundler would change in silence. */
export async function checkEncoding(path: string, bytes: Buffer): Promise<OnLoadResult | undefined> {
  const source = bytes.toString();
  const isUtf16 = bytes.subarray(0, 4).includes(0);
  if (!isUtf16 && (isUtf8(bytes) || !(await losesText(source, path)))) return undefined;
  const text = `This file is saved as ${isUtf16 ? "UTF-16" : 'Latin-1, "ANSI" or the like'}. Save it as UTF-8`;
  return { errors: [{ text, location: { file: shortPath(path), line: lineOfLoss(source) ?? 1 } }] };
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

import { createHash } from "node:crypto";
import { userDataFormat } from "./user-data";

/** Lists are joined. For any other key that both parts set, the earlier part wins. */
const MERGE_TYPE = "dict(no_replace,recurse_list)+list(append)+str()";

/** One MIME message that holds the user's text, in any format of cloud-init's, and then a cloud-config. */
export function appendCloudConfig(userText: string, cloudConfig: string): string {
  const parts = [
    // For text/plain, cloud-init goes by the first line, as it would without MIME.
    userDataFormat(userText) === "mime" ? userText.trimStart() : part(["Content-Type: text/plain"], userText),
    part(["Content-Type: text/cloud-config", `Merge-Type: ${MERGE_TYPE}`], cloudConfig),
  ];
  // No text can hold its own hash, so none can end its part early.
  const boundary = createHash("sha256").update(userText).digest("hex").slice(0, 32);
  return [
    `Content-Type: multipart/mixed; boundary="${boundary}"`,
    "MIME-Version: 1.0",
    "",
    ...parts.flatMap((each) => [`--${boundary}`, each]),
    `--${boundary}--`,
    "",
  ].join("\n");
}

/** cloud-init's MIME reader garbles raw text beyond ASCII. */
function part(headers: readonly string[], text: string): string {
  if (!/\P{ASCII}/u.test(text)) return [...headers, "", text].join("\n");
  const base64 = Buffer.from(text).toString("base64");
  const lines = base64.match(/.{1,76}/g) ?? [];
  return [...headers, "Content-Transfer-Encoding: base64", "", ...lines].join("\n");
}

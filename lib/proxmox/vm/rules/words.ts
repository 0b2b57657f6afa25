import type { Change } from "../../../kinds/guest/step";

const STORED_IMAGE = /:iso\/slotwise-[\da-f]{12}-(?<key>[a-z\d-]+)-[\da-f]{12}\.iso$/;

/** What holds a digest, a file that we named, or what follows from another prop. */
export function showChange({ key, before, after }: Change): string | undefined {
  const outcome = after === undefined ? "removed" : before === undefined ? "set" : "changed";
  if (key === "cipassword") return `cloudInit.password ${outcome}`;
  if (key === "efidisk0") return after === undefined ? "remove the EFI disk" : "add an EFI disk";
  if (key === "source" && after?.startsWith("seed ")) return before === undefined ? "" : "gets new data";
  if (key === "firewall.enable") return `turn the firewall ${after === "1" ? "on" : "off"}`;
  const image = key === "iso" || key === "source" ? STORED_IMAGE.exec(after ?? "")?.groups?.key : undefined;
  return image && `image "${image}"${before?.includes(`-${image}-`) ? ", in its new version" : ""}`;
}

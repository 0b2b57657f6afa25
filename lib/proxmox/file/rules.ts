import type { FileRules } from "../../kinds/file/kind";
import { isGuestSpec } from "../../kinds/guest/spec";

export interface ProxmoxFileRules extends FileRules {
  /** A storage's content type, and the folder in a volume's id. */
  readonly content: "iso" | "vztmpl";
}

const roams: FileRules["roams"] = (guest) => isGuestSpec(guest) && Boolean(guest.proxmox?.ha);

export const containerTemplates: ProxmoxFileRules = {
  name: "container-template",
  noun: "container template",
  content: "vztmpl",
  roams,
};

export const isoImages: ProxmoxFileRules = { name: "iso-image", noun: "ISO image", content: "iso", roams };

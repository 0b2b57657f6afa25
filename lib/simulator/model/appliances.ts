import { createHash } from "node:crypto";
import type { Config } from "./state";

const SOURCE = "http://download.proxmox.com/images";

/** The checksum is made up, as the download will be. */
function appliance(name: string, version: string, os: string): Config {
  const template = `${name}_${version}_amd64.tar.zst`;
  return {
    template,
    package: name,
    version,
    os,
    type: "lxc",
    section: "system",
    architecture: "amd64",
    headline: name,
    description: "",
    source: SOURCE,
    location: `${SOURCE}/system/${template}`,
    sha512sum: createHash("sha512").update(template).digest("hex"),
  };
}

export const DEFAULT_APPLIANCES: readonly Config[] = [
  appliance("debian-12-standard", "12.7-1", "debian-12"),
  appliance("debian-13-standard", "13.1-2", "debian-13"),
  appliance("ubuntu-24.04-standard", "24.04-2", "ubuntu-24.04"),
];

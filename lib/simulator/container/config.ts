import { fail } from "../errors";
import type { Cluster } from "../model/cluster";
import type { Config, Container } from "../model/state";
import { mapValues } from "../records";
import { STORED_CONTAINER_OPTIONS } from "../schema/container-options";
import { fieldOf } from "../schema/field";
import { entriesOf, sectionsOf } from "../vm/config";
import { isMountedIn } from "./mount";
import { checkMtu, nicsOf } from "./nic";

/** The key under which a section keeps its raw `lxc.*` lines, as `key: value` with line feeds between. */
export const RAW_LINES = "lxc";

/** A copy to work on. Nothing of it counts until it is written. */
export const draftOf = (container: Container): Container => ({
  ...container,
  config: { ...container.config },
  pending: { ...container.pending },
  deletions: { ...container.deletions },
});

/** A description is kept as comment lines, so it reads back with one line feed at its end. */
function storeDescription(section: Config): void {
  const { description = "" } = section;
  const lines = description.replace(/\n+$/, "");
  if (lines === "" || description === "0") delete section.description;
  else section.description = `${lines}\n`;
}

/** Makes the draft the container's config, as writing the file and reading it again would leave it. */
export function writeConfig(container: Container, draft = container): void {
  for (const [slot, volid] of entriesOf(draft.config, "unused")) {
    if (isMountedIn(draft.config, volid)) delete draft.config[slot];
  }
  const { config, pending, deletions } = draftOf(draft);
  Object.assign(container, { config, pending, deletions });
  for (const section of sectionsOf(container)) storeDescription(section);
}

/** What Proxmox finds when it derives LXC's own config: after each update, and before each start. */
export function checkLxcConfig(cluster: Cluster, { node, config }: Container): void {
  for (const key of ["arch", "ostype"]) if (!config[key]) fail(`missing '${key}' - internal error`);
  if (!config.rootfs) fail("missing 'rootfs' configuration");
  for (const [slot, nic] of nicsOf(config)) checkMtu(cluster.node(node), slot, nic);
}

export function displayValue(value: string, key: string): string | number {
  const type = fieldOf(STORED_CONTAINER_OPTIONS, key)?.type;
  return type === "integer" || type === "boolean" ? Number(value) : value;
}

export function displaySection(section: Config): Record<string, unknown> {
  const rawLines = section[RAW_LINES]?.split("\n").map((line) => line.split(/: (.*)/s, 2));
  return { ...mapValues(section, displayValue), [RAW_LINES]: rawLines };
}

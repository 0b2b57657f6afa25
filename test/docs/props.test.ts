import { expect, test } from "vitest";
import { OPTIONS } from "../../lib/proxmox/vm/props/devices";
import { SETTINGS } from "../../lib/proxmox/vm/props/settings";
import * as vsphere from "../../lib/vsphere/vm/props";

const code = (text) => (text === undefined ? "" : `\`${text}\``);
const change = ({ isLive }) => (typeof isLive === "function" ? "The plan says" : isLive ? "Live" : "Restart");
const dropped = ({ isKept }) => (isKept ? "Stays" : "Removed");

function telmate({ telmate: rule }) {
  if (!rule) return "Its own rule";
  return rule.lacks ? "Refused" : code(rule.attribute ?? rule);
}

function table(entries, columns, prefix = "") {
  const rows = entries.map(({ prop, row }) => [
    code(prefix + prop),
    ...Object.values(columns).map((cell) => cell(row)),
  ]);
  const head = ["Prop", ...Object.keys(columns)];
  return [head, head.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

const keyed = ({ entries }) => entries.filter(({ row }) => row.key !== undefined);
const COLUMNS = { Key: ({ key }) => code(key), "A change": change, "No longer stated": dropped };
const NEW = { "New VM": ({ initial }) => code(initial) };
const refusals = (source, prefix = "") =>
  source.entries.flatMap(({ prop, row }) => {
    const [why] = (row.key === undefined && (row.refusal?.(["stated"]) ?? row.refusal?.(false))) || [];
    return why ? `- ${code(prefix + prop)}: ${why}.` : [];
  });

const PAGE = `# Props on each platform

What each prop becomes, from the tables in the code. [Constructs](constructs.md) says what the props mean.
\`npx vitest run docs/props -u\` writes this page.

"New VM" is what a VM without a template gets when the prop is unstated. A prop that "stays" keeps its value when the stack
stops stating it. One that is "removed" goes back to the platform's default. [Native providers](native-providers.md)
has the rules that Telmate's column leaves open.

## Proxmox

${table(keyed(SETTINGS), { ...COLUMNS, ...NEW, Privilege: ({ privileges }) => privileges.join(" or ") || "[Its own](proxmox-role.md)", Telmate: telmate })}

${Object.entries({ disk: "disks", nic: "nics", pci: "proxmox.pci", usb: "proxmox.usb" })
  .map(([kind, list]) => table(keyed(OPTIONS[kind]), { ...COLUMNS, Telmate: telmate }, `${list}[].`))
  .join("\n\n")}

## vSphere

${table(keyed(vsphere.SETTINGS), { ...COLUMNS, ...NEW })}

${table(keyed(vsphere.NIC_OPTIONS), COLUMNS, "nics[].")}

These are refused, and so is whatever only Proxmox has:

${[...refusals(vsphere.SETTINGS), ...refusals(vsphere.NIC_OPTIONS, "nics[].")].join("\n")}
`;

test("the manual's tables of props are those of the code", async () => {
  await expect(PAGE).toMatchFileSnapshot("../../docs/props.md");
});

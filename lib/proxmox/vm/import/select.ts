import type { Selected, SelectedVm, Selection } from "../../../kinds/guest/driver";
import type { ObservedVm } from "../../../kinds/guest/observed";
import type { Values } from "../../../kinds/guest/record";
import { kindOf } from "../../../kinds/guest/words";
import { compareNaturally } from "../../../slots/bus";
import { type Finding, SlotwiseError } from "../../../spec/diagnostic";
import { ProxmoxError } from "../../client";
import { type Catalog, isStub } from "../../cluster/catalog";
import { whyUnreadable } from "../../cluster/failures";
import { indexTag } from "../codec/settings";
import type { DriverContext } from "../context";
import { withFirewall } from "../../firewall/guest-reader";

const VMID = /^[1-9]\d{2,8}$/;

export async function select(context: DriverContext, selection: Selection): Promise<Selected> {
  checkSelection(selection);
  const { catalog, dialect } = context;
  const listed = (await catalog.refresh()).guests;
  const guests = [...listed.values()];
  // What is neither a VM nor a container is for the VMs' driver to report.
  const isOfItsSort = (id: string): boolean => kindOf(listed.get(id) ?? {}) === kindOf(dialect);
  const groups = [
    ...selection.tags.map((tag) => ({
      what: `has the tag "${tag}"`,
      members: guests.filter((guest) => guest.tags.includes(tag.toLowerCase())),
    })),
    ...selection.pools.map((pool) => ({
      what: `is in the pool "${pool}"`,
      members: guests.filter((guest) => guest.pool === pool),
    })),
  ];
  const members = selection.all ? guests : groups.flatMap((group) => group.members);
  const ids = new Set([...selection.vms, ...members.map((guest) => guest.id)]);
  const ha = await catalog.highAvailability().catch(noneIfForbidden);

  const vms = await Promise.all(
    [...ids]
      .filter(isOfItsSort)
      .toSorted(compareNaturally)
      .map(async (id): Promise<SelectedVm> => {
        const found = (await obstacleTo(id, catalog)) ?? (await read(id, context, ha.get(id)));
        return { id, isNamed: selection.vms.includes(id), found };
      }),
  );
  return {
    vms,
    misses: groups
      .filter((group) => group.members.length === 0 && !dialect.isContainer)
      .map(({ what }) => ({
        code: "vm-missing",
        summary: `No guest that this login can see ${what}.`,
        fix: "Check the spelling, or use --all.",
      })),
    idsOf: (owner) =>
      guests
        .filter((guest) => guest.tags.includes(indexTag(owner)))
        .map((guest) => guest.id)
        .filter(isOfItsSort),
  };
}

function checkSelection({ vms, folders }: Selection): void {
  const odd = vms.find((id) => !VMID.test(id));
  if (odd !== undefined) {
    const fix = "Give each VM's number, such as 100, or use --tag, --pool or --all.";
    throw new SlotwiseError({ code: "usage", summary: `"${odd}" is not a vmid.`, fix });
  }
  if (folders.length > 0) {
    const fix = "Use --pool or --tag, or add --platform vsphere.";
    throw new SlotwiseError({ code: "usage", summary: "Proxmox has no folders.", fix });
  }
}

/** Why the cluster's listing already rules this vmid out. */
async function obstacleTo(id: string, catalog: Catalog): Promise<Finding | undefined> {
  const guest = catalog.listing.guests.get(id);
  if (!guest) {
    if (!(await catalog.isTaken(id))) return missing(id);
    const fix = `Grant VM.Audit on /vms/${id}.`;
    return { code: "vm-hidden", summary: "It exists, but this login cannot see it.", fix };
  }
  if (isStub(guest)) {
    const summary = `Its ${guest.lock} task is still running, or was killed.`;
    return { code: "vm-unfinished", summary, fix: "Import it once it is complete." };
  }
  return catalog.listing.onlineNodes.includes(guest.node)
    ? undefined
    : unreadable(`node ${guest.node} is down`);
}

async function read(
  id: string,
  { reader, client }: DriverContext,
  ha: Values = {},
): Promise<ObservedVm | Finding> {
  try {
    const vm = await reader.read(id);
    return vm ? await withFirewall(client, { ...vm, settings: { ...vm.settings, ...ha } }) : missing(id);
  } catch (cause) {
    return unreadable(whyUnreadable(cause).replace(/\.$/, ""));
  }
}

const missing = (id: string): Finding => ({
  code: "vm-missing",
  summary: `There is no VM ${id}.`,
  fix: "Check its vmid.",
});

const unreadable = (reason: string): Finding => ({
  code: "vm-unreadable",
  summary: `It cannot be read: ${reason}.`,
  fix: "Run the command again once it can be.",
});

/** A login without Sys.Audit can still import: `ha` then stays unstated, and so untouched. */
function noneIfForbidden(cause: unknown): Map<string, Values> {
  if (cause instanceof ProxmoxError && cause.status === 403) return new Map();
  throw cause;
}

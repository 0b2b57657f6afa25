import type { ITerraformDependable } from "cdktf";
import type { Construct } from "constructs";
import { type GuestKind, guestKindOf } from "../../lib/kinds/guest/kind";
import { type Layout, layOut } from "../../lib/kinds/guest/layout";
import type { VmSpec } from "../../lib/kinds/guest/spec";
import { type DeviceName, sameDevice } from "../../lib/slots/bus";
import { lockedEntry } from "../../lib/slots/lock";
import type { ReadSlot, ResourceDeclaration, VmDeclaration } from "../../lib/spec/declaration";
import { type Parsed, parseFleet } from "../../lib/spec/parse-cluster";
import { Attachment } from "./attach";
import { type DeclaredVm, RESOURCE, VM } from "./parts";
import { toPlain } from "./plain";
import { ResourceModel } from "./resource";

/** A VM as far as it is declared yet, with the slots that the lock gives it. */
interface Preview extends Parsed<VmSpec> {
  readonly layout: Layout;
}

export const GUEST = new Attachment<VmModel>("guest");

export function modelOf(guest: Construct): VmModel {
  const model = GUEST.of(guest);
  if (model) return model;
  throw new Error(`${guest.node.path} is no guest`);
}

/** Gathers what is declared about one VM or container, and what the stack reads from it. */
export class VmModel extends ResourceModel implements DeclaredVm {
  withDisks?: boolean;

  private readonly readSlots: ReadSlot[] = [];
  private added?: { disks: unknown[]; nics: unknown[] };
  private cachedPreview?: Preview;

  constructor(construct: Construct & ITerraformDependable, kind: "vm" | "container", props: unknown) {
    super(construct, kind, props);
    this.cluster.app.reserveVms(this.cluster.stack, 1, this.path);
    if (kind === "vm") this.cluster.vms.push(VM.set(construct, this));
    else this.cluster.resources.push(RESOURCE.set(construct, this));
  }

  override declaration(): VmDeclaration & ResourceDeclaration {
    const { after, withDisks, added, readSlots } = this;
    return { ...super.declaration(), after, withDisks, added, readSlots };
  }

  add(list: "disks" | "nics", props: unknown): void {
    this.added ??= { disks: [], nics: [] };
    this.added[list].push(toPlain(props, this.cluster));
    this.cachedPreview = undefined;
    this.cluster.app.declared();
  }

  /** A platform that lacks the kind refuses it later, with the stack's other mistakes. */
  get guestKind(): GuestKind {
    const { platform, vmKind } = this.cluster;
    return guestKindOf(platform, this.kind) ?? vmKind;
  }

  get preview(): Preview {
    this.cachedPreview ??= this.previewWith([]);
    return this.cachedPreview;
  }

  /** Set if a merge has locked its slot twice. The stack may have built on that slot, so the first to be read keeps it. */
  slotToRead(device: DeviceName): string | undefined {
    const isIt = (each: DeviceName): boolean => sameDevice(each, device);
    const contest = this.preview.layout.contests.find(({ rivals }) => rivals.some(isIt));
    if (!contest || contest.rivals.some(({ pin }) => pin !== undefined)) return undefined;
    if (!this.readSlots.some(({ slot }) => slot === contest.slot))
      return contest.rivals.some(({ outcome }) => outcome === contest.slot) ? contest.slot : undefined;
    return this.previewWith(this.readSlots).layout.devices.find(isIt)?.slot;
  }

  private previewWith(readSlots: readonly ReadSlot[]): Preview {
    const { owner, defaults, fleets, locked } = this.cluster;
    const { parser, platform } = this.guestKind;
    const fleet = fleets.find(({ key }) => key === this.fleet);
    const nodes = fleet && parseFleet(fleet).nodes;
    const declaration = { ...this.declaration(), readSlots };
    const { spec, diagnostics } = parser.parse(declaration, defaults.spec, nodes);
    const entry = lockedEntry(locked?.resources, spec);
    const layout = layOut({ owner, platform, spec, locked: entry });
    return { spec, diagnostics, layout };
  }

  /** The stack may build on a slot that it has read, so the device must end up there. */
  noteRead(read: ReadSlot): void {
    if (this.readSlots.some((each) => sameDevice(each, read))) return;
    this.readSlots.push(read);
    this.cluster.app.changed();
  }
}

import type { ITerraformDependable } from "cdktf";
import type { Construct } from "constructs";
import { type Layout, layOut } from "../../lib/kinds/guest/layout";
import type { VmSpec } from "../../lib/kinds/guest/spec";
import { sameDevice } from "../../lib/slots/bus";
import { lockedEntry } from "../../lib/slots/lock";
import type { ReadSlot, ResourceDeclaration, VmDeclaration } from "../../lib/spec/declaration";
import { type Parsed, parseFleet } from "../../lib/spec/parse-cluster";
import type { DeclaredVm } from "./parts";
import { toPlain } from "./plain";
import { ResourceModel } from "./resource";

/** A VM as far as it is declared yet, with the slots that the lock gives it. */
interface Preview extends Parsed<VmSpec> {
  readonly layout: Layout;
}

/** Gathers what is declared about one VM, and what the stack reads from it. */
export class VmModel extends ResourceModel implements DeclaredVm {
  withDisks?: boolean;

  private readonly readSlots: ReadSlot[] = [];
  private added?: { disks: unknown[]; nics: unknown[] };
  private cachedPreview?: Preview;

  constructor(construct: Construct & ITerraformDependable, props: unknown) {
    super(construct, "vm", props);
    this.cluster.app.reserveVms(this.cluster.stack, 1, this.path);
    this.cluster.vms.push(this);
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

  get preview(): Preview {
    if (this.cachedPreview) return this.cachedPreview;
    const { owner, vmKind, defaults, fleets, locked } = this.cluster;
    const fleet = fleets.find(({ key }) => key === this.fleet);
    const nodes = fleet && parseFleet(fleet).nodes;
    const declaration = { ...this.declaration(), readSlots: [] };
    const { spec, diagnostics } = vmKind.parser.parse(declaration, defaults.spec, nodes);
    const entry = lockedEntry(locked?.resources, spec);
    const layout = layOut({ owner, platform: vmKind.platform, spec, locked: entry });
    this.cachedPreview = { spec, diagnostics, layout };
    return this.cachedPreview;
  }

  /** The stack may build on a slot that it has read, so the device must end up there. */
  noteRead(read: ReadSlot): void {
    if (this.readSlots.some((each) => sameDevice(each, read))) return;
    this.readSlots.push(read);
    this.cluster.app.changed();
  }
}

import { z } from "zod";
import type { Step, StepOf } from "../../../kinds/guest/step";
import { type Diagnostic, error, isSlotwiseError } from "../../../spec/diagnostic";
import { groupBy } from "../../../spec/group";
import { decode, flag, list, ref } from "../../client";
import type { Ref } from "../../data";
import { datastoreOf } from "../../datastore-path";
import { CONFIG_FIELDS, isTagKey } from "../keys";
import { ovfItemOf } from "../read/library";
import type { Site, Storage } from "../read/site";
import { valuesAfter } from "../write/settings";
import { type CheckedVm, type CheckInput, ifFound } from "./input";
import { demandsOf } from "./space";

/** A privilege, which is enough on any one of these. A new VM will inherit from both its folder and its pool. */
interface Need {
  readonly privilege: string;
  readonly on: readonly Ref[];
  readonly what: string;
}

type Target = Omit<Need, "privilege">;

/** These and the next are below `VirtualMachine.`. */
const BY_STEP: Readonly<Partial<Record<Step["type"], string>>> = {
  create: "Config.AdvancedConfig",
  record: "Config.AdvancedConfig",
  release: "Config.AdvancedConfig",
  "add-disk": "Config.AddNewDisk",
  "attach-disk": "Config.AddExistingDisk",
  "detach-disk": "Config.RemoveDisk",
  "grow-disk": "Config.DiskExtend",
  "add-device": "Config.AddRemoveDevice",
  "remove-device": "Config.AddRemoveDevice",
  "update-device": "Config.EditDevice",
  shutdown: "Interact.PowerOff",
  start: "Interact.PowerOn",
  destroy: "Inventory.Delete",
};

const BY_SETTING: ReadonlyMap<string, string> = new Map([
  ["name", "Config.Rename"],
  ["annotation", "Config.Annotation"],
  ["numCPUs", "Config.CPUCount"],
  ["numCoresPerSocket", "Config.CPUCount"],
  ["memoryMB", "Config.Memory"],
  ["folder", "Inventory.Move"],
  ["customize", "Provisioning.Customize"],
]);

const need = (target: Target | undefined, ...privileges: readonly string[]): Need[] =>
  target ? privileges.map((privilege) => ({ ...target, privilege })) : [];

const targetOf = ({ name, pod, members }: Storage): Target => ({
  on: members.map((each) => each.ref),
  what: `the datastore ${pod ? "cluster " : ""}"${name}"`,
});

class Needs {
  readonly #self: Target;
  readonly #folder: Target;
  readonly #pool?: Target;
  readonly #makesFolder: boolean;

  constructor(
    private readonly site: Site,
    private readonly vm: CheckedVm,
  ) {
    const { machine, pool, place } = vm;
    const { ref: folder, exists } = site.nearestFolder(place.folder ?? "");
    this.#makesFolder = !exists;
    this.#folder = { on: [folder], what: `the folder "/${site.pathOf(folder)}"` };
    this.#pool = this.#entity("resource pool", () => site.get(pool));
    this.#self = machine
      ? { on: [machine.ref], what: "the VM" }
      : { ...this.#folder, on: pool ? [folder, pool] : [folder] };
  }

  of(step: Step): Need[] {
    const own = step.type === "add-disk" && step.source ? undefined : BY_STEP[step.type];
    const room = demandsOf(step, this.vm, this.site).flatMap(({ storage }) =>
      need(targetOf(storage), "Datastore.AllocateSpace"),
    );
    return [...(own ? this.#onVm(own) : []), ...room, ...this.#beside(step)];
  }

  #beside(step: Step): Need[] {
    const { machine, home } = this.vm;
    switch (step.type) {
      case "create":
        return this.#creation(step);
      case "set":
        return this.#setting(step);
      case "add-disk":
        if (!step.source) return [];
        return [
          ...this.#onVm("Config.AddExistingDisk", "Config.RemoveDisk"),
          ...this.#onFiles(step.storage ?? home),
        ];
      case "erase-disk":
        return this.#onFiles(datastoreOf(step.volume));
      case "add-device":
        return this.#onNetwork(step.options.network);
      case "update-device":
        return this.#onNetwork(valuesAfter(step.changes).network);
      case "move-disk":
      case "migrate":
        return this.#moving();
      case "destroy": {
        const attached = new Set(machine?.disks.map(({ volume }) => volume));
        return [
          ...(machine?.power === "poweredOff" ? [] : this.#onVm("Interact.PowerOff")),
          ...(step.survivors.some(({ volume }) => attached.has(volume))
            ? this.#onVm("Config.RemoveDisk")
            : []),
          ...step.volumes.flatMap(({ volume }) =>
            attached.has(volume) ? [] : this.#onFiles(datastoreOf(volume)),
          ),
        ];
      }
      default:
        return [];
    }
  }

  #creation({ template: source, defaultNic }: StepOf<"create">): Need[] {
    const { template } = this.vm;
    const cloning = `VirtualMachine.Provisioning.${template?.isTemplate ? "DeployTemplate" : "Clone"}`;
    return [
      ...(ovfItemOf(source?.id)
        ? need(this.#self, "VApp.Import")
        : need(this.#folder, `VirtualMachine.Inventory.${source ? "CreateFromExisting" : "Create"}`)),
      ...(this.#makesFolder ? need(this.#folder, "Folder.Create") : []),
      ...need(this.#pool, "Resource.AssignVMToPool"),
      ...need(template && { on: [template.ref], what: `the template "${template.name}"` }, cloning),
      ...this.#onNetwork(defaultNic?.network),
    ];
  }

  #setting({ key }: StepOf<"set">): Need[] {
    const { create, template } = this.vm;
    if (key === "cluster" || key === "resourcePool")
      return create ? [] : [...need(this.#pool, "Resource.AssignVMToPool"), ...this.#moving()];
    // The right to attach a tag is held on the tag, which this API cannot be asked about.
    if (isTagKey(key)) return [];
    if (/^(?:cpu|memory)Allocation\./.test(key)) return this.#onVm("Config.Resource");
    // A new VM is made with its name, in its folder.
    if (create && (key === "name" || key === "folder")) return [];
    const usual = Object.hasOwn(CONFIG_FIELDS, key) ? "Config.Settings" : "Config.AdvancedConfig";
    return [
      ...this.#onVm(BY_SETTING.get(key) ?? usual),
      ...(key === "folder" && this.#makesFolder ? need(this.#folder, "Folder.Create") : []),
      ...(key === "cloudInit" && create && template?.hasVapp
        ? need(this.#self, "VApp.ApplicationConfig")
        : []),
    ];
  }

  #moving(): Need[] {
    return need(this.#self, `Resource.${this.vm.machine?.power === "poweredOn" ? "Hot" : "Cold"}Migrate`);
  }

  #onVm(...privileges: readonly string[]): Need[] {
    return need(this.#self, ...privileges.map((each) => `VirtualMachine.${each}`));
  }

  #onFiles(storage: string | undefined): Need[] {
    const datastore = ifFound(() => targetOf(this.site.storage(storage)));
    return need(datastore, "Datastore.Browse", "Datastore.FileManagement");
  }

  #onNetwork(name: string | undefined): Need[] {
    return name
      ? need(
          this.#entity("port group", () => this.site.network(name, this.vm.host)),
          "Network.Assign",
        )
      : [];
  }

  #entity(noun: string, lookUp: () => { ref: Ref; name: string } | undefined): Target | undefined {
    const found = ifFound(lookUp);
    return found && { on: [found.ref], what: `the ${noun} "${found.name}"` };
  }
}

const answers = list(
  z.object({ entity: ref, privAvailability: list(z.object({ privId: z.string(), isGranted: flag })) }),
);

/** Each as "entity privilege". Empty if vSphere will not say: a missing privilege then shows at apply, by name. */
async function denied({ reader: { client } }: CheckInput, needs: readonly Need[]): Promise<Set<string>> {
  const pairs = needs.flatMap(({ on, privilege }) => on.map((entity) => ({ entity, privilege })));
  const byEntity = [...groupBy(pairs, ({ entity }) => entity.id).values()].map((group) => ({
    entity: group[0].entity,
    privId: [...new Set(group.map(({ privilege }) => privilege))].toSorted(),
  }));
  const calls = [...groupBy(byEntity, ({ privId }) => privId.join()).values()].map(async (group) => {
    const { authorizationManager: target, sessionId } = await client.services();
    const args = { entity: group.map(({ entity }) => entity), sessionId, privId: group[0].privId };
    try {
      const reply =
        target && (await client.call({ method: "HasPrivilegeOnEntities", target, args, isRead: true }));
      // After a new login, the answer is about a session that has ended.
      return sessionId === (await client.services()).sessionId ? decode(answers, reply, "privileges") : [];
    } catch (cause) {
      if (!isSlotwiseError(cause)) throw cause;
      return [];
    }
  });
  return new Set(
    (await Promise.all(calls))
      .flat()
      .flatMap(({ entity, privAvailability }) =>
        privAvailability.flatMap(({ privId, isGranted }) => (isGranted ? [] : `${entity.id} ${privId}`)),
      ),
  );
}

export async function missingPrivileges(input: CheckInput, vms: readonly CheckedVm[]): Promise<Diagnostic[]> {
  const all = vms.flatMap((vm) => {
    const needs = new Needs(input.site, vm);
    return vm.plan.steps.flatMap((step) => needs.of(step)).map((each) => ({ ...each, path: vm.path }));
  });
  const refused = await denied(input, all);
  const missing = all.filter(({ on, privilege }) => on.every(({ id }) => refused.has(`${id} ${privilege}`)));
  // A whole fleet lacks the same on its folder, which is said once.
  return [...groupBy(missing, ({ on }) => on[0]?.id).values()].map((group) => {
    const [{ path, what }] = group;
    const privileges = [...new Set(group.map(({ privilege }) => privilege))].join(", ");
    const summary = `This user lacks ${privileges} on ${what}.`;
    return error({ code: "privilege-missing", path, summary, fix: "Add that to the user's role there." });
  });
}

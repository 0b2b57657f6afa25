import pLimit, { type LimitFunction } from "p-limit";
import type { Job } from "../../../kinds/guest/driver";
import type { VmSpec } from "../../../kinds/guest/spec";
import type { StepOf } from "../../../kinds/guest/step";
import { resolveSecret } from "../../../spec/secret";
import { apiPath, type Params } from "../../client/params";
import type { TaskResult } from "../../client/tasks";
import { printNotes } from "../../codec/notes";
import { withOwnFields } from "../../vm/codec/own-fields";
import type { DriverContext } from "../../vm/context";
import { Creator } from "../../vm/write/create";
import { requireStorage, withHostname } from "../../vm/write/editor";
import { configEdit } from "../../vm/write/settings";
import { encodeInterface, newVolume } from "../codec";
import { accessMark } from "../rules/wanted";

/** Makes containers, with a VM's care that none is made twice. */
export class ContainerCreator extends Creator {
  /** A clone locks its template, so those of one template take turns. */
  private readonly turns = new Map<string, LimitFunction>();

  protected override send(step: StepOf<"create">, job: Job): Promise<TaskResult> {
    const { template } = step;
    if (!template) return this.unpack(step, job);
    const inTurn = this.turns.get(template.id) ?? pLimit(1);
    this.turns.set(template.id, inTurn);
    return inTurn(() => this.clone(step, template, job));
  }

  private unpack(
    { id, name, node, record, storage, archive, defaultNic }: StepOf<"create">,
    job: Job,
  ): Promise<TaskResult> {
    const { spec, plan } = job;
    if (!spec || !archive) throw new Error("A container needs a template");
    const nics = plan.steps.filter((step) => step.type === "add-device").filter(({ kind }) => kind === "nic");
    const cards = defaultNic ? [{ slot: "net0", options: defaultNic }] : nics;
    const devices = nics.map((nic) => ({ kind: nic.kind, name: nic.name, slot: nic.slot, managed: [] }));
    const params = {
      ...withHostname({ name, ...configEdit({}, this.firstSettings(job), () => "") }),
      ...Object.fromEntries(cards.map(({ slot, options }) => [slot, encodeInterface(options)])),
      vmid: id,
      ostemplate: archive.volume,
      rootfs: newVolume(requireStorage(storage), archive.sizeBytes),
      unprivileged: spec.container?.unprivileged ?? true,
      description: printNotes(withOwnFields({ ...record, devices }, { access: accessMark(spec) }), ""),
    };
    return unpackTemplate(this.context, { node, spec, storage }, params);
  }
}

/** The call that makes a container, with the keys, password and pool of this one. */
export function unpackTemplate(
  { client, options }: DriverContext,
  { node, spec, storage }: { readonly node: string; readonly spec: VmSpec; readonly storage?: string },
  params: Params,
): Promise<TaskResult> {
  const { sshKeys, password: secret } = spec.container ?? {};
  const password = secret && resolveSecret(secret, options.env);
  const access = {
    password,
    "ssh-public-keys": sshKeys?.join("\n") || undefined,
    pool: spec.proxmox?.pool || undefined,
  };
  return client.write(
    "POST",
    apiPath`/nodes/${node}/lxc`,
    { ...params, ...access },
    { storage, secrets: password ? [password] : [] },
  );
}

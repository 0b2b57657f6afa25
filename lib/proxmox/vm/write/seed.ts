import { createHash } from "node:crypto";
import { Readable } from "node:stream";
import { buildConfigDrive } from "../../../cloud-init/config-drive";
import { buildSeedImage } from "../../../cloud-init/iso";
import { hashPassword } from "../../../cloud-init/password";
import { cloudInitFiles } from "../../../cloud-init/seed";
import type { Permit } from "../../../engine/gate/gate";
import { labelOf, type Located } from "../../../engine/observed";
import type { Values } from "../../../kinds/guest/record";
import type { VmSpec } from "../../../kinds/guest/spec";
import { type Finding, SlotwiseError } from "../../../spec/diagnostic";
import { resolveSecret } from "../../../spec/secret";
import { apiPath } from "../../client";
import { withSecretsFilled } from "../../../cloud-init/fill-secrets";
import { holds } from "../../cluster/catalog";
import { fileNameOf } from "../../codec/references";
import { seedFilename, storageOf } from "../../codec/volume";
import { BUILT_IN, deviceAt, EMPTY_DRIVE, encodeCdrom } from "../codec/devices";
import type { DriverContext } from "../context";
import { attachedSeed } from "../read/seed-index";
import { hasSecretText, usesSeed } from "../rules/seed";
import { type SeedContent, seedContent } from "../rules/seed-content";
import { keepingOutOfBoot, restoreBootOrder } from "./boot-order";
import { conflict, type VmEditor } from "./editor";

export async function seedStorage(
  { catalog }: DriverContext,
  spec: VmSpec,
  node: string,
): Promise<string | undefined> {
  if (spec.cloudInit?.storage !== undefined) return spec.cloudInit.storage;
  const preferred = await catalog.storage(node, spec.placement.storage);
  return (preferred && holds(preferred, "iso") ? preferred : await catalog.storageFor(node, "iso"))?.storage;
}

interface Seed {
  readonly volume: string;
  readonly storage: string;
  readonly image: Buffer;
}

/** Builds the VM's NoCloud image, uploads it wherever the VM may need it, and loads it into the drive. */
export async function replaceSeed(
  editor: VmEditor,
  spec: VmSpec,
  slot: string,
  options: Values,
): Promise<void> {
  const seed = await buildSeed(editor, spec);
  const noted = await noteSeed(editor, seed.volume, slot);
  await uploadSeed(editor, seed, editor.live.settings.ha !== undefined);
  await loadSeedDrive(await ejectBuiltIn(noted, slot), slot, seed.volume, options);
}

/**
 * On a running VM, Proxmox frees its cloud-init volume only if the drive is emptied. One that is left
 * behind outlives the VM, and keeps any VM with that id from getting a cloud-init drive on that storage.
 */
async function ejectBuiltIn(editor: VmEditor, slot: string): Promise<VmEditor> {
  if (!editor.live.running || deviceAt(editor.live, slot)?.options.source !== BUILT_IN) return editor;
  await loadSeedDrive(editor, slot, EMPTY_DRIVE);
  return editor.reread();
}

/** Makes a seed known as ours before it exists, in case no drive ever holds it. Returns the VM as it is then. */
async function noteSeed(editor: VmEditor, volume: string, slot: string): Promise<VmEditor> {
  const { record, live } = editor;
  const { oldFiles = [] } = record;
  if (oldFiles.includes(volume) || attachedSeed(live)?.volume === volume) return editor;
  return editor.withRecord({ ...keepingOutOfBoot(editor, slot), oldFiles: [...oldFiles, volume] });
}

function contentOf({ live, record, job }: VmEditor, spec: VmSpec): SeedContent | undefined {
  const devices = job.plan.slots.flatMap(({ kind, name, slot, mac, status }) =>
    status === "ours" && name !== undefined && slot !== undefined ? [{ kind, name, slot, mac }] : [],
  );
  return seedContent({ spec, live, record, devices });
}

async function buildSeed(editor: VmEditor, spec: VmSpec): Promise<Seed> {
  const { live, context } = editor;
  const content = contentOf(editor, spec);
  if (!content) throw conflict("A NIC that the cloud-init data needs is not there yet.");
  const storage = await seedStorage(context, spec, live.node);
  if (storage === undefined) throw new SlotwiseError(noSeedStorage(live.node));

  const image = seedImage(editor, content);
  await context.seeds.load(storage, live.node);
  return { volume: `${storage}:iso/${seedFilename(live.id, content.fingerprint)}`, storage, image };
}

async function uploadSeed(
  { live, context }: VmEditor,
  seed: Seed,
  everywhere: boolean,
  isStale = false,
): Promise<void> {
  const { volume, storage, image } = seed;
  const body = {
    size: image.length,
    sha256: createHash("sha256").update(image).digest("hex"),
    isSecret: true,
    open: () => Readable.from([image]),
  };
  for (const node of everywhere ? context.seeds.nodesOf(storage, live.node) : [live.node]) {
    if (!isStale && context.seeds.has({ node, volume }) && attachedSeed(live)?.volume === volume) continue;
    await context.client.upload({ node, storage, content: "iso", filename: fileNameOf(volume) }, body);
    context.seeds.add({ node, volume });
  }
}

/** Leaves the boot order as it was. A seed that is ejected stays known as ours, so that the same one comes back. */
export async function loadSeedDrive(
  editor: VmEditor,
  slot: string,
  volume: string,
  options: Values = {},
): Promise<void> {
  const ejected = volume === EMPTY_DRIVE ? attachedSeed(editor.live)?.volume : undefined;
  const oldFiles = [...new Set([...(editor.record.oldFiles ?? []), ...(ejected ? [ejected] : [])])];
  const noted = await editor.withRecord({ ...keepingOutOfBoot(editor, slot), oldFiles });
  await noted.edit({ [slot]: encodeCdrom(volume, options) });
  if (noted.record.unbootable === undefined) return;
  const order = noted.live.settings["boot.order"];
  await restoreBootOrder(await noted.reread(), order?.split(";").includes(slot) ? undefined : order);
}

export function noSeedStorage(node: string): Finding {
  const summary = `User-data travels on an ISO image, and no storage on ${node} takes the content type "iso".`;
  const fix = 'Enable "ISO image" on a storage, under Datacenter > Storage.';
  return { code: "storage-content", prop: "cloudInit", summary, fix };
}

function seedImage({ live, record, context }: VmEditor, content: SeedContent): Buffer {
  const cloudInit = withSecretsFilled(content.cloudInit, context.options.env);
  const input = { ...content, cloudInit, instanceId: `slotwise-${record.project}-${live.id}` };
  const secret = content.cloudInit.password;
  const password = secret && resolveSecret(secret, context.options.env);
  if (content.format === "configdrive") return buildConfigDrive(input, password);
  return buildSeedImage(cloudInitFiles({ ...input, passwordHash: password && hashPassword(password) }));
}

/** HA may start the VM on any node, and a missing ISO would stop it. */
export async function spreadSeed(editor: VmEditor): Promise<void> {
  const { spec } = editor.job;
  if (spec && usesSeed(spec) && attachedSeed(editor.live))
    await uploadSeed(editor, await buildSeed(editor, spec), true);
}

/** Before a new boot disk goes in, whose first boot would otherwise get a token that may have expired long ago. */
export async function refreshSeed(editor: VmEditor): Promise<void> {
  const { live, job } = editor;
  const attached = attachedSeed(live);
  if (!attached || !job.spec || !hasSecretText(job.spec) || !contentOf(editor, job.spec)) return;
  const seed = await buildSeed(editor, job.spec);
  // Any other seed is about to be replaced by a step of its own.
  if (seed.volume === attached.volume) await uploadSeed(editor, seed, live.settings.ha !== undefined, true);
}

/** Leaves those that the permit does not cover. */
export async function deleteSeeds(
  { client, seeds }: DriverContext,
  permit: Permit,
  files: readonly Located[],
): Promise<void> {
  for (const file of files.filter((each) => permit.covers(labelOf(each)))) {
    const path = apiPath`/nodes/${file.node}/storage/${storageOf(file.volume) ?? ""}/content/${file.volume}`;
    await client.erase({ permit, things: [labelOf(file)] }, "DELETE", path);
    seeds.remove(file);
  }
}

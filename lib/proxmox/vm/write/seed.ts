import { createHash } from "node:crypto";
import { Readable } from "node:stream";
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
import { holds } from "../../cluster/catalog";
import { fileNameOf } from "../../codec/references";
import { seedFilename, storageOf } from "../../codec/volume";
import { BUILT_IN, deviceAt, EMPTY_DRIVE, encodeCdrom } from "../codec/devices";
import { joinSetting } from "../codec/settings";
import type { DriverContext } from "../context";
import { attachedSeed } from "../read/seed-index";
import { seedFingerprint, type SeedInput, seedNics, usesSeed } from "../rules/seed";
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
  const noted = await noteSeed(editor, seed.volume);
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
async function noteSeed(editor: VmEditor, volume: string): Promise<VmEditor> {
  const { record, live } = editor;
  const { oldFiles = [] } = record;
  if (oldFiles.includes(volume) || attachedSeed(live)?.volume === volume) return editor;
  return editor.withRecord({ ...record, oldFiles: [...oldFiles, volume] });
}

async function buildSeed(editor: VmEditor, spec: VmSpec): Promise<Seed> {
  const { live, job, context } = editor;
  const input: SeedInput = {
    spec,
    hostname: spec.name ?? live.name,
    macOf: (name) => job.plan.slots.find((row) => row.kind === "nic" && row.name === name)?.mac,
  };
  const fingerprint = seedFingerprint(input);
  if (fingerprint === undefined) throw conflict("A NIC that the cloud-init data needs is not there yet.");
  const storage = await seedStorage(context, spec, live.node);
  if (storage === undefined) throw new SlotwiseError(noSeedStorage(live.node));

  const image = seedImage(editor, input);
  await context.seeds.load(storage, live.node);
  return { volume: `${storage}:iso/${seedFilename(live.id, fingerprint)}`, storage, image };
}

async function uploadSeed({ live, context }: VmEditor, seed: Seed, everywhere: boolean): Promise<void> {
  const { volume, storage, image } = seed;
  const body = {
    size: image.length,
    sha256: createHash("sha256").update(image).digest("hex"),
    open: () => Readable.from([image]),
  };
  for (const node of everywhere ? context.seeds.nodesOf(storage, live.node) : [live.node]) {
    if (context.seeds.has({ node, volume }) && attachedSeed(live)?.volume === volume) continue;
    await context.client.upload({ node, storage, content: "iso", filename: fileNameOf(volume) }, body);
    context.seeds.add({ node, volume });
  }
}

/** Proxmox adds a CD drive to the boot order whenever it is written, which on a running VM stays staged. */
export async function loadSeedDrive(
  editor: VmEditor,
  slot: string,
  volume: string,
  options: Values = {},
): Promise<void> {
  await editor.edit({ [slot]: encodeCdrom(volume, options) });
  const { settings } = editor.live;
  const order = settings["boot.order"];
  const next = await editor.reread();
  if (order !== undefined && next.live.settings["boot.order"] === `${order};${slot}`)
    await next.edit({ boot: joinSetting("boot", settings) });
}

export function noSeedStorage(node: string): Finding {
  const summary = `User-data travels on an ISO image, and no storage on ${node} takes the content type "iso".`;
  const fix = 'Enable "ISO image" on a storage, under Datacenter > Storage.';
  return { code: "storage-content", prop: "cloudInit", summary, fix };
}

function seedImage({ live, record, context }: VmEditor, input: SeedInput): Buffer {
  const { cloudInit = {}, dns } = input.spec;
  const addressed = seedNics(input) ?? [];
  const present = live.devices.flatMap(({ slot, mac }) => (mac ? [{ name: slot, mac, extra: {} }] : []));
  return buildSeedImage(
    cloudInitFiles({
      instanceId: `slotwise-${record.project}-${live.id}`,
      hostname: input.hostname,
      cloudInit,
      dns,
      nics: addressed.length > 0 ? addressed : present,
      passwordHash:
        cloudInit.password && hashPassword(resolveSecret(cloudInit.password, context.options.env)),
    }),
  );
}

/** HA may start the VM on any node, and a missing ISO would stop it. */
export async function spreadSeed(editor: VmEditor): Promise<void> {
  const { spec } = editor.job;
  if (spec && usesSeed(spec) && attachedSeed(editor.live))
    await uploadSeed(editor, await buildSeed(editor, spec), true);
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

import { createHash } from "node:crypto";
import { Readable } from "node:stream";
import { buildSeedImage } from "../../cloud-init/iso";
import { hashPassword } from "../../cloud-init/password";
import { cloudInitFiles } from "../../cloud-init/seed";
import type { Permit } from "../../plan/gate";
import { labelOf, type Located } from "../../plan/observed";
import type { Values } from "../../plan/record";
import { type Finding, SlotwiseError } from "../../spec/diagnostic";
import { resolveSecret } from "../../spec/secret";
import type { VmSpec } from "../../spec/vm";
import { apiPath } from "../client";
import { encodeCdrom } from "../codec/devices";
import { joinSetting } from "../codec/settings";
import { seedFilename, storageOf } from "../codec/volume";
import { holds } from "../read/catalog";
import { attachedSeed } from "../read/seed-shelf";
import { seedFingerprint, seedNics, type SeedSubject, usesSeed } from "../rules/seed";
import type { Session } from "../session";
import { conflict, type VmWork } from "./work";

export async function seedStorage(
  { catalog }: Session,
  spec: VmSpec,
  node: string,
): Promise<string | undefined> {
  if (spec.cloudInit?.storage !== undefined) return spec.cloudInit.storage;
  const preferred = await catalog.storage(node, spec.placement.storage);
  return (preferred && holds(preferred, "iso") ? preferred : await catalog.storageFor(node, "iso"))?.storage;
}

interface UploadOptions {
  readonly everywhere?: boolean;
  readonly beforeUpload?: (volume: string) => Promise<void>;
}

/** Makes a seed known as ours before it exists, in case no drive ever holds it. Returns the VM as it is then. */
export async function noteSeed(work: VmWork, volume: string): Promise<VmWork> {
  const { record, live } = work;
  const { oldFiles = [] } = record;
  if (oldFiles.includes(volume) || attachedSeed(live)?.volume === volume) return work;
  await work.writeRecord({ ...record, oldFiles: [...oldFiles, volume] });
  return work.reread();
}

/** Builds the VM's NoCloud image, uploads it wherever the VM may need it, and returns its volume id. */
export async function uploadSeed(
  work: VmWork,
  spec: VmSpec,
  { everywhere = work.live.settings.ha !== undefined, beforeUpload }: UploadOptions = {},
): Promise<string> {
  const { live, job, session } = work;
  const subject: SeedSubject = {
    spec,
    hostname: spec.name ?? live.name,
    macOf: (name) => job.plan.slots.find((row) => row.kind === "nic" && row.name === name)?.mac,
  };
  const fingerprint = seedFingerprint(subject);
  if (fingerprint === undefined) throw conflict("A NIC that the cloud-init data needs is not there yet.");
  const storage = await seedStorage(session, spec, live.node);
  if (storage === undefined) throw new SlotwiseError(noSeedStorage(live.node));

  const filename = seedFilename(live.id, fingerprint);
  const volume = `${storage}:iso/${filename}`;
  const image = seedImage(work, subject);
  const body = {
    size: image.length,
    sha256: createHash("sha256").update(image).digest("hex"),
    open: () => Readable.from([image]),
  };
  await session.seeds.load(storage, live.node);
  await beforeUpload?.(volume);
  for (const node of everywhere ? session.seeds.nodesOf(storage, live.node) : [live.node]) {
    if (session.seeds.has({ node, volume }) && attachedSeed(live)?.volume === volume) continue;
    await session.client.upload({ node, storage, content: "iso", filename }, body);
    session.seeds.add({ node, volume });
  }
  return volume;
}

/** Proxmox adds a CD drive to the boot order whenever it is written, which on a running VM stays staged. */
export async function loadSeedDrive(
  work: VmWork,
  slot: string,
  volume: string,
  options: Values = {},
): Promise<void> {
  await work.edit({ [slot]: encodeCdrom(volume, options) });
  const { settings } = work.live;
  const next = await work.reread();
  if (
    settings["boot.order"] !== undefined &&
    next.live.settings["boot.order"] === `${settings["boot.order"]};${slot}`
  )
    await next.edit({ boot: joinSetting("boot", settings) });
}

export function noSeedStorage(node: string): Finding {
  return {
    code: "storage-content",
    prop: "cloudInit",
    summary: `User-data travels on an ISO image, and no storage on ${node} takes the content type "iso".`,
    fix: 'Enable "ISO image" on a storage, under Datacenter > Storage.',
  };
}

function seedImage({ live, record, session }: VmWork, subject: SeedSubject): Buffer {
  const { cloudInit = {}, dns } = subject.spec;
  const addressed = seedNics(subject) ?? [];
  const present = live.devices.flatMap(({ slot, mac }) => (mac ? [{ name: slot, mac, extra: {} }] : []));
  return buildSeedImage(
    cloudInitFiles({
      instanceId: `slotwise-${record.project}-${live.id}`,
      hostname: subject.hostname,
      cloudInit,
      dns,
      nics: addressed.length > 0 ? addressed : present,
      passwordHash:
        cloudInit.password && hashPassword(resolveSecret(cloudInit.password, session.options.env)),
    }),
  );
}

/** HA may start the VM on any node, and a missing ISO would stop it. */
export async function spreadSeed(work: VmWork): Promise<void> {
  const { spec } = work.job;
  if (spec && usesSeed(spec) && attachedSeed(work.live)) await uploadSeed(work, spec, { everywhere: true });
}

/** Leaves those that the permit does not cover. */
export async function deleteSeeds(
  { client, seeds }: Session,
  permit: Permit,
  files: readonly Located[],
): Promise<void> {
  for (const file of files.filter((each) => permit.covers(labelOf(each)))) {
    const path = apiPath`/nodes/${file.node}/storage/${storageOf(file.volume) ?? ""}/content/${file.volume}`;
    await client.erase({ permit, things: [labelOf(file)] }, "DELETE", path);
    seeds.remove(file);
  }
}

import type { Survey, SurveyedGuest, SurveyedVolume } from "../../lib/simulator";

export const isSeed = ({ volid }) => volid.includes(":iso/slotwise-seed-");

/** Proxmox's own cloud-init volume holds nothing: it is made again from the config. */
export const isCloudInit = ({ volid }) => /vm-\d+-cloudinit/.test(volid);

export const isAttached = ({ slot, snapshot }) => !snapshot && !slot.startsWith("unused");

/** The record that a VM carries, unless it is damaged or a copy of another VM's. It is read by docs/formats.md alone. */
export function recordOf({ vmid, config }: SurveyedGuest) {
  const text = /<!-- slotwise (.*) -->/.exec(config.description ?? "")?.[1];
  try {
    const record = JSON.parse(text);
    const disks = (record.disks ?? []).map(([name, id, , volid, , , details]) => ({
      ...details,
      name,
      id,
      volid,
    }));
    return record.id === String(vmid) ? { ...record, disks, text } : undefined;
  } catch {
    return undefined;
  }
}

/** The simulator's truth at one moment. */
export class World {
  readonly guests: Survey["guests"];
  readonly volumes: Survey["volumes"];
  private readonly byPlace: Map<string, SurveyedVolume>;

  constructor({ guests, volumes }: Survey) {
    this.guests = guests;
    this.volumes = volumes;
    this.byPlace = new Map(volumes.map((volume) => [`${volume.node} ${volume.volid}`, volume]));
  }

  guest(vmid) {
    return this.guests.find((guest) => guest.vmid === Number(vmid));
  }

  /** What a volume id means on one node. */
  volume(node: string | undefined, volid: string) {
    return this.byPlace.get(`${node} ${volid}`) ?? this.byPlace.get(`undefined ${volid}`);
  }

  /** A guest's references that lead to a volume, each with it. */
  holdings(guest: SurveyedGuest) {
    return guest.references.flatMap((reference) => {
      const volume = this.volume(guest.node, reference.volid);
      return volume ? [{ ...reference, volume }] : [];
    });
  }

  /** The volume that an entry of a record stands for: by its serial or its mount path, or else by its name. */
  volumeOfEntry(guest: SurveyedGuest, { id, volid, path, isNew }) {
    const isIt = (each) => each.serial === id || (isNew && path !== undefined && each.path === path);
    const stamped = this.holdings(guest).find((each) => isAttached(each) && isIt(each));
    return stamped?.volume ?? this.volume(guest.node, volid);
  }

  referencesTo(volume: SurveyedVolume) {
    return this.guests.flatMap((guest) =>
      guest.references
        .filter(({ volid }) => volid === volume.volid && (volume.node ?? guest.node) === guest.node)
        .map((reference) => ({ ...reference, guest })),
    );
  }
}

import type { Json } from "./http";
import { isApplianceIndex, isOfCluster, type Recording, type Step } from "./recording";

/** Figures that differ from one recording to the next. Only their presence and type are compared. */
const VOLATILE_NUMBERS =
  /^(ctime|snaptime|starttime|pid|pstart|timestamp|next-run|nodeid|uptime|cpu|mem|memhost|disk(read|write)?|net(in|out)|pressure.*|used(_fraction)?|avail)$/;

/** The size of the machine that the recordings were made on. */
const HOST_CAPACITY = /^(maxdisk|maxmem|total)$/;

/** In rows of these types. Which daemon is master or idle depends on earlier HA work. */
const VOLATILE_BY_TYPE: Record<string, string[]> = {
  cluster: ["version"],
  master: ["node", "status"],
  fencing: ["node", "status", "armed-state"],
  lrm: ["status"],
};

/** What a real cluster says in either of two ways, with one spelling for both. */
const SAID_EITHER_WAY: [RegExp, string][] = [
  [/(rbd create '[^']+' error: )[^"]*?(File exists|already exists)/g, "$1exists"],
  [/"(Connection timed out|No route to host)"/g, '"unreachable"'],
  [/\/dev\/loop\d+/g, "/dev/loop"],
  [/(\.pm line )\d+/g, "$1N"],
  // What a container derives from a generated MAC.
  [/bc:24:11:(?!00:00:0)[0-9a-f:]{8}/g, "<generated MAC>"],
  [/fe80::be24:11ff:fe(?!00:[0-9a-f]\b)[0-9a-f:]+/g, "<link-local>"],
];

const GENERATED = new RegExp(
  [
    String.raw`UPID:pve\d(:[0-9A-F]{8,9}){3}`,
    String.raw`\b[0-9a-f]{40}\b`,
    String.raw`(?<!pvc-)\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`,
    String.raw`\d{4}_\d\d_\d\d-\d\d_\d\d_\d\d`,
    String.raw`BC:24:11:(?!00:00:0)[0-9A-F]{2}:[0-9A-F]{2}:[0-9A-F]{2}`,
  ].join("|"),
  "g",
);

/** What a list is sorted by: the first of these that its rows have. Firewall rules keep their order. */
const IDENTITIES = [
  ["pos"],
  ["key"],
  ["volid"],
  ["id"],
  ["vmid"],
  ["storage"],
  ["iface"],
  ["poolid"],
  ["path", "ugid", "roleid"],
  ["group"],
  ["groupid"],
  ["ref"],
  ["name"],
];

function identityOf(row: Json) {
  if (typeof row === "string") return row;
  const fields = IDENTITIES.find(([first]) => row[first] !== undefined) ?? [];
  return fields[0] === "pos" ? "" : fields.map((field) => row[field]).join(" ");
}

/**
 * Masks the volatile parts of one side's answers. A generated value (a digest, a UUID, a MAC, a task id) becomes
 * a number by first appearance, so the two sides must still agree on when it changes and when it does not.
 */
export class Masker {
  private readonly seen = new Map<string, number>();

  constructor(private readonly followsDigests: boolean) {}

  mask(value: unknown, key = "", owner: Record<string, unknown> = {}): unknown {
    if (Array.isArray(value)) return this.maskList(value);
    if (typeof value === "string") return this.maskText(value, key);
    if (typeof value === "number") {
      const isOfHost = owner.type === "node" || "content" in owner;
      // Of a running container it is the size of the file system, and a backup's is that of what was in it.
      if (key === "maxdisk" && owner.type === "lxc" && owner.status === "running") return "<number>";
      if (key === "size" && owner.content === "backup") return "<number>";
      return VOLATILE_NUMBERS.test(key) || (isOfHost && HOST_CAPACITY.test(key)) ? "<number>" : value;
    }
    if (typeof value !== "object" || value === null) return value;
    if (key === "blockstat") return Object.keys(value).toSorted();

    const record: Record<string, unknown> = { ...value };
    delete record.statistics;
    for (const name of VOLATILE_BY_TYPE[String(record.type)] ?? []) record[name] &&= "<volatile>";
    return Object.fromEntries(
      Object.keys(record)
        .toSorted()
        .map((name) => [name, this.mask(record[name], name, record)]),
    );
  }

  private maskList(rows: Json[]) {
    return rows.toSorted((a, b) => identityOf(a).localeCompare(identityOf(b))).map((row) => this.mask(row));
  }

  private maskText(text: string, key: string) {
    if (key === "content") return text.split(",").toSorted().join(",");
    if (key === "digest" && !this.followsDigests) return text.replace(/\w/g, "x");
    if (key === "ssl_fingerprint" || key === "repoid") return text.replace(/\w/g, "x");
    return text.replace(/ctime=\d+/, "ctime=<number>").replace(GENERATED, (generated) => {
      if (!this.seen.has(generated)) this.seen.set(generated, this.seen.size);
      return `<generated ${this.seen.get(generated)}>`;
    });
  }
}

/** An answer to `step`, from either side, without what this recording cannot tell. */
export function comparable(recording: Recording, step: Step, answer: object) {
  let text = SAID_EITHER_WAY.reduce(
    (result, [either, one]) => result.replace(either, one),
    JSON.stringify(answer),
  );
  // When one update allocates several disks, Proxmox numbers them in random order.
  if (step.note?.includes("which number is volatile")) text = text.replace(/disk-\d/g, "disk-N");
  // So it does in every clone of a container.
  for (const { params } of recording.steps.filter(({ path }) => /\/lxc\/\d+\/clone$/.test(path)))
    text = text.replace(new RegExp(`(-${String(params.newid)}-disk-)\\d+`, "g"), "$1N");
  const result = JSON.parse(text);
  const data = result.body?.data;

  // The replay's web server has another port, and other bytes in its template.
  if (isApplianceIndex(step) && Array.isArray(data))
    for (const row of data)
      Object.assign(row, { location: new URL(row.location).pathname, sha512sum: row.sha512sum.length });

  // Debian's QEMU, which stood in on the single node, lacks what Proxmox's build adds to a VM's status.
  if (data?.["running-machine"] && !step.body?.data?.["proxmox-support"]) {
    for (const name of ["balloon", "ballooninfo", "proxmox-support"]) delete data[name];
    data["running-machine"] = data["running-machine"].replace(/\+pve\d+/, "");
  }
  // `given` has the size of the disk in an image, and not of the file, which on the cluster held a system.
  const isGivenImage = (row: Json) =>
    row?.content === "import" && recording.given.volumes.some(({ volid }) => volid === row.volid);
  if (isOfCluster(recording) && Array.isArray(data))
    for (const row of data.filter(isGivenImage)) delete row.size;
  return result;
}

/** Of what HA did during a wait: the last state of each resource, and the tasks in any order. */
export function firmPartOf({ states, tasks }: NonNullable<Step["meanwhile"]>) {
  return {
    states: Object.entries(states).map(([sid, seen]) => `${sid} ${seen.at(-1)}`),
    tasks: tasks.map((task) => JSON.stringify(task, Object.keys(task).toSorted())).toSorted(),
  };
}

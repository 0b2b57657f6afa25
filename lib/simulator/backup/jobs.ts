import { z } from "zod";
import { splitList } from "../schema/field";

export const backupJobSchema = z.object({
  id: z.string(),
  options: z.record(z.string(), z.string()),
  /** `exclude-path`, the one option that is an array. */
  excludedPaths: z.array(z.string()),
});

export type BackupJob = z.infer<typeof backupJobSchema>;

/** The scheduled backups, in the order of their creation. None ever runs. */
export class BackupJobs {
  readonly byId: Map<string, BackupJob>;

  constructor(saved: readonly BackupJob[] = []) {
    this.byId = new Map(saved.map((job) => [job.id, job]));
  }

  /** Takes a guest out of every list. A job whose only guest it was goes with it. */
  purge(vmid: number): void {
    for (const { id, options } of this.byId.values()) {
      const key = options.vmid === undefined ? "exclude" : "vmid";
      const others = splitList(options[key] ?? "").filter((other) => other !== String(vmid));
      if (others.length > 0) options[key] = others.join(",");
      else if (key === "vmid") this.byId.delete(id);
      else delete options.exclude;
    }
  }

  toState(): BackupJob[] {
    return [...this.byId.values()];
  }
}

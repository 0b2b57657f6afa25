/** What commander parsed. Each command takes only some of these; program.ts says which. */
export interface Flags {
  readonly stack?: readonly string[];
  readonly only?: readonly string[];
  readonly rebuild?: readonly string[];
  readonly rebuildOutdated?: boolean;
  readonly failOn?: readonly Condition[];
  readonly orphans?: boolean;
  readonly allow?: readonly string[];
  readonly json?: boolean;
  readonly yes?: boolean;
  readonly frozen?: boolean;
  readonly simulate?: boolean;
  readonly out?: string;
  readonly plan?: string;
  readonly detailedExitcode?: boolean;
  readonly format?: "json" | "ansible" | "text" | "markdown";
}

export interface SimFlags {
  readonly fromCluster?: boolean;
  readonly stack?: readonly string[];
  readonly port?: number;
  readonly state?: string;
  readonly load?: string;
  readonly latency?: number;
  readonly tls?: boolean;
}

/** What `--fail-on` takes. */
export const CONDITIONS = ["drift", "strays", "waiting", "outdated"] as const;
export type Condition = (typeof CONDITIONS)[number];

export { connectProxmox, type Erasure, type ProxmoxClient } from "./client";
export { ProxmoxError, scrub } from "./errors";
export { CONCURRENCY } from "./limits";
export { apiPath, type Params } from "./params";
export type { TaskResult, WriteOptions } from "./tasks";

export { connectProxmox } from "./client";
export { ProxmoxError, scrub } from "./errors";
export { CONCURRENCY } from "./limits";
export { apiPath, type Params } from "./params";
export type { Erasure, ProxmoxClient, TaskResult, UploadBody, UploadTarget, WriteOptions } from "./types";

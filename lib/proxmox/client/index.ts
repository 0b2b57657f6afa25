export { connectProxmox } from "./client";
export { ProxmoxError } from "./errors";
export { CONCURRENCY } from "./limits";
export { apiPath, type Params } from "./params";
export type { Erasure, ProxmoxClient, TaskResult, UploadBody, UploadTarget, WriteOptions } from "./types";

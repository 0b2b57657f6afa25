export { VsphereClient } from "./client";
export { decode, fields, flag, integer, list, ref } from "./decode";
export { isFault, refusal, VsphereError } from "./faults";
export { decodeObject, type ManagedObject } from "./properties";
export { poll } from "./tasks";

export { VsphereClient } from "./client";
export { decode, fields, flag, integer, list, ref } from "./decode";
export { ignoreFault, isFault, VsphereError } from "./faults";
export { decodeObject, type ManagedObject } from "./properties";
export { restId, restMessages } from "./rest";

export { VsphereClient } from "./client";
export { decode, fields, flag, integer, list, ref } from "./decode";
export { ignoreFault, isFault } from "./faults";
export { decodeObject, type ManagedObject } from "./properties";

export { type DiskSize, diskSizeIn, unfitness } from "./disk-size";
export { findImage, shownSource } from "./name";
export { ImageStore, type StoredImage } from "./store";
export { declaredImage, hasDeferredUrl, hasSecretUrl, urlOf } from "./url";

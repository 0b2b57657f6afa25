export { type DiskSize, diskSizeIn } from "./disk-size";
export { findImage, shownSource } from "./name";
export { ImageStore, type StoredImage } from "./store";
export { declaredImage, hasSecretUrl, urlOf } from "./url";

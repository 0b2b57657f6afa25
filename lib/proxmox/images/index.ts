export { findImage, imageFingerprint, shownSource } from "./name";
export type { ImageProgress } from "./prepare";
export { ImageStore, type ImageTarget, type StoredImage } from "./store";
export { declaredImage, hasSecretUrl, urlOf } from "./url";

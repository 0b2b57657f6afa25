export { parseSshKeys } from "./ssh-keys";
export { checkEncoding, normalizeText, type TextProblem } from "./normalize";
export { checkUserData, MAX_USER_DATA_BYTES } from "./user-data";

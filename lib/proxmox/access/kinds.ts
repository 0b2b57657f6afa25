import type { KindEntry } from "../../engine/platform";
import type { ProxmoxConnection } from "../connection";
import { grantKind } from "./rules/grant";
import { roleKind } from "./rules/role";
import { tokenKind } from "./rules/token";
import { userKind } from "./rules/user";

/** After the guests, which a grant can name. */
export const ACCESS_KINDS: readonly KindEntry<ProxmoxConnection>[] = [
  { kind: roleKind, drive: async (link) => (await import("./store/role")).driveRoles(link) },
  { kind: userKind, drive: async (link) => (await import("./store/user")).driveUsers(link) },
  { kind: tokenKind, drive: async (link) => (await import("./store/token")).driveTokens(link) },
  { kind: grantKind, drive: async (link) => (await import("./store/grant")).driveGrants(link) },
];

import { ApiError } from "../errors";
import { mapValues } from "../records";
import { percentDecode } from "../schema/formats";
import { accessRoutes } from "./access";
import { aclRoutes } from "./acl";
import { applianceRoutes } from "./appliances";
import { backupJobRoutes } from "./backup-jobs";
import { capabilityRoutes } from "./capabilities";
import { clusterRoutes } from "./cluster";
import { containerLifecycleRoutes } from "./container-lifecycle";
import { containerPowerRoutes } from "./container-power";
import { containerRoutes } from "./containers";
import { fileRoutes } from "./files";
import { firewallRoutes } from "./firewall";
import { haRoutes } from "./ha";
import { haGroupRoutes } from "./ha-groups";
import { haRuleRoutes } from "./ha-rules";
import { haStatusRoutes } from "./ha-status";
import { hardwareRoutes } from "./hardware";
import { mappingRoutes } from "./mappings";
import { networkRoutes } from "./network";
import { nodeRoutes } from "./nodes";
import { optionRoutes } from "./options";
import { poolRoutes } from "./pools";
import { roleRoutes } from "./roles";
import type { Route } from "./route";
import { snapshotRoutes } from "./snapshots";
import { storageRoutes } from "./storage";
import { taskRoutes } from "./tasks";
import { userGroupRoutes } from "./user-groups";
import { userRoutes } from "./users";
import { vmConfigRoutes } from "./vm-config";
import { vmLifecycleRoutes } from "./vm-lifecycle";
import { vmPowerRoutes } from "./vm-power";
import { vzdumpRoutes } from "./vzdump";

export const ROUTES: readonly Route[] = [
  ...vmConfigRoutes,
  ...taskRoutes,
  ...vmPowerRoutes,
  ...vmLifecycleRoutes,
  ...clusterRoutes,
  ...nodeRoutes,
  ...networkRoutes,
  ...capabilityRoutes,
  ...optionRoutes,
  ...storageRoutes,
  ...fileRoutes,
  ...accessRoutes,
  ...userRoutes,
  ...userGroupRoutes,
  ...roleRoutes,
  ...aclRoutes,
  ...firewallRoutes,
  ...backupJobRoutes,
  ...mappingRoutes,
  ...hardwareRoutes,
  ...haGroupRoutes,
  ...poolRoutes,
  ...haRoutes,
  ...haRuleRoutes,
  ...haStatusRoutes,
  ...containerRoutes,
  ...containerPowerRoutes,
  ...containerLifecycleRoutes,
  ...snapshotRoutes,
  ...applianceRoutes,
  ...vzdumpRoutes,
];

const MATCHERS = ROUTES.map((route) => {
  const source = route.path.replace(/\{(\w+)\*\}/, "(?<$1>.+)").replace(/\{(\w+)\}/g, "(?<$1>[^/]+)");
  return { route, pattern: new RegExp(`^${source}/?$`) };
});

/** With the parameters that its path holds. */
export function findRoute(method: string, path: string): { route: Route; inPath: Record<string, string> } {
  for (const { route, pattern } of MATCHERS) {
    const match = route.method === method && pattern.exec(path);
    if (match) return { route, inPath: mapValues(match.groups ?? {}, percentDecode) };
  }
  throw new ApiError(501, `Method '${method} ${percentDecode(path)}' not implemented`);
}

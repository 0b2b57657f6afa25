import { ApiToken, Grant, Role, User, Vm } from "slotwise";
import { simulatorLab } from "../support/proxmox-bed";

export const CSI_PRIVILEGES = [
  "VM.Audit",
  "VM.Config.Disk",
  "Datastore.Allocate",
  "Datastore.AllocateSpace",
  "Datastore.Audit",
];
export const CSI_USER = "kubernetes-csi@pve";
export const CSI_FILE = "secrets/csi.token";

/** What proxmox-csi-plugin needs. Each part takes more props, or `false` to leave it out. */
export const csi =
  ({ role = {}, user = {}, token = {}, grant = {} } = {}) =>
  (pve) => {
    const own = role && new Role(pve, "CSI", { privileges: CSI_PRIVILEGES, ...role });
    const account = user && new User(pve, "csi-user", { name: CSI_USER, ...user });
    const named = { user: account || CSI_USER };
    if (grant) new Grant(pve, "csi-grant", { role: own || "CSI", ...named, path: "/", ...grant });
    if (token)
      new ApiToken(pve, "csi", { ...named, privilegeSeparation: false, secretFile: CSI_FILE, ...token });
  };

const CONSTRUCTS = { role: Role, user: User, token: ApiToken, grant: Grant, vm: Vm };

/** By key, whose first word is the kind: `{ "role-ops": props }`. */
export const declare = (byKey) => (pve) =>
  Object.entries(byKey).map(([key, props]) => new CONSTRUCTS[key.split("-")[0]](pve, key, props));

export async function accessLab(options?) {
  const lab = await simulatorLab(options);
  const { api, get, simulator } = lab.bed;
  const post = (path: string, params = {}) => api.write("POST", `/access/${path}`, params);
  return Object.assign(lab, {
    post,
    /** As an administrator would, by hand. */
    grant: (path: string, roles: string, to: string, more = {}) => {
      const subject = to.startsWith("@")
        ? { groups: to.slice(1) }
        : { [to.includes("!") ? "tokens" : "users"]: to };
      return api.write("PUT", "/access/acl", { path, roles, ...subject, ...more });
    },
    remove: async (path: string) => {
      const headers = { Authorization: `PVEAPIToken=${simulator.apiToken}` };
      await fetch(new URL(`/api2/json/access/${path}`, simulator.endpoint), { method: "DELETE", headers });
    },
    acl: async (about = /./) =>
      (await get("/access/acl"))
        .map(({ path, roleid, ugid }) => `${path} ${roleid} ${ugid}`)
        .filter((each) => about.test(each))
        .toSorted(),
    /** Everything that a run could write. */
    world: async () => ({
      roles: await get("/access/roles"),
      users: await get("/access/users", { full: true }),
      acl: (await get("/access/acl")).map((each) => JSON.stringify(each)).toSorted(),
    }),
    /** The privileges of this `ID=SECRET` on a path, or undefined if it does not log in. */
    rightsOf: async (token: string | undefined, path = "/") => {
      const headers = { Authorization: `PVEAPIToken=${token?.trim()}` };
      const reply = await fetch(new URL(`/api2/json/access/permissions?path=${path}`, simulator.endpoint), {
        headers,
      });
      return reply.ok ? Object.keys((await reply.json()).data[path]).toSorted() : undefined;
    },
    secret: (file = CSI_FILE) => lab.secretFiles.read(file),
  });
}

export type AccessLab = Awaited<ReturnType<typeof accessLab>>;

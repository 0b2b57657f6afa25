import { z } from "zod";
import type { Values } from "../../../kinds/guest/record";
import type { ObservedSettings, SettingsRecord } from "../../../kinds/settings/model";
import { parseStamped, printStamped } from "../../../kinds/settings/stamp";
import { digestOf } from "../../../spec/digest";
import type { ProxmoxClient } from "../../client";
import { freshest } from "../../../spec/memo";
import { entryId, groupField, MEMBER, privilegeList, privilegesIn, timeOf } from "../fields";

const text = z.union([z.string(), z.number()]).transform(String);
const flag = z.coerce.number().transform(Boolean);
const common = { comment: text.nullish(), expire: z.coerce.number().default(0) };

const rolesReply = z.array(z.object({ roleid: text, privs: text.nullish(), special: flag.default(false) }));
const tokenRow = z.object({ ...common, tokenid: text, privsep: flag.default(true) });
const usersReply = z.array(
  z.object({
    ...common,
    userid: text,
    enable: flag.default(true),
    email: text.nullish(),
    firstname: text.nullish(),
    lastname: text.nullish(),
    groups: text.nullish(),
    tokens: z.array(tokenRow).nullish(),
  }),
);
const aclReply = z.array(
  z.object({ path: text, roleid: text, type: text, ugid: text, propagate: flag.default(true) }),
);
const groupsReply = z.array(z.object({ groupid: text }));

/** What a record says of the things that cannot be read back. */
const marksSchema = z.object({ password: z.string().optional(), secret: z.string().optional() }).catch({});

function observed(id: string, given: Readonly<Record<string, string | null | undefined>>): ObservedSettings {
  const fields = Object.fromEntries(
    Object.entries(given).flatMap(([key, value]) => (value ? [[key, value]] : [])),
  );
  return { id, name: id, fields, version: digestOf(fields) };
}

function stamped(
  id: string,
  { comment, expire }: Pick<z.output<typeof tokenRow>, "comment" | "expire">,
  given: Parameters<typeof observed>[1],
): ObservedSettings {
  const { text: own, record, damage } = parseStamped(comment ?? "");
  const marks = marksSchema.parse(record?.id === id ? record : {});
  return { ...observed(id, { ...given, ...marks, comment: own, expires: timeOf(expire) }), record, damage };
}

/** The comment of a user or token that is to have these fields. */
export function commentOf(fields: Values, record: SettingsRecord, stored?: SettingsRecord): string {
  const marked = { ...record, password: fields.password, secret: fields.secret };
  return printStamped(fields.comment ?? "", marked, stored);
}

/** Roles, users, tokens and the access list, each in one request. A login sees only what it has rights to. */
export class Directory {
  constructor(private readonly client: ProxmoxClient) {}

  readonly roles = freshest(async () =>
    (await this.client.get("/access/roles", rolesReply)).map(({ roleid, privs, special }) => ({
      ...observed(roleid, { privileges: privilegeList(privilegesIn(privs ?? "")) }),
      isBuiltIn: special,
    })),
  );

  readonly accounts = freshest(async () => {
    const rows = await this.client.get("/access/users", usersReply, { full: true });
    const users = rows.map((row) => {
      const groups = (row.groups ?? "").split(",").filter(Boolean).toSorted();
      return stamped(row.userid, row, {
        email: row.email,
        firstName: row.firstname,
        lastName: row.lastname,
        enabled: String(row.enable),
        ...Object.fromEntries(groups.map((group) => [groupField(group), MEMBER])),
      });
    });
    const tokens = rows.flatMap(({ userid, tokens: own }) =>
      (own ?? []).map((row) =>
        stamped(`${userid}!${row.tokenid}`, row, { privilegeSeparation: String(row.privsep) }),
      ),
    );
    return { users, tokens };
  });

  readonly grants = freshest(async () =>
    (await this.client.get("/access/acl", aclReply)).map(({ path, roleid: role, type, ugid, propagate }) => {
      const entry = { role, path, to: type === "group" ? `@${ugid}` : ugid };
      return observed(entryId(entry), { ...entry, propagate: String(propagate) });
    }),
  );

  readonly groups = freshest(async () =>
    (await this.client.get("/access/groups", groupsReply)).map(({ groupid }) => groupid),
  );
}

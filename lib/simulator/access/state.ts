import { z } from "zod";

const user = z.object({
  id: z.string(),
  enable: z.boolean(),
  /** In seconds since 1970, or 0 for never. */
  expire: z.number(),
  groups: z.array(z.string()),
  /** `firstname`, `lastname`, `email`, `comment` and `keys`. */
  details: z.record(z.string(), z.string()),
  password: z.string().optional(),
});

const token = z.object({
  /** `user@realm!name` */
  id: z.string(),
  secret: z.string(),
  expire: z.number(),
  privsep: z.boolean(),
  comment: z.string().optional(),
});

const group = z.object({ id: z.string(), comment: z.string().optional() });

const grant = z.object({
  path: z.string(),
  type: z.enum(["user", "group", "token"]),
  ugid: z.string(),
  roleid: z.string(),
  propagate: z.boolean(),
});

export const accessSchema = z.object({
  users: z.array(user),
  tokens: z.array(token),
  groups: z.array(group),
  /** Without the built-in ones. */
  roles: z.array(z.object({ id: z.string(), privileges: z.array(z.string()) })),
  acl: z.array(grant),
});

export type AccessState = z.infer<typeof accessSchema>;
export type User = z.infer<typeof user>;
export type Token = z.infer<typeof token>;
export type Group = z.infer<typeof group>;
export type Grant = z.infer<typeof grant>;

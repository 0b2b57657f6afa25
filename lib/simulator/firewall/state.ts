import { z } from "zod";

/** In Proxmox's own words. `enable` is always there. */
const rule = z.record(z.string(), z.string());
const comment = z.string().optional();

const alias = z.object({ name: z.string(), cidr: z.string(), comment });
const entry = z.object({ cidr: z.string(), nomatch: z.boolean(), comment });
const ipSet = z.object({ name: z.string(), comment, entries: z.array(entry) });
const group = z.object({ name: z.string(), comment, rules: z.array(rule) });

/** The cluster's file, or one guest's, which has no groups. */
const file = z.object({
  options: z.record(z.string(), z.string()),
  rules: z.array(rule),
  aliases: z.array(alias),
  ipSets: z.array(ipSet),
  groups: z.array(group),
});

export const firewallSchema = z.object({ cluster: file, guests: z.record(z.string(), file) });

export type FirewallState = z.infer<typeof firewallSchema>;
export type FirewallFile = z.infer<typeof file>;
export type Rule = z.infer<typeof rule>;
export type Alias = z.infer<typeof alias>;
export type IpSet = z.infer<typeof ipSet>;
export type IpSetEntry = z.infer<typeof entry>;
export type SecurityGroup = z.infer<typeof group>;

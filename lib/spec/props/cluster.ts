import * as z from "zod";
import type { PlatformName } from "../cluster";
import { isObject } from "../declaration";
import { MAX_VMS_IN_STACK } from "../limits";
import {
  deferrable,
  fixed,
  integer,
  matching,
  Mistake,
  notA,
  once,
  oneOf,
  optional,
  props,
  type Schema,
  textual,
} from "./schema";
import { anyText, flag, line, oneLine, secret } from "./values";
import { defaultsSchema, nodesSchema, vmid } from "./vm";

/** An address is stored and printed, so it must not carry a login. */
function address(read: (value: unknown) => string | Mistake, fix: string): Schema<string | undefined> {
  return textual((value) =>
    typeof value === "string" && /^(?:\w+:\/\/)?[^/]*@/.test(value)
      ? new Mistake({ code: "secret-invalid", summary: "This address holds a user name or password.", fix })
      : read(value),
  );
}

const vmidRange = deferrable((value): [number, number] | Mistake => {
  const [first, last, ...more] = Array.isArray(value) ? value.map(vmid) : [];
  if (first instanceof Mistake) return first;
  if (last instanceof Mistake) return last;
  if (first !== undefined && last !== undefined && first <= last && more.length === 0) return [first, last];
  return notA("[first, last], with the lower vmid first", value);
});

const clusterShape = once(() =>
  optional({
    endpoint: address(oneLine, "State `credentials` instead."),
    credentials: props(optional({ apiToken: secret, username: line, password: secret })),
    tls: props(optional({ ca: textual(anyText), fingerprint: line, insecure: flag })),
    owner: fixed(matching(/^(?=.*\S)\P{Cc}{1,100}$/u, "a name of up to 100 characters")),
    defaults: defaultsSchema(),
    terraform: fixed(oneOf("bridge", "telmate", "vsphere")),
    vmidRange,
    datacenter: line,
  }),
);

export const clusterSchema = once(() =>
  props(clusterShape(), ["defaults.node", "defaults.storage", "defaults.network"]),
);

export type ClusterProps = z.output<ReturnType<typeof clusterSchema>>;

export const NATIVE_ROUTES = { proxmox: "telmate", vsphere: "vsphere" } as const satisfies Record<
  PlatformName,
  string
>;

const sha256 = matching(/^(?:sha256:)?[0-9a-f]{64}$/i, "a SHA-256 checksum of 64 hex digits");

export const imageSchema = once(() =>
  props(
    optional({
      url: address(matching(/^https?:\/\/\S+$/i, "an http or https URL"), "Download it, and state `file`."),
      file: line,
      sha256: textual((value) => {
        const checksum = sha256(value);
        return checksum instanceof Mistake ? checksum : checksum.slice(-64).toLowerCase();
      }),
      storage: line,
      format: deferrable(oneOf("qcow2", "raw", "vmdk")),
    }),
  ),
);

/** Each member has the fleet's `vm` as its own props, so here it only has to be of the right kind. */
const memberProps = fixed((value) =>
  isObject(value) ? true : notA("VM props, or a function that returns them", value),
);

export const fleetSchema = once(() =>
  props({
    count: fixed(integer(0, MAX_VMS_IN_STACK)),
    ...optional({ omit: z.array(fixed(integer(0, MAX_VMS_IN_STACK))), vm: memberProps, nodes: nodesSchema }),
  }),
);

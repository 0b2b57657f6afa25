import * as z from "zod";
import type { ImageSpec } from "../cluster";
import { isObject } from "../declaration";
import { MAX_VMS_IN_STACK } from "../limits";
import { isUrl, parseHttpUrl } from "../url";
import {
  choose,
  deferrable,
  fixed,
  integer,
  matching,
  Mistake,
  notA,
  oneOf,
  optional,
  props,
  textual,
  trueOrFalse,
} from "./schema";
import { anyText, flag, line, nodesSchema, oneLine, secret, vmid } from "./values";

/** An address is stored and printed, so it must not carry a login. */
function refuseLogin(value: unknown, fix: string): Mistake | undefined {
  if (typeof value !== "string" || !/^(?:\w+:\/\/)?[^/]*@/.test(value)) return undefined;
  return new Mistake({ code: "secret-invalid", summary: "This address holds a user name or password.", fix });
}

const vmidRange = deferrable((value): [number, number] | Mistake => {
  const [first, last, ...more] = Array.isArray(value) ? value.map(vmid) : [];
  if (first instanceof Mistake) return first;
  if (last instanceof Mistake) return last;
  if (first !== undefined && last !== undefined && first <= last && more.length === 0) return [first, last];
  return notA("[first, last], with the lower vmid first", value);
});

export const clusterSchema = props(
  optional({
    endpoint: textual((value) => refuseLogin(value, "State `credentials` instead.") ?? oneLine(value)),
    credentials: props(optional({ apiToken: secret, username: line, password: secret })),
    tls: props(optional({ ca: textual(anyText), fingerprint: line, insecure: flag })),
    owner: fixed(matching(/^(?=.*\S)\P{Cc}{1,100}$/u, "a name of up to 100 characters")),
    // Each kind reads these for itself.
    defaults: z.unknown(),
    terraform: fixed(oneLine),
    vmidRange,
    datacenter: line,
  }),
  { elsewhere: ["defaults.node", "defaults.storage", "defaults.network"] },
);

export type ClusterProps = z.output<typeof clusterSchema>;

const sha256 = matching(/^(?:sha256:)?[0-9a-f]{64}$/i, "a SHA-256 checksum of 64 hex digits");

const AS_SECRET = 'Pass the whole URL as a Secret, such as Secret.fromEnv("IMAGE_URL").';

/** Text that is no URL is not quoted, since there is no telling which part of it is secret. */
const plainUrl = textual((value) => {
  if (typeof value !== "string") return notA("an http or https URL", value);
  if (parseHttpUrl(value)) return refuseLogin(value, AS_SECRET) ?? value;
  return (
    refuseLogin(value, AS_SECRET) ??
    new Mistake({
      code: "prop-invalid",
      summary: "This is not an http or https URL.",
      fix: "Check its start and its port, and that it holds no space or line break. A local path goes in `file`.",
    })
  );
});

const imageFile = textual((value) =>
  typeof value === "string" && isUrl(value)
    ? new Mistake({ code: "prop-invalid", summary: "This is a URL, not a path.", fix: "State it as `url`." })
    : oneLine(value),
);

/** Where an image or a file comes from, and where it is kept. */
export const sourceShape = {
  url: choose<ImageSpec["url"]>((value) => (isObject(value) && "$secret" in value ? secret : plainUrl)),
  file: imageFile,
  sha256: textual((value) => {
    const checksum = sha256(value);
    return checksum instanceof Mistake ? checksum : checksum.slice(-64).toLowerCase();
  }),
  storage: line,
};

export const imageSchema = props(
  optional({ ...sourceShape, format: deferrable(oneOf("qcow2", "raw", "vmdk")) }),
);

/** Each member has the fleet's `vm` as its own props, so here it only has to be of the right kind. */
const memberProps = fixed((value) =>
  isObject(value) ? true : notA("VM props, or a function that returns them", value),
);

export const fleetSchema = props({
  count: fixed(integer(0, MAX_VMS_IN_STACK)),
  ...optional({
    omit: z.array(fixed(integer(0, MAX_VMS_IN_STACK))),
    vm: memberProps,
    nodes: nodesSchema,
    spread: fixed(trueOrFalse),
    formerly: fixed(oneLine),
  }),
});

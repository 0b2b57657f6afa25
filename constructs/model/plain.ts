import { Token, Tokenization } from "cdktf";
import { Construct } from "constructs";
import type { Marker } from "../../lib/spec/declaration";
import { SECRET } from "../secret";
import { IMAGE, RESOURCE, VM } from "./parts";

/** Deeper than any prop goes, and it ends a loop of references. */
const MAX_DEPTH = 16;

/** Copies props as plain JSON, so that later changes to the user's objects do not reach the stack. */
export function toPlain(value: unknown, cluster: object, depth = 0): unknown {
  if (typeof value === "function" || typeof value === "symbol" || typeof value === "bigint") {
    return { $other: `A ${typeof value}` } satisfies Marker;
  }
  if (typeof value !== "object" || value === null) return value;
  if (depth > MAX_DEPTH) return { $other: "An object that holds itself" } satisfies Marker;

  const marker = tokenMarker(value) ?? objectMarker(value, cluster);
  if (marker) return marker;
  if (Array.isArray(value)) return Array.from(value, (item) => toPlain(item, cluster, depth + 1));
  const stated = Object.entries(value).filter(([, item]) => item !== undefined);
  return Object.fromEntries(stated.map(([key, item]) => [key, toPlain(item, cluster, depth + 1)]));
}

function tokenMarker(value: object): Marker | undefined {
  if (!Token.isUnresolved(value)) return undefined;
  const [token] = Tokenization.reverse(value);
  return token && { $token: Token.asString(token) };
}

function objectMarker(value: object, cluster: object): Marker | undefined {
  if (Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype) return undefined;
  const secret = SECRET.of(value);
  if (secret) return { $secret: { ...secret } };
  const vm = VM.of(value);
  if (vm?.cluster === cluster) return { $vm: vm.key };
  const resource = RESOURCE.of(value);
  if (resource?.cluster === cluster)
    return { $resource: { kind: resource.kind, key: resource.key, name: resource.statedName } };
  const image = IMAGE.of(value);
  if (image?.cluster === cluster) return { $image: image.key };
  if (Construct.isConstruct(value)) return { $other: `The construct ${value.node.path}` };
  const isRecord = Object.prototype.toString.call(value) === "[object Object]";
  return isRecord ? undefined : { $other: `A ${value.constructor.name}` };
}

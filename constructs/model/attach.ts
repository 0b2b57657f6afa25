import type { SecretRef } from "../../lib/spec/secret";
import type { VmReference } from "../../lib/spec/reference";
import type { AppModel } from "./app";
import type { ClusterModel } from "./cluster";
import type { FleetModel, VmModel } from "./vm";

/*
 * What users hold stays small: each object's workings hang off it under a global symbol. Unlike
 * `instanceof`, that still works when a construct library brings its own copy of slotwise.
 */

interface Attachments {
  app: AppModel;
  cluster: ClusterModel;
  vm: VmModel;
  fleet: FleetModel;
  image: { readonly key: string; readonly cluster: ClusterModel };
  secret: SecretRef;
  reference: VmReference;
}

const SYMBOLS: Readonly<Record<keyof Attachments, symbol>> = {
  app: Symbol.for("slotwise.app"),
  cluster: Symbol.for("slotwise.cluster"),
  vm: Symbol.for("slotwise.vm"),
  fleet: Symbol.for("slotwise.fleet"),
  image: Symbol.for("slotwise.image"),
  secret: Symbol.for("slotwise.secret"),
  reference: Symbol.for("slotwise.reference"),
};

export function attach<Kind extends keyof Attachments>(
  target: object,
  kind: Kind,
  value: Attachments[Kind],
): Attachments[Kind] {
  Object.defineProperty(target, SYMBOLS[kind], { value });
  return value;
}

export function attached<Kind extends keyof Attachments>(
  target: unknown,
  kind: Kind,
): Attachments[Kind] | undefined {
  return typeof target === "object" && target !== null ? Reflect.get(target, SYMBOLS[kind]) : undefined;
}

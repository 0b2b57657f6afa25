import type { ITerraformDependable } from "cdktf";
import type { VmReference } from "../../lib/spec/reference";
import type { SecretRef } from "../../lib/spec/secret";
import type { DeclaredCluster, DeclaredVm } from "./parts";

/*
 * What users hold stays small: each object's workings hang off it under a global symbol. Unlike
 * `instanceof`, that still works when a construct library brings its own copy of slotwise.
 */

export class Attachment<Value> {
  private readonly symbol: symbol;

  constructor(name: string) {
    this.symbol = Symbol.for(`slotwise.${name}`);
  }

  set<Given extends Value>(target: object, value: Given): Given {
    Object.defineProperty(target, this.symbol, { value });
    return value;
  }

  of(target: unknown): Value | undefined {
    return typeof target === "object" && target !== null ? Reflect.get(target, this.symbol) : undefined;
  }
}

export const VM = new Attachment<DeclaredVm>("vm");
export const FLEET = new Attachment<{ readonly key: string; readonly members: ITerraformDependable[] }>(
  "fleet",
);
export const IMAGE = new Attachment<{ readonly key: string; readonly cluster: DeclaredCluster }>("image");
export const SECRET = new Attachment<SecretRef>("secret");
export const REFERENCE = new Attachment<VmReference>("reference");

import { valueAt } from "../../lib/spec/declaration";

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
    return valueAt(target, [this.symbol]) as Value | undefined;
  }
}

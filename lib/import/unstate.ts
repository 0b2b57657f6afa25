import { propName, type PropPath, valueAt } from "../spec/declaration";
import { compact, isList, type DraftProps, type DraftValue } from "../kinds/guest/draft";

/** The props by which a device is found. Without one of them, the rest would describe a new device. */
const DEVICE_IDENTITY = new Set(["name", "slot", "device", "host", "mapping", "path", "hostPath"]);

/**
 * Takes out the prop that a diagnostic names, such as `disks[data].size`, and says what went with it.
 * Undefined if it is not stated, or if the VM could not be found without it.
 */
export function unstate(props: DraftProps, prop: string): { props: DraftProps; prop: string } | undefined {
  const essential = ["adopt", props.vmid === undefined ? "name" : "vmid"];
  const found = [...walk(props)].find(({ path }) => propName(props, path) === prop);
  if (!found || essential.includes(prop)) return undefined;

  const step = found.path.at(-1);
  // Part of a list of words, such as a boot order, would be another value.
  const isPart =
    typeof step === "number"
      ? typeof found.value !== "object"
      : found.path.length > 1 && DEVICE_IDENTITY.has(String(step));
  const path = isPart ? found.path.slice(0, -1) : found.path;
  // The name of a device that is gone from the stack would mean nothing to the reader.
  const slot = valueAt(props, [...path, "slot"]);
  return {
    props: compact(without(props, path)),
    prop: typeof slot === "string" ? slot : propName(props, path),
  };
}

function* walk(parent: DraftValue, above: PropPath = []): Generator<{ path: PropPath; value: DraftValue }> {
  if (typeof parent !== "object") return;
  for (const [step, value] of isList(parent) ? parent.entries() : Object.entries(parent)) {
    if (value === undefined) continue;
    yield { path: [...above, step], value };
    yield* walk(value, [...above, step]);
  }
}

function without(props: DraftProps, [step, ...below]: PropPath): DraftProps {
  return { ...props, [String(step)]: blank(props[String(step)], below) };
}

function blank(value: DraftValue | undefined, path: PropPath): DraftValue | undefined {
  if (path.length === 0 || typeof value !== "object") return undefined;
  if (!isList(value)) return without(value, path);
  return value.map((item, index) => (index === path[0] ? (blank(item, path.slice(1)) ?? {}) : item));
}

// vcsim takes any element in any order, and vCenter does not. This holds requests to the API's schema,
// as govmomi's generated types give it.
import { readFileSync } from "node:fs";
import { type Node, Refusal } from "./xml";

const TYPES_FILE = "/usr/share/gocode/src/github.com/vmware/govmomi/vim25/types/types.go";

interface Field {
  name: string;
  type: string;
  isList: boolean;
  isRequired: boolean;
}

const source = readFileSync(TYPES_FILE, "utf8");
const structs = new Map(
  [...source.matchAll(/^type (\w+) struct \{\n([^}]*)\}/gm)].map(([, name, body]) => [name, body]),
);
const aliases = new Map(
  [...source.matchAll(/^type (\w+) (\w+)$/gm)].map(([, name, target]) => [name, target]),
);

const baseOf = (type: string) => /^\t(\w+)$/m.exec(structs.get(type) ?? "")?.[1];
const isA = (type: string | undefined, base: string): boolean =>
  type !== undefined && (type === base || isA(baseOf(type), base));

export function fieldsOf(type: string | undefined): Field[] {
  if (!type) return [];
  const lines = (structs.get(type) ?? "").matchAll(/^\t\w+ +(\[\])?(\*)?(\S+) +`xml:"(\w+)([^"]*)"`/gm);
  const own = [...lines].map(([, list, pointer, fieldType, name, options]) => ({
    name,
    type: fieldType,
    isList: Boolean(list),
    isRequired: !pointer && !options.includes("omitempty"),
  }));
  return [...fieldsOf(baseOf(type)), ...own];
}

const invalid = (path: string, problem: string) => new Refusal("InvalidRequest", `${path} ${problem}`);

export function checkRequest(request: Node) {
  const type = aliases.get(request.name);
  if (!type) throw new Refusal("MethodNotFound", request.name);
  checkFields(request, type, request.name);
}

function checkFields(parent: Node, type: string, path: string) {
  const rest = [...parent.children];
  for (const field of fieldsOf(type)) {
    let count = 0;
    while (rest[0]?.name === field.name && (field.isList || count === 0)) {
      checkValue(rest.shift() as Node, field.type, `${path}.${field.name}`);
      count += 1;
    }
    if (count === 0 && field.isRequired) throw invalid(`${path}.${field.name}`, "is missing or out of order");
  }
  if (rest[0]) throw invalid(`${path}.${rest[0].name}`, `is not expected here in ${type}`);
}

function checkValue(value: Node, declared: string, path: string) {
  if (declared === "ManagedObjectReference") {
    if (!value.kind || !value.text) throw invalid(path, "is not a reference");
  } else if (declared === "AnyType") {
    if (!value.type) throw invalid(path, "has no xsi:type");
  } else if (/^int\d+$/.test(declared)) {
    if (!/^-?\d+$/.test(value.text)) throw invalid(path, "is not an integer");
  } else if (declared === "bool") {
    if (!/^(true|false)$/.test(value.text)) throw invalid(path, "is not a boolean");
  } else {
    const base = declared.replace(/^Base/, "");
    if (!structs.has(base)) return;
    if (!isA(value.type ?? base, base)) throw invalid(path, `is a ${value.type}, not a ${base}`);
    checkFields(value, value.type ?? base, path);
  }
}

export const isDevice = (device: Node, base: string) => isA(device.type, base);

import { readFileSync } from "node:fs";
import { sharedPath } from "./shared";

/* Checks requests against Proxmox's published API schema, which is kept beside the repository. */

interface Rule {
  type?: string;
  optional?: number;
  enum?: string[] | null;
  minimum?: number;
  maximum?: number;
  minLength?: number;
  maxLength?: number;
  pattern?: string;
  requires?: string;
  format?: string | Rules;
  typetext?: string;
  items?: Rule;
  default_key?: number;
  alias?: string;
  keyAlias?: string;
  "instance-types"?: string[];
}
type Rules = Record<string, Rule>;
type Methods = Record<string, { parameters: { additionalProperties: number; properties?: Rules } }>;

export const API_SCHEMA = "proxmox/api-schema.json";

/** Our copy of the schema leaves these out. They are read without parameters. */
const NOT_IN_SCHEMA =
  /^\/(?:access\/domains|cluster\/(?:replication|sdn\/vnets)|nodes\/[^/]+\/(?:firewall\/rules|capabilities\/qemu\/(?:cpu|machines)))$/;

/** The schema writes `scsi[n]` for every index. These are the real counts. */
const SLOT_COUNTS: Record<string, number> = {
  dev: 256,
  hostpci: 16,
  ide: 4,
  ipconfig: 32,
  mp: 256,
  net: 32,
  numa: 8,
  parallel: 3,
  sata: 6,
  scsi: 31,
  serial: 4,
  unused: 256,
  usb: 14,
  virtio: 16,
  virtiofs: 10,
};

const TYPE_SHAPES: Record<string, RegExp> = {
  boolean: /^[01]$/,
  integer: /^[+-]?\d+$/,
  number: /^[+-]?\d+(?:\.\d+)?$/,
};

let routes: { shape: RegExp; methods: Methods }[] | undefined;

function loadRoutes() {
  const read = (path: string) => JSON.parse(readFileSync(sharedPath(path), "utf8"));
  const schema: Record<string, Methods> = { ...read("proxmox/api-schema-kinds.json"), ...read(API_SCHEMA) };
  // "{" sorts after letters, so a fixed segment wins over a placeholder.
  return Object.keys(schema)
    .toSorted()
    .map((template) => {
      const source = template.replace(
        /\{(\w+)\}/g,
        (_, name) => `(?<${name}>${name === "volume" ? "." : "[^/]"}+)`,
      );
      return { shape: new RegExp(`^${source}$`), methods: schema[template] };
    });
}

/** What the schema has against a request. `path` is what follows `/api2/json`. */
export function checkRequest(request: {
  method: string;
  path: string;
  params?: Readonly<Record<string, unknown>>;
}): string[] {
  const { method, params } = request;
  const [path, query] = request.path.split("?");
  routes ??= loadRoutes();
  const route = routes.find(({ shape }) => shape.test(path));
  const parameters = route?.methods[method]?.parameters;
  if (method === "GET" && NOT_IN_SCHEMA.test(path) && !query && Object.keys(params ?? {}).length === 0)
    return [];
  if (!route || !parameters) return [`${method} ${path}: no such route`];

  const inPath = Object.entries(route.shape.exec(path)?.groups ?? {});
  const values = Object.entries({
    ...params,
    ...Object.fromEntries(new URLSearchParams(query)),
    ...Object.fromEntries(inPath.map(([name, value]) => [name, decodeURIComponent(value)])),
  }).filter(([, value]) => value !== undefined);
  const problems = checkFields(
    new Map(values),
    parameters.properties ?? {},
    !parameters.additionalProperties,
  );
  return problems.map((problem) => `${method} ${path}: ${problem}`);
}

function checkFields(values: Map<string, unknown>, rules: Rules, isClosed: boolean): string[] {
  const missing = Object.entries(rules)
    .filter(([name, rule]) => !rule.optional && !rule.alias && !rule["instance-types"] && !values.has(name))
    .map(([name]) => `${name} is missing`);
  const wrong = [...values].flatMap(([name, value]) => {
    const rule = findRule(rules, name);
    if (!rule) return isClosed ? [`${name} is unknown`] : [];
    const problems = checkValue(value, rule);
    if (rule.requires && !values.has(rule.requires)) problems.push(`requires ${rule.requires}`);
    return problems.map((problem) => `${name} ${problem}`);
  });
  return [...missing, ...wrong];
}

function findRule(rules: Rules, name: string): Rule | undefined {
  const [, family, index] = /^([a-z]+)(0|[1-9]\d*)$/.exec(name) ?? [];
  return rules[name] ?? (Number(index) < SLOT_COUNTS[family] ? rules[`${family}[n]`] : undefined);
}

function checkValue(value: unknown, rule: Rule): string[] {
  if (rule.type === "array")
    return (typeof value === "string" ? value.split("\n") : [value].flat()).flatMap((item) =>
      checkValue(item, rule.items ?? {}),
    );
  const text = String(typeof value === "boolean" ? Number(value) : value);
  const problems = [
    TYPE_SHAPES[rule.type ?? ""]?.test(text) === false && `is no ${rule.type}`,
    rule.enum && !rule.enum.includes(text) && `is not one of ${rule.enum.join(", ")}`,
    Number(text) < (rule.minimum ?? -Infinity) && `is below ${rule.minimum}`,
    Number(text) > (rule.maximum ?? Infinity) && `is above ${rule.maximum}`,
    text.length < (rule.minLength ?? 0) && `is shorter than ${rule.minLength}`,
    text.length > (rule.maxLength ?? Infinity) && `is longer than ${rule.maxLength}`,
    rule.pattern && !fromPerl(rule.pattern).test(text) && `does not match ${rule.pattern}`,
  ].filter((problem) => typeof problem === "string");
  const subRules = typeof rule.format === "object" ? rule.format : rulesFromTypetext(rule.typetext);
  return subRules ? [...problems, ...checkPropertyString(text, subRules)] : problems;
}

function fromPerl(pattern: string): RegExp {
  const source = pattern.replace(/\(\?\^i?:/g, "(?:").replaceAll("{,", "{0,");
  return new RegExp(`^(?:${source})$`, pattern.includes("(?^i:") ? "i" : "");
}

/** Some formats are given only as usage text, such as `[[order=]\d+] [,up=\d+]`, which names their keys. */
function rulesFromTypetext(typetext = ""): Rules | undefined {
  const keys = [...typetext.matchAll(/(?:^|[[,])([a-z][\w-]*)=(\]?)/g)];
  if (keys.length === 0) return undefined;
  return Object.fromEntries(keys.map(([, key, bare]) => [key, { optional: 1, default_key: bare ? 1 : 0 }]));
}

function checkPropertyString(text: string, rules: Rules): string[] {
  const defaultKey = Object.keys(rules).find((key) => rules[key].default_key);
  const values = new Map<string, unknown>();
  const problems: string[] = [];
  for (const part of text.split(",").filter((each) => each.trim())) {
    const [, key = defaultKey, value = part] = /^([^=]+)=(.+)$/s.exec(part) ?? [];
    if (!key) return ["has a value without a key"];
    const { alias = key, keyAlias } = rules[key] ?? {};
    if (keyAlias) values.set(keyAlias, key);
    if (values.has(alias)) problems.push(`has ${alias} twice`);
    const isFlag = rules[alias]?.type === "boolean";
    values.set(
      alias,
      isFlag ? value.replace(/^(?:on|yes|true)$/i, "1").replace(/^(?:off|no|false)$/i, "0") : value,
    );
  }
  return [...problems, ...checkFields(values, rules, true).map((problem) => `option ${problem}`)];
}

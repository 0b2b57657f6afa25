import { readFileSync } from "node:fs";
import { sharedPath } from "../support/shared";

export const schemaFile = (route) => `terraform/${route}.schema.json`;

const META_ARGUMENTS = ["provider", "depends_on", "lifecycle", "alias"];
/** The provider also takes these from the environment. */
const FROM_ENVIRONMENT = { vsphere: { user: "", password: "" } };

/** Where a stack's JSON departs from the schema that the provider's release prints. */
export function schemaMistakes(route, json) {
  const file = JSON.parse(readFileSync(sharedPath(schemaFile(route)), "utf8"));
  const [[source, schemas]] = Object.entries(file.provider_schemas);
  const [[type, { block }]] = Object.entries(schemas.resource_schemas);
  const localName = source.split("/")[1];
  const required = json.terraform.required_providers[localName];
  const isPinned =
    required.source.toLowerCase() === source && required.version === file.provider_versions[source];
  return [
    ...(isPinned ? [] : [`${localName} is pinned to ${required.source} ${required.version}`]),
    ...json.provider[localName].flatMap((body) =>
      blockMistakes(schemas.provider.block, without({ ...FROM_ENVIRONMENT[route], ...body }), "provider"),
    ),
    ...Object.entries(json.resource[type]).flatMap(([name, body]) => [
      ...blockMistakes(block, without(body), name),
      ...body.lifecycle.ignore_changes
        .filter((path) => !hasPath(block, path))
        .map((path) => `ignores ${path}`),
    ]),
  ];
}

/** A dynamic block counts as one block of its content. */
const without = ({ dynamic = {}, ...body }) =>
  Object.fromEntries([
    ...Object.entries(body).filter(([key]) => !META_ARGUMENTS.includes(key)),
    ...Object.entries(dynamic).map(([key, { content }]) => [key, content]),
  ]);

function blockMistakes({ attributes = {}, block_types: blocks = {} }, body, path) {
  const missing = Object.keys(attributes).filter((key) => attributes[key].required && !(key in body));
  const wrong = Object.entries(body).flatMap(([key, value]) => {
    const where = `${path}.${key}`;
    if (key in blocks) {
      const items = [value].flat();
      const tooMany = items.length > (blocks[key].max_items ?? Infinity) ? [`${where} has too many`] : [];
      return [...tooMany, ...items.flatMap((item) => blockMistakes(blocks[key].block, item, where))];
    }
    const attribute = attributes[key];
    if (!attribute?.optional && !attribute?.required) return [`${where} cannot be set`];
    if (attribute.deprecated) return [`${where} is deprecated`];
    return fits(attribute.type, value) ? [] : [`${where} is not of type ${attribute.type}`];
  });
  return [...missing.map((key) => `${path}.${key} is missing`), ...wrong];
}

function fits(type, value) {
  if (typeof value === "string" && /^\$\{.*\}$/.test(value)) return true;
  if (!Array.isArray(type)) return typeof value === (type === "bool" ? "boolean" : type);
  const isRightShape = typeof value === "object" && Array.isArray(value) === (type[0] !== "map");
  return isRightShape && Object.values(value).every((item) => fits(type[1], item));
}

function hasPath(block, path) {
  const [step, ...rest] = path.replaceAll("[0]", "").split(".");
  const nested = block.block_types?.[step]?.block;
  if (rest.length > 0) return nested !== undefined && hasPath(nested, rest.join("."));
  return nested !== undefined || step in block.attributes;
}

import { parseXml, XmlElement } from "@rgrove/parse-xml";
import { SlotwiseError } from "../../spec/diagnostic";
import { groupBy } from "../../spec/group";
import {
  type DataObject,
  isList,
  isRef,
  orderedFields,
  type Ref,
  unwritableCharacter,
  type Value,
} from "../data";

const XSI = "http://www.w3.org/2001/XMLSchema-instance";
const NAMESPACES = [
  'xmlns:soapenv="http://schemas.xmlsoap.org/soap/envelope/"',
  'xmlns:xsd="http://www.w3.org/2001/XMLSchema"',
  `xmlns:xsi="${XSI}"`,
].join(" ");

/** A method's arguments, in the order of its signature. */
export type Arguments = Readonly<Record<string, Value>>;

export function writeRequest(method: string, target: Ref, args: Arguments): string {
  const content = Object.entries({ _this: target, ...args }).map(([name, value]) => write(name, value));
  const call = `<${method} xmlns="urn:vim25">${content.join("")}</${method}>`;
  return `<?xml version="1.0" encoding="UTF-8"?><soapenv:Envelope ${NAMESPACES}><soapenv:Body>${call}</soapenv:Body></soapenv:Envelope>`;
}

function write(name: string, value: Value): string {
  if (value === undefined) return "";
  if (typeof value !== "object") return `<${name}>${escapeText(name, String(value))}</${name}>`;
  if (isList(value)) return value.map((item) => write(name, item)).join("");
  if (isRef(value)) {
    return `<${name} type="${escapeText(name, value.$ref)}">${escapeText(name, value.id)}</${name}>`;
  }
  const type = value.$type ? ` xsi:type="${escapeText(name, value.$type)}"` : "";
  const content =
    typeof value.$text === "string"
      ? escapeText(name, value.$text)
      : orderedFields(value)
          .map(([field, each]) => write(field, each))
          .join("");
  return `<${name}${type}>${content}</${name}>`;
}

/** A carriage return is escaped too, since a parser would turn it into a line feed. */
function escapeText(field: string, text: string): string {
  const unwritable = unwritableCharacter(text);
  if (!unwritable) return text.replace(/[<>&"\r]/g, (character) => `&#${character.charCodeAt(0)};`);
  const summary = `The ${field} for vSphere holds the character ${unwritable}, which its protocol cannot carry.`;
  throw new SlotwiseError({ code: "text-unwritable", summary, fix: "Remove that character." });
}

/** The content of the envelope's body, or undefined if the text is no SOAP reply. */
export function readReply(text: string): { readonly name: string; readonly value: Value } | undefined {
  const envelope = parseOrUndefined(text);
  if (!envelope || localName(envelope.name) !== "Envelope") return undefined;
  const body = elementsOf(envelope).find(({ name }) => localName(name) === "Body");
  const [content] = body ? elementsOf(body) : [];
  return content && { name: localName(content.name), value: read(content) };
}

function parseOrUndefined(text: string): XmlElement | undefined {
  try {
    return parseXml(text).root ?? undefined;
  } catch {
    return undefined;
  }
}

/** Scalars stay text, exactly as sent: the caller's schema says which are numbers. */
function read(element: XmlElement): Value {
  const type = schemaTypeOf(element);
  const children = elementsOf(element);
  if (type?.startsWith("ArrayOf")) return children.map(read);
  if (children.length > 0) return readFields(type, children);
  const { text, attributes } = element;
  if (attributes.type) return { $ref: attributes.type, id: text };
  // The schema's own types, such as `string`, start in lower case; vSphere's data objects never do.
  return type && /^[A-Z]/.test(type) && text.trim() === "" ? { $type: type } : text;
}

function readFields(type: string | undefined, children: readonly XmlElement[]): DataObject {
  const fields = [...groupBy(children, ({ name }) => localName(name))].map(
    ([name, elements]): [string, Value] => [
      name,
      elements.length > 1 ? elements.map(read) : read(elements[0]),
    ],
  );
  return { ...(type && { $type: type }), ...Object.fromEntries(fields) };
}

/** Servers choose their own prefix for `xsi:`, and a reference has a plain `type` as well. */
function schemaTypeOf(element: XmlElement): string | undefined {
  for (const [name, value] of Object.entries(element.attributes)) {
    if (name.endsWith(":type") && namespaceOf(element, name.slice(0, -":type".length)) === XSI) {
      return localName(value);
    }
  }
  return undefined;
}

function namespaceOf({ attributes, parent }: XmlElement, prefix: string): string | undefined {
  return (
    attributes[`xmlns:${prefix}`] ?? (parent instanceof XmlElement ? namespaceOf(parent, prefix) : undefined)
  );
}

const localName = (name: string): string => name.slice(name.indexOf(":") + 1);

const elementsOf = ({ children }: XmlElement): XmlElement[] =>
  children.filter((child) => child instanceof XmlElement);

// The proxy's own view of SOAP. It shares no code with the client, so that one mistake cannot hide in both.
import { parseXml, XmlElement } from "@rgrove/parse-xml";

export class Node {
  /** Its `xsi:type`. */
  type?: string;
  /** The type of the managed object that it refers to. */
  kind?: string;
  text = "";
  children: Node[] = [];

  constructor(public name: string) {}

  all(name: string) {
    return this.children.filter((child) => child.name === name);
  }

  find(path: string): Node | undefined {
    const [name = "", ...rest] = path.split(".");
    const [child] = this.all(name);
    return rest.length > 0 ? child?.find(rest.join(".")) : child;
  }

  get(path: string) {
    const found = this.find(path);
    if (!found) throw new Error(`<${this.name}> has no ${path}`);
    return found;
  }

  value(path: string) {
    return this.find(path)?.text;
  }

  number(path: string) {
    return Number(this.value(path));
  }

  /** Replaces fields; `undefined` removes one. vcsim does not mind that they end up last. */
  set(fields: Record<string, unknown>) {
    for (const [name, value] of Object.entries(fields)) {
      this.children = [...this.children.filter((child) => child.name !== name), ...toNodes(name, value)];
    }
    return this;
  }

  /** Itself, and all below it. */
  walk(): Node[] {
    return [this, ...this.children.flatMap((child) => child.walk())];
  }

  copy(name = this.name): Node {
    return Object.assign(new Node(name), this, {
      name,
      children: this.children.map((child) => child.copy()),
    });
  }

  toString(namespace = ""): string {
    const type = this.type ? ` xsi:type="${this.type}"` : "";
    const kind = this.kind ? ` type="${this.kind}"` : "";
    const text = this.text.replace(/[<>&\r]/g, (character) => `&#${character.charCodeAt(0)};`);
    return `<${this.name}${namespace}${type}${kind}>${text}${this.children.join("")}</${this.name}>`;
  }
}

/** From a scalar, a node, a list, or an object of fields whose `$type` is its `xsi:type`. */
function toNodes(name: string, value: unknown): Node[] {
  if (value === undefined) return [];
  if (Array.isArray(value)) return value.flatMap((item) => toNodes(name, item));
  return [value instanceof Node ? value.copy(name) : node(name, value)];
}

export function node(name: string, value: unknown): Node {
  if (typeof value !== "object")
    return Object.assign(new Node(name), { text: String(value as string | number) });
  const { $type, ...fields } = value as Record<string, unknown>;
  return Object.assign(new Node(name), { type: $type }).set(fields);
}

export const ref = (kind: string, id: string) => Object.assign(node("ref", id), { kind });
export const typed = (type: string, value: unknown) => Object.assign(node("value", value), { type });

function fromElement(element: XmlElement): Node {
  const result = new Node(element.name.replace(/^.*:/, ""));
  result.type = Object.entries(element.attributes).find(([name]) => name.endsWith(":type"))?.[1];
  result.kind = element.attributes.type;
  result.children = element.children.filter((child) => child instanceof XmlElement).map(fromElement);
  if (result.children.length === 0) result.text = element.text;
  return result;
}

export function fromEnvelope(text: string) {
  return fromElement(parseXml(text).root as XmlElement).get("Body").children[0];
}

export function toEnvelope(content: Node) {
  const namespaces = [
    'xmlns:soapenv="http://schemas.xmlsoap.org/soap/envelope/"',
    'xmlns:xsd="http://www.w3.org/2001/XMLSchema"',
    'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"',
  ];
  const body =
    content.name === "Fault"
      ? content.copy("soapenv:Fault").toString()
      : content.toString(' xmlns="urn:vim25"');
  return `<?xml version="1.0" encoding="UTF-8"?><soapenv:Envelope ${namespaces.join(" ")}><soapenv:Body>${body}</soapenv:Body></soapenv:Envelope>`;
}

/** A typed fault, which the proxy answers as a SOAP fault or as a failed task. */
export class Refusal extends Error {
  constructor(
    readonly type: string,
    message = "",
    readonly details: Record<string, unknown> = {},
  ) {
    super(message);
  }

  asSoapFault() {
    const detail = { [`${this.type}Fault`]: { $type: this.type, ...this.details } };
    return node("Fault", { faultcode: "ServerFaultCode", faultstring: this.message, detail });
  }

  asLocalizedFault() {
    return { fault: { $type: this.type, ...this.details }, localizedMessage: this.message };
  }
}

import { PropTable } from "../../kinds/guest/prop-table";
import { BY_EMITTER, type OptionRow } from "../../proxmox/vm/props/row";
import { isObject, valueAt } from "../../spec/declaration";
import type { RawValue } from "../../spec/props/values";
import type { Body } from "../native/json";
import { Reporter } from "../native/reporter";

/** The attributes that follow from a table's rows. They are added to `base`, and `prefix` goes before each prop. */
export function emitRows(
  table: PropTable<OptionRow>,
  stated: object,
  report: Reporter,
  { prefix = "", base = {} }: { prefix?: string; base?: Body } = {},
): { attributes: Body; ignored: string[] } {
  let attributes = base;
  const ignored: string[] = [];
  for (const {
    prop,
    path,
    row: { telmate },
  } of table.entries) {
    const value = valueAt(stated, path);
    if (telmate === BY_EMITTER) continue;
    const rule = typeof telmate === "string" ? { attribute: telmate } : telmate;
    if ("lacks" in rule) {
      if (value !== undefined) report.unsupported(prefix + prop, rule.lacks);
      continue;
    }
    // A row without `write` is of a plain value.
    const written =
      value === undefined ? rule.unstated : rule.write ? rule.write(value) : (value as RawValue);
    if (written !== undefined) attributes = withValue(attributes, rule.attribute.split("."), written);
    else if (value !== undefined)
      report.unsupported(prefix + prop, `cannot take ${JSON.stringify(value)} here`);
    if (value === undefined && written !== undefined) ignored.push(rule.attribute.replace(".", "[0]."));
  }
  return { attributes, ignored };
}

function withValue(body: Body, [key = "", ...below]: readonly string[], value: Body[string]): Body {
  const block = body[key];
  return { ...body, [key]: below.length > 0 ? withValue(isObject(block) ? block : {}, below, value) : value };
}

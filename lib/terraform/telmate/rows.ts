import type { PropTable } from "../../kinds/guest/prop-table";
import { BY_EMITTER, type OptionRow } from "../../proxmox/vm/props/row";
import { isObject, valueAt } from "../../spec/declaration";
import type { ProviderDiagnostics } from "../native/diagnostics";
import type { Body } from "../native/json";

/** The attributes that follow from a table's rows. They are added to `base`, and `prefix` goes before each prop. */
export function emitRows(
  table: PropTable<OptionRow>,
  stated: object,
  report: ProviderDiagnostics,
  { prefix = "", base = {} }: { prefix?: string; base?: Body } = {},
): { attributes: Body; ignored: string[] } {
  let attributes = base;
  const ignored: string[] = [];
  for (const { prop, path, row } of table.entries) {
    if (row.telmate === BY_EMITTER) continue;
    const rule = typeof row.telmate === "string" ? { attribute: row.telmate } : row.telmate;
    const value = valueAt(stated, path);
    if ("lacks" in rule) {
      if (value !== undefined) report.unsupported(prefix + prop, rule.lacks);
    } else if (value !== undefined) {
      const written = rule.write ? rule.write(value) : value;
      if (written === undefined)
        report.unsupported(prefix + prop, `cannot take ${JSON.stringify(value)} here`);
      else attributes = withValue(attributes, rule.attribute.split("."), written);
    } else if (rule.unstated !== undefined) {
      attributes = withValue(attributes, rule.attribute.split("."), rule.unstated);
      ignored.push(rule.attribute.replace(".", "[0]."));
    }
  }
  return { attributes, ignored };
}

function withValue(body: Body, [key = "", ...below]: readonly string[], value: Body[string]): Body {
  const block = body[key];
  return { ...body, [key]: below.length > 0 ? withValue(isObject(block) ? block : {}, below, value) : value };
}

import type { Kind } from "../../../engine/kind";
import type { SettingsSpec, SettingsTypes } from "../../../kinds/settings/model";
import { type Reference, valueAt } from "../../../spec/declaration";
import { type Diagnostic, error } from "../../../spec/diagnostic";
import { Mistake, type Reader } from "../../../spec/props/schema";
import { isReference } from "../../../spec/references";

/** Once its kind has parsed it, such a prop is always a name. */
export const nameIn = (value: string | Reference): string => (isReference(value) ? value.key : value);

/**
 * For a kind whose id holds the names of others. Each prop in `named` takes a construct of that kind or its name.
 * Both come to mean the same: the name, and a wait for it if the stack declares it.
 */
export function withNames<Props extends object>(
  kind: Kind<SettingsTypes<Props>>,
  named: Readonly<Record<string, Pick<Kind, "parse">>>,
  idOf: (props: Props, key: string) => string,
): Kind<SettingsTypes<Props>> {
  return {
    ...kind,
    parse: (...declared) => {
      const parsed = kind.parse(...declared);
      if (parsed.spec.length === 0) return parsed;
      const others = Object.entries(named).map(
        ([prop, other]) => [prop, other.parse(...declared).spec.map(({ spec }) => spec)] as const,
      );
      const resolve = (spec: SettingsSpec<Props>): SettingsSpec<Props> => {
        const found = others.flatMap(([prop, specs]) => {
          const given = valueAt(spec.props, [prop]);
          const other = specs.find((each) =>
            isReference(given) ? each.key === given.key : each.defaultName === given,
          );
          return other ? [{ prop, ...other }] : [];
        });
        const props = {
          ...spec.props,
          ...Object.fromEntries(found.map((each) => [each.prop, each.defaultName])),
        };
        const references = [...new Set([...(spec.references ?? []), ...found.map(({ key }) => key)])];
        const after = [...new Set([...spec.after, ...references])];
        return { ...spec, props, references, after, defaultName: idOf(props, spec.key) };
      };
      return { ...parsed, spec: parsed.spec.map((each) => ({ ...each, spec: resolve(each.spec) })) };
    },
  };
}

/** For a name that was not stated, and so is the construct's id. */
export function checkDefaultName(read: Reader<string>, name: string, path: string): Diagnostic[] {
  const result = read(name);
  if (!(result instanceof Mistake)) return [];
  const fix =
    `It is named after its construct unless it states a \`name\`. ${result.finding.fix ?? ""}`.trim();
  return [error({ ...result.finding, path, prop: "name", fix })];
}

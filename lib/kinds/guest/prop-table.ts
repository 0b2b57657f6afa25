import * as z from "zod";
import { valueAt } from "../../spec/declaration";
import { props, type Schema } from "../../spec/props/schema";
import type { RawValue } from "../../spec/props/values";
import { compact, type DraftProps, type DraftValue } from "./draft";
import type { ObservedVm } from "./observed";
import type { ShownProp, VmContext, WantedValue } from "./platform";
import type { Values } from "./record";
import type { Change } from "./step";

/* A prop is a line in its documented interface and a row in a platform's table. The rest follows from the rows. */

/** `null` asks for the key to be unset, and `undefined` for nothing. */
export type Written = RawValue | null | undefined;

export type WriteContext = Pick<VmContext, "spec" | "devices"> & { readonly live?: ObservedVm };

export interface Row<Prop = unknown> {
  /** How it is read and checked. The kind reads those that all platforms have. */
  readonly read?: Schema<Prop | undefined>;
  /** The flat key that holds it. Undefined says that other code deals with the prop. */
  readonly key: string | undefined;
  /** Its value in the platform's words, or those of several keys. Unset: as it is. */
  write?(value: Prop, context: WriteContext): Written | Readonly<Record<string, Written>>;
  /** For what cannot be read back as written: what the record keeps of it. */
  mark?(text: string): string;
  /** What an imported stack states for this text. Undefined: nothing. */
  imported?(text: string, values: Values): DraftValue | undefined;
  /** How a plan shows this text. Unset: as an import would state it, or else as it is. */
  shown?(text: string): string;
  /** What the platform assumes where the key is unset. */
  readonly implied?: string;
  /** What a new VM gets that has no template. */
  readonly initial?: string;
  /** Whether two spellings mean the same. */
  isSame?(wanted: string, actual: string): boolean;
  /** Whether a change reaches a running VM. Unset: it needs a restart. */
  readonly isLive?: boolean | ((change: Change, vm: ObservedVm) => boolean);
  /** The value stays when the stack stops stating it. Unset: the key is removed. */
  readonly isKept?: boolean;
  /** The props within it. */
  readonly rows?: Readonly<Record<string, Row>>;
  /** Plans name those within it by this prop. */
  readonly isOneProp?: boolean;
}

/** For the rows of a platform's own props, which nothing else reads. */
export type AllRead<Values> = { readonly [Prop in keyof Values]-?: Required<Pick<Row, "read">> };

/** One key that a prop asks for. The same key twice means that `extra` repeats a prop. */
export type Statement = readonly [key: string, wanted: WantedValue];

export interface TableEntry<AnyRow> {
  /** Such as `startup.order`. */
  readonly prop: string;
  readonly path: readonly string[];
  /** The prop that plans name it by. */
  readonly shown: string;
  readonly row: AnyRow;
}

export function shapeOf(rows: Readonly<Record<string, Row>>): z.ZodRawShape {
  return Object.fromEntries(Object.entries(rows).flatMap(([name, { read }]) => (read ? [[name, read]] : [])));
}

/** Reads an object of the props that have these rows. */
export function objectOf<Values>(rows: { readonly [Prop in keyof Values]-?: Row }): Schema<Values> {
  // Each row's `read` is typed by its prop.
  return props({}, { more: shapeOf(rows) }) as Schema<Values>;
}

export class PropTable<AnyRow extends Row> {
  /** Every row, at any depth. */
  readonly entries: readonly TableEntry<AnyRow>[];
  /** The values of these columns, by key. */
  readonly implied: Values;
  readonly initial: Values;
  private readonly byKey: ReadonlyMap<string | undefined, TableEntry<AnyRow>>;

  constructor(
    private readonly rows: Readonly<Record<string, AnyRow>>,
    /** Undefined: the key is to be unset. */
    private readonly toText: (value: RawValue) => string | undefined,
  ) {
    const flatten = (
      level: Readonly<Record<string, AnyRow>>,
      above: readonly string[],
      shown?: string,
    ): TableEntry<AnyRow>[] =>
      Object.entries(level).flatMap(([name, row]) => {
        const path = [...above, name];
        const prop = path.join(".");
        return [
          { prop, path, shown: shown ?? prop, row },
          ...flatten(this.within(row), path, row.isOneProp ? prop : undefined),
        ];
      });
    this.entries = flatten(rows, []);
    this.byKey = new Map(this.entries.map((entry) => [entry.row.key, entry]));
    const column = (name: "implied" | "initial"): Values =>
      Object.fromEntries(
        this.entries.flatMap(({ row: { key, [name]: value } }) => (key && value ? [[key, value]] : [])),
      );
    this.implied = column("implied");
    this.initial = column("initial");
  }

  /** A platform's row holds only rows of its own sort. */
  private within(row: AnyRow): Readonly<Record<string, AnyRow>> {
    return (row.rows ?? {}) as Readonly<Record<string, AnyRow>>;
  }

  rowAt(key: string): AnyRow | undefined {
    return this.byKey.get(key)?.row;
  }

  inProps(key: string): ShownProp | undefined {
    const { prop, row } = this.byKey.get(key) ?? {};
    const imported = (text: string): string => {
      const values = [row?.imported?.(text, { [key]: text })].flat();
      return values.every((each) => each !== undefined && typeof each !== "object")
        ? values.join(", ")
        : text;
    };
    return prop === undefined ? undefined : { prop, show: (text) => row?.shown?.(text) ?? imported(text) };
  }

  isLive(change: Change, vm: ObservedVm): boolean | undefined {
    const row = this.rowAt(change.key);
    return row && (typeof row.isLive === "function" ? row.isLive(change, vm) : row.isLive === true);
  }

  /** What the stated props ask for. `prefix` goes before the name of each. */
  statements(values: object, context: WriteContext, prefix = ""): Statement[] {
    const statements: Statement[] = [];
    for (const { path, shown, row } of this.entries) {
      const stated = valueAt(values, path);
      if (row.key === undefined || stated === undefined) continue;
      // A row without `write` is of a plain value.
      const written = row.write ? row.write(stated, context) : (stated as RawValue);
      for (const [key, raw] of typeof written === "object" && written
        ? Object.entries(written)
        : [[row.key, written] as const]) {
        const value = raw === null || raw === undefined ? undefined : this.toText(raw);
        if (raw !== undefined)
          statements.push([key, { prop: prefix + shown, value, mark: value && row.mark?.(value) }]);
      }
    }
    return statements;
  }

  /** The props that say what these keys hold. */
  imported(values: Values, rows = this.rows): DraftProps {
    const importedBy = (row: AnyRow): DraftValue | undefined => {
      const text = row.key === undefined ? undefined : values[row.key];
      const own = text === undefined ? undefined : row.imported?.(text, values);
      const within = compact(this.imported(values, this.within(row)));
      return Object.keys(within).length > 0 && (row.key === undefined || own) ? within : own;
    };
    return Object.fromEntries(Object.entries(rows).map(([name, row]) => [name, importedBy(row)]));
  }
}

import { z } from "zod";
import type { Ref } from "../data";
import { failure } from "../failure";

export const ref: z.ZodType<Ref> = z.object({ $ref: z.string(), id: z.string() });
export const integer = z
  .string()
  .regex(/^-?\d+$/)
  .transform(Number);
export const flag = z.enum(["true", "false", "1", "0"]).transform((text) => text === "true" || text === "1");

/** XML cannot tell a list of one from a single value, nor an empty list from none. */
export function list<Item>(item: z.ZodType<Item>): z.ZodType<Item[]> {
  return z.preprocess((value) => (value === undefined ? [] : [value].flat()), z.array(item));
}

/** An object with no field set arrives as empty text, or not at all. */
export function fields<Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>>> {
  return z.preprocess((value) => value || {}, z.object(shape));
}

/** The error names the field and never its value, which may be a guest's secret. */
export function decode<Result>(schema: z.ZodType<Result>, value: unknown, what: string): Result {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const where = result.error.issues.map(({ path }) => path.join(".")).find(Boolean);
  const summary = `vSphere's answer about ${what} is not as expected${where ? `, at ${where}` : ""}.`;
  const fix = "slotwise needs vSphere 7 or later. If this is one, please report it.";
  throw failure("vsphere-reply-invalid", summary, fix);
}

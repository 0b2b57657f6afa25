/** `undefined` is left out, and booleans go as 1 and 0. A list repeats its name. */
export type Params = Readonly<Record<string, string | number | boolean | readonly string[] | undefined>>;

/** A tagged template that URL-encodes each value. */
export function apiPath(strings: TemplateStringsArray, ...values: (string | number)[]): string {
  return String.raw({ raw: strings }, ...values.map(encodeURIComponent));
}

/** Also escapes `;`, on which Proxmox splits forms as it does on `&`. */
export function encodeParams(params: Params): string {
  const form = new URLSearchParams();
  for (const [name, value] of Object.entries(params)) {
    if (typeof value === "object") for (const item of value) form.append(name, item);
    else if (value !== undefined)
      form.append(name, String(typeof value === "boolean" ? Number(value) : value));
  }
  return form.toString();
}

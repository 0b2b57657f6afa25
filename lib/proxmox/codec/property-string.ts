import type { Values } from "../../kinds/guest/record";
import { SlotwiseError } from "../../spec/diagnostic";

/** Proxmox's `a,b=1,c=2`. A bare item belongs to `defaultKey`. */
export function parseProperties(text: string, defaultKey = ""): Record<string, string> {
  const properties: Record<string, string> = {};
  for (const item of text.split(",")) {
    if (item.trim() === "") continue;
    const equals = item.indexOf("=");
    if (equals < 0) properties[defaultKey] = item.trim();
    else properties[item.slice(0, equals).trim()] = item.slice(equals + 1);
  }
  return properties;
}

export const isPropertyKey = (key: string): boolean => /^[a-z][\w-]*$/i.test(key);

/** The format has no quoting, so a value with a comma would add an option of its own. */
export const isPropertyValue = (value: string): boolean =>
  /^[^,\p{Cc}]+$/u.test(value) && value === value.trim();

export function printProperties(properties: Values, defaultKey = ""): string {
  const entries = Object.entries(properties).toSorted(
    ([a], [b]) => Number(b === defaultKey) - Number(a === defaultKey),
  );
  const items = entries.map(([key, value]) => {
    if (!isPropertyKey(key) || !isPropertyValue(value)) {
      const summary = `The option ${JSON.stringify(key)} = ${JSON.stringify(value)} cannot be written to Proxmox.`;
      const fix = "Leave out commas, line breaks and outer spaces.";
      throw new SlotwiseError({ code: "unsafe-option", summary, fix });
    }
    return key === defaultKey && !value.includes("=") ? value : `${key}=${value}`;
  });
  return items.join(",");
}

/** Undefined if the text is not one of Proxmox's spellings of a boolean. */
export function parseBoolean(text: string | undefined): boolean | undefined {
  if (/^(1|on|yes|true)$/i.test(text ?? "")) return true;
  return /^(0|off|no|false)$/i.test(text ?? "") ? false : undefined;
}

/** Proxmox's lists take any of these between their items. */
export const toList = (text: string | undefined): string[] => text?.split(/[;,\s]+/).filter(Boolean) ?? [];

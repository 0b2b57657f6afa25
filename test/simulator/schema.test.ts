import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { ROUTES } from "../../lib/simulator/routes";
import { sharedPath, skipWithoutShared } from "../support/shared";

/** The reference copy of the schema leaves these out. */
const NOT_IN_REFERENCE =
  /^\/(storage|access\/domains|cluster\/replication|nodes\/\{node\}\/(version|capabilities|network\/))/;

const SCHEMAS = ["proxmox/api-schema.json", "proxmox/api-schema-kinds.json"];

describe("against Proxmox's published schema", () => {
  it("no route accepts a parameter that Proxmox does not", (context) => {
    skipWithoutShared(context, ...SCHEMAS);
    const [reference, kinds] = SCHEMAS.map((name) => JSON.parse(readFileSync(sharedPath(name), "utf8")));
    const strangers = ROUTES.filter(({ path }) => !NOT_IN_REFERENCE.test(path)).flatMap(
      ({ method, path, params }) => {
        const plain = path.replace("*", "");
        const { parameters } = (reference[plain] ?? kinds[plain])[method];
        const known = parameters?.properties ?? parameters ?? {};
        return Object.keys(params)
          .filter((name) => !known[name] && !known[name.replace(/\d+$/, "[n]")])
          .map((name) => `${method} ${path} ${name}`);
      },
    );
    expect(strangers).toEqual([]);
  });
});

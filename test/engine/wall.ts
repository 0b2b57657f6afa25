import { Cluster } from "../../constructs/cluster";
import { Resource } from "../../constructs/resource";
import { labelOf } from "../../lib/engine/observed";
import { vmKindOf } from "../../lib/kinds/guest/kind";
import { platformOf } from "../../lib/platforms";
import { declaredEntry } from "../../lib/slots/incarnation";
import { parseProps } from "../../lib/spec/props/parse";
import { optional, props } from "../../lib/spec/props/schema";
import { flag, line } from "../../lib/spec/props/values";

/* The least that a kind takes: notes on a wall in memory. docs/architecture.md points here. */

const schema = props({
  text: line,
  ...optional({ preventDestroy: flag, adopt: flag, formerly: line, after: line }),
});
const step = (type, more = {}) => ({ type, effect: "live", ...more });

const noteKind = {
  name: "note",
  noun: "note",
  parse: ({ resources = [] }) => ({
    diagnostics: [],
    spec: resources
      .filter(({ kind }) => kind === "note")
      .map(({ kind, key, path, props: given }) => {
        const { value: { after, ...value } = {}, diagnostics } = parseProps(schema, given, path);
        return {
          spec: { ...value, kind, key, path, defaultName: key, after: after ? [after] : [] },
          diagnostics,
        };
      }),
  }),
  isProtected: (spec) => spec.preventDestroy === true,

  plan({ goal, intent: { kind, key, owner, project, spec, locked } }, live) {
    const plan = (action, ...steps) => ({
      plan: { kind, key, id: live?.id, action, steps, waiting: [] },
      diagnostics: [],
    });
    if (goal === "destroy") return plan("destroy", step("destroy", { hazard: "data-loss" }));
    if (goal !== "declared") return plan("none");
    const write = step(live ? "write" : "create", {
      name: key,
      text: spec.text,
      record: { project, owner, key },
    });
    const isCurrent = live?.text === spec.text && live.record?.key === key;
    const work = isCurrent ? plan("none") : plan(live ? (live.record ? "update" : "adopt") : "create", write);
    return {
      ...work,
      plan: { ...work.plan, name: live?.name },
      locked: { ...declaredEntry(kind, locked, undefined), id: live?.id },
    };
  },

  erasures: (steps, live, { intent: { spec } }) =>
    steps
      .filter(({ type }) => type === "destroy")
      .map((each) => ({
        steps: [each],
        record: live.record,
        eraser: { id: live.id, isDestroyed: true },
        targets: [{ volume: live.name, node: "wall" }],
        things: [labelOf({ volume: live.name, node: "wall" })],
        files: [],
        isRemoval: true,
        needsConsent: true,
        isOptional: false,
        protections: spec?.preventDestroy
          ? [{ code: "prevent-destroy", summary: "The note is marked preventDestroy." }]
          : [],
        doubts: [],
        prematurity: [],
      })),
  describe: ({ type, text }) => (type === "destroy" ? "take the note down" : `write "${text}"`),
  termsOf: (each) => ({ does: [each.type], values: each }),
};

function noteDriver(wall) {
  return {
    observe: async () => ({ found: [...wall.notes.values()], unreadable: [], diagnostics: [] }),
    check: async () => [],
    read: async (id) => wall.notes.get(id),
    output: async (_spec, { text }) => ({ text }),
    async perform(round, live) {
      const [{ type, name, text, record }] = round.batch;
      const id = live?.id ?? String(wall.log.length + 1);
      if (type === "destroy") {
        (await round.permit(round.batch, live)).demand([labelOf({ volume: live.name, node: "wall" })]);
        wall.notes.delete(id);
      } else
        wall.notes.set(id, { id, name: live?.name ?? name, text, record: { ...record, id }, version: text });
      wall.log.push(`${type} ${round.plan.key}`);
      await wall.afterWrite?.();
      return id;
    },
  };
}

/** A line of a platform's registry. */
export const notesOn = (wall) => ({ kind: noteKind, drive: async () => noteDriver(wall) });

const noVms = {
  observe: async () => ({
    found: [],
    unreadable: [],
    diagnostics: [],
    nodes: [],
    templates: new Map(),
    freeIds: [],
  }),
  check: async () => [],
};

export const wallPlatform = (wall) => ({
  name: "wall",
  title: "a wall",
  construct: { name: "Wall", id: "wall" },
  clusterProps: [],
  unsupportedCode: "prop-unsupported",
  endpointVariables: [],
  kinds: [{ kind: vmKindOf(platformOf("proxmox")), drive: async () => noVms }, notesOn(wall)],
  connect: async () => ({
    endpoint: "memory",
    identify: async () => ({ endpoint: "memory", marks: [] }),
    findUses: async (targets) => ({
      uses: new Map(targets.map(({ volume }) => [volume, wall.uses?.[volume] ?? []])),
      unreadable: [],
    }),
    pause: async () => undefined,
    close: async () => undefined,
  }),
});

export class Wall extends Cluster {
  constructor(scope, id, given = {}) {
    super(scope, id, "wall", given);
  }
}

export class Note extends Resource {
  constructor(scope, id, given) {
    super(scope, id, "note", given);
  }
}

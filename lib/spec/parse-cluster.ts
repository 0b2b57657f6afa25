import { checkKeys } from "./clashes";
import type { ClusterSpec, Credentials, ImageSpec, ResourceSpec } from "./cluster";
import type { Code, KindName } from "./codes";
import { type ClusterDeclaration, type Declared, valueAt } from "./declaration";
import { type Diagnostic, error, type Report, reportTo } from "./diagnostic";
import { groupBy } from "./group";
import { type ClusterProps, clusterSchema, fleetSchema, imageSchema } from "./props/cluster";
import { parseProps } from "./props/parse";
import { listChoices } from "./wording";

export interface Parsed<Spec> {
  /** With errors, it lacks whatever is wrong. */
  readonly spec: Spec;
  readonly diagnostics: readonly Diagnostic[];
}

/** The part of a kind that reads the stack. */
export interface KindParser<Spec extends ResourceSpec = ResourceSpec> {
  readonly name: KindName;
  /** The names of the props that it has only on this platform. */
  readonly ownProps?: readonly string[];
  /** Takes its own from what is declared. `diagnostics` is for mistakes outside of them, as in `defaults`. */
  parse(
    declaration: ClusterDeclaration,
    fleets: ReadonlyMap<string, ParsedFleet>,
    /** Those of the kinds before it, for a kind that their props imply. */
    earlier: readonly ResourceSpec[],
  ): Parsed<readonly Parsed<Spec>[]>;
  /** What the platform cannot honour. It is not asked while only Terraform knows some of the props. */
  validate?(spec: Spec): Diagnostic[];
  /** The mistakes that lie between several. */
  checkTogether?(specs: readonly Spec[], cluster: ClusterSpec): Diagnostic[];
}

/** The part of a platform that reads the stack. */
export interface PlatformParser {
  readonly name: string;
  /** For messages. */
  readonly title: string;
  /** The `terraform` prop's word for its own provider. */
  readonly nativeRoute?: string;
  /** Those that it takes, of the cluster's props that not every platform does. */
  readonly clusterProps: readonly ("vmidRange" | "datacenter")[];
  /** The code by which it refuses another platform's prop. */
  readonly unsupportedCode: Code;
  readonly kinds: readonly { readonly kind: KindParser }[];
  /** Set by the registry. */
  readonly others?: readonly PlatformParser[];
}

/** What a cluster's own props say, which is known before anything is added. */
export type ClusterHead = Parsed<Omit<ClusterSpec, "images" | "resources">>;

export function parseClusterHead(
  declaration: Omit<ClusterDeclaration, "images" | "fleets" | "vms">,
  { title, nativeRoute = "bridge", clusterProps }: PlatformParser,
): ClusterHead {
  const { platform, stack, path, defaultOwner } = declaration;
  const { value: props = {}, diagnostics: mistakes } = parseProps(clusterSchema, declaration.props, path);
  const diagnostics = [...mistakes];
  const report = reportTo(diagnostics, path);

  const { endpoint, tls, datacenter, vmidRange, owner = defaultOwner, terraform = "bridge" } = props;
  const route = terraform === nativeRoute ? terraform : "bridge";
  if (route !== terraform) {
    const fix = `Use ${listChoices([...new Set(["bridge", nativeRoute])])}.`;
    const summary = `No "${terraform}" provider can manage ${title}.`;
    report("terraform", { code: "prop-invalid", summary, fix });
  }
  for (const prop of ["vmidRange", "datacenter"] as const) {
    if (prop in props && !clusterProps.includes(prop))
      report(prop, { code: "prop-unsupported", summary: `${title} has no ${prop}.`, fix: "Remove it." });
  }
  const credentials = props.credentials && credentialsOf(props.credentials, report);
  const connection = { endpoint, credentials, tls, datacenter };
  return { spec: { platform, stack, path, owner, route, connection, vmidRange }, diagnostics };
}

function credentialsOf(
  given: NonNullable<ClusterProps["credentials"]>,
  report: Report,
): Credentials | undefined {
  const { apiToken, username, password } = given;
  const stated = ["apiToken", "username", "password"].filter((key) => key in given).join();
  if (stated !== "apiToken" && stated !== "username,password") {
    report("credentials", {
      code: "credentials-invalid",
      summary: "Credentials are either { apiToken } or { username, password }.",
      fix: "State one of these, or leave them to the environment.",
    });
  }
  if (apiToken) return { apiToken };
  return username !== undefined && password ? { username, password } : undefined;
}

export interface ParsedFleet {
  readonly count: number;
  readonly omit?: readonly number[];
  readonly nodes?: readonly string[];
  readonly spread?: boolean;
  readonly formerly?: string;
  readonly diagnostics: readonly Diagnostic[];
}

export function parseFleet({ props, path }: Declared): ParsedFleet {
  const { value = { count: 0 }, diagnostics } = parseProps(fleetSchema, props, path);
  const { spread, nodes }: Omit<ParsedFleet, "diagnostics"> = value;
  if (!spread || (valueAt(props, ["nodes"]) !== undefined && nodes?.length !== 0))
    return { ...value, diagnostics };
  const summary = "`spread` needs the nodes to spread the members over.";
  const missing = error({ code: "prop-missing", path, prop: "nodes", summary, fix: "List them." });
  return { ...value, diagnostics: [...diagnostics, missing] };
}

function parseImage({ key, path, props }: Declared, diagnostics: Diagnostic[]): ImageSpec {
  const { value = {}, diagnostics: mistakes } = parseProps(imageSchema, props, path);
  const image = { ...value, key, path };
  diagnostics.push(...mistakes, ...checkSource(image));
  return image;
}

export function checkSource(image: ImageSpec): Diagnostic[] {
  const summary = "An image comes from either a `url` or a `file`.";
  const finding = { path: image.path, prop: "url", summary, fix: "State exactly one of them." };
  return "url" in image === "file" in image ? [error({ code: "image-invalid", ...finding })] : [];
}

/** Adds to one resource's diagnostics, and may drop some. */
type Review = (parsed: Parsed<ResourceSpec>, kind: KindParser) => readonly Diagnostic[];

export function parseCluster(
  declaration: ClusterDeclaration,
  platform: PlatformParser,
  review: Review = validated,
): Parsed<ClusterSpec> {
  const head = parseClusterHead(declaration, platform);
  const diagnostics: Diagnostic[] = [];
  const images = declaration.images.map((image) => parseImage(image, diagnostics));
  const fleets = new Map(declaration.fleets.map((fleet) => [fleet.key, parseFleet(fleet)]));
  for (const fleet of fleets.values()) diagnostics.push(...fleet.diagnostics);

  const earlier: ResourceSpec[] = [];
  const kinds = platform.kinds.map(({ kind }) => {
    const { spec: all, diagnostics: general } = kind.parse(declaration, fleets, earlier);
    for (const { spec } of all) earlier.push(spec);
    const own = all.flatMap((parsed) => review(parsed, kind));
    return { kind, general, own, specs: all.map(({ spec }) => spec) };
  });
  const spec = { ...head.spec, images, resources: kinds.flatMap(({ specs }) => specs) };
  const all = [
    ...head.diagnostics,
    ...kinds.flatMap(({ general }) => general),
    ...diagnostics,
    ...foreignKinds(declaration, platform),
    ...kinds.flatMap(({ own }) => own),
    ...checkKeys(spec.resources),
    ...kinds.flatMap(({ kind, specs }) => kind.checkTogether?.(specs, spec) ?? []),
  ];
  const worded = all.map((each) => asForeignProp(each, platform));
  return { spec, diagnostics: onceForEachFleet(worded, spec) };
}

function foreignKinds(
  { resources = [] }: ClusterDeclaration,
  { kinds, title, others }: PlatformParser,
): Diagnostic[] {
  const has = (all: PlatformParser["kinds"], name: KindName): boolean =>
    all.some(({ kind }) => kind.name === name);
  return resources
    .filter(({ kind }) => !has(kinds, kind))
    .map(({ kind, path }) => {
      const other = others?.find((each) => has(each.kinds, kind))?.title;
      const summary = `${title} has no such thing: only ${other} has the kind "${kind}".`;
      return error({
        code: "kind-unsupported",
        path,
        summary,
        fix: `Put it in a cluster of ${other}, or remove it.`,
      });
    });
}

/** A prop that is already wrong is not reported a second time in the platform's words. */
export function validated({ spec, diagnostics }: Parsed<ResourceSpec>, kind: KindParser): Diagnostic[] {
  const isNew = ({ prop = "" }: Diagnostic): boolean =>
    !diagnostics.some((known) => known.prop !== undefined && overlaps(known.prop, prop));
  return [...diagnostics, ...(kind.validate?.(spec).filter(isNew) ?? [])];
}

/** The types let a stack state another platform's props, so such a one is no slip of the pen. */
function asForeignProp(diagnostic: Diagnostic, platform: PlatformParser): Diagnostic {
  if (diagnostic.code !== "prop-unknown") return diagnostic;
  const name = diagnostic.prop?.split(".").at(-1) ?? "";
  const has = ({ kinds }: PlatformParser): boolean => kinds.some(({ kind }) => kind.ownProps?.includes(name));
  const other = has(platform) ? undefined : platform.others?.find(has);
  const summary = `It cannot be honoured on ${platform.title}: only ${other?.title} has it.`;
  return other ? { ...diagnostic, code: platform.unsupportedCode, summary, fix: "Remove it." } : diagnostic;
}

/** Whether one prop is, or lies within, the other. */
export function overlaps(a: string, b: string): boolean {
  const [outer, inner] = a.length <= b.length ? [a, b] : [b, a];
  return inner.startsWith(outer) && /^(?:$|[.[])/.test(inner.slice(outer.length));
}

/** One mistake in the props of a fleet would otherwise fill the screen. */
export function onceForEachFleet(
  diagnostics: readonly Diagnostic[],
  { resources }: ClusterSpec,
): Diagnostic[] {
  const fleetAt = new Map(resources.map(({ path, fleet }) => [path, fleet]));
  const groups = groupBy(diagnostics, ({ path = "", prop, summary }) =>
    JSON.stringify([fleetAt.get(path) ?? path, prop, summary]),
  );
  return [...groups.values()].map(([first, ...others]) => {
    const repeats = others.filter(({ path }) => path !== first.path).length;
    return repeats === 0
      ? first
      : { ...first, summary: `${first.summary} The same goes for ${repeats} more of its fleet.` };
  });
}

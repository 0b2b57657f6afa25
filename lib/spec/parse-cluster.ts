import { checkCluster } from "../kinds/guest/parse/clashes";
import type { ClusterSpec, Credentials, ImageSpec } from "./cluster";
import type { ClusterDeclaration, Declared } from "./declaration";
import type { Diagnostic } from "./diagnostic";
import { type PlatformRules, type Report, reportTo } from "./parse-context";
import { type ParsedVm, parseVm } from "../kinds/guest/parse/vm";
import { type ClusterProps, clusterSchema, fleetSchema, imageSchema, NATIVE_ROUTES } from "./props/cluster";
import { parseProps } from "./props/parse";
import type { Defaults } from "../kinds/guest/parse/vm-schema";

/** What a cluster's own props say, which is known before any VM is added. */
export interface ClusterHead {
  readonly spec: Omit<ClusterSpec, "images" | "vms">;
  readonly defaults: Defaults;
  readonly diagnostics: readonly Diagnostic[];
}

export function parseClusterHead(
  declaration: Omit<ClusterDeclaration, "images" | "fleets" | "vms">,
): ClusterHead {
  const { platform, stack, path, defaultOwner } = declaration;
  const parsed = parseProps(clusterSchema(), declaration.props, path);
  const props = parsed.value ?? {};
  const diagnostics = [...parsed.diagnostics];
  const report = reportTo(diagnostics, path);

  const { endpoint, tls, datacenter, vmidRange, owner = defaultOwner, terraform = "bridge" } = props;
  const isRouteValid = terraform === "bridge" || terraform === NATIVE_ROUTES[platform];
  if (!isRouteValid) {
    const summary = `The "${terraform}" provider cannot manage this platform.`;
    report("terraform", {
      code: "prop-invalid",
      summary,
      fix: `Use "bridge" or "${NATIVE_ROUTES[platform]}".`,
    });
  }
  const unsupported = platform === "proxmox" ? "datacenter" : "vmidRange";
  if (unsupported in props) {
    const summary = `${platform === "proxmox" ? "Proxmox" : "vSphere"} has no ${unsupported}.`;
    report(unsupported, { code: "prop-unsupported", summary, fix: "Remove it." });
  }
  const credentials = props.credentials && credentialsOf(props.credentials, report);
  const connection = { endpoint, credentials, tls, datacenter };
  return {
    spec: { platform, stack, path, owner, route: isRouteValid ? terraform : "bridge", connection, vmidRange },
    defaults: props.defaults ?? {},
    diagnostics,
  };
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
  readonly diagnostics: readonly Diagnostic[];
}

export function parseFleet({ props, path }: Declared): ParsedFleet {
  const { value = { count: 0 }, diagnostics } = parseProps(fleetSchema(), props, path);
  return { ...value, diagnostics };
}

function parseImage({ key, path, props }: Declared, diagnostics: Diagnostic[]): ImageSpec {
  const { value = {}, diagnostics: mistakes } = parseProps(imageSchema(), props, path);
  diagnostics.push(...mistakes);
  if ("url" in value === "file" in value) {
    const summary = "An image comes from either a `url` or a `file`.";
    reportTo(diagnostics, path)("url", { code: "image-invalid", summary, fix: "State exactly one of them." });
  }
  return { ...value, key, path };
}

export interface ParsedCluster {
  /** With errors, it lacks whatever is wrong. */
  readonly spec: ClusterSpec;
  readonly diagnostics: readonly Diagnostic[];
}

/** Adds to a VM's diagnostics, and may drop some. By default it adds those of `platform.validate`. */
export type Review = (vm: ParsedVm) => readonly Diagnostic[];

export function parseCluster(
  declaration: ClusterDeclaration,
  platform: PlatformRules,
  review: Review = (vm) => withPlatformMistakes(vm, platform),
): ParsedCluster {
  const { spec: head, defaults, diagnostics: headMistakes } = parseClusterHead(declaration);
  const diagnostics = [...headMistakes];
  const images = declaration.images.map((image) => parseImage(image, diagnostics));
  const fleets = new Map(declaration.fleets.map((fleet) => [fleet.key, parseFleet(fleet)]));
  for (const fleet of fleets.values()) diagnostics.push(...fleet.diagnostics);

  const vms = declaration.vms.map((declared) => {
    const fleetNodes = declared.fleet === undefined ? undefined : fleets.get(declared.fleet)?.nodes;
    const vm = parseVm(declared, { platform, defaults, fleetNodes });
    diagnostics.push(...review(vm));
    return vm.spec;
  });
  const spec = { ...head, images, vms };
  return { spec, diagnostics: onceForEachFleet([...diagnostics, ...checkCluster(spec)], spec) };
}

/** A prop that is already wrong is not reported a second time in the platform's words. */
export function withPlatformMistakes({ spec, diagnostics }: ParsedVm, platform: PlatformRules): Diagnostic[] {
  const isNew = ({ prop = "" }: Diagnostic): boolean =>
    !diagnostics.some((known) => known.prop !== undefined && overlaps(known.prop, prop));
  return [...diagnostics, ...platform.validate(spec).filter(isNew)];
}

/** Whether one prop is, or lies within, the other. */
export function overlaps(a: string, b: string): boolean {
  const [outer, inner] = a.length <= b.length ? [a, b] : [b, a];
  return inner.startsWith(outer) && /^(?:$|[.[])/.test(inner.slice(outer.length));
}

/** One mistake in the props of a fleet would otherwise fill the screen. */
export function onceForEachFleet(diagnostics: readonly Diagnostic[], { vms }: ClusterSpec): Diagnostic[] {
  if (diagnostics.length === 0) return [];
  const fleetAt = new Map(vms.map((vm) => [vm.path, vm.fleet]));
  const groups = new Map<string, { first: Diagnostic; repeats: number }>();
  for (const diagnostic of diagnostics) {
    const { path = "", prop, summary } = diagnostic;
    const identity = JSON.stringify([fleetAt.get(path) ?? path, prop, summary]);
    const group = groups.get(identity);
    if (!group) groups.set(identity, { first: diagnostic, repeats: 0 });
    else if (group.first.path !== path) group.repeats++;
  }
  return [...groups.values()].map(({ first, repeats }) =>
    repeats === 0
      ? first
      : { ...first, summary: `${first.summary} The same goes for ${repeats} more of its fleet.` },
  );
}

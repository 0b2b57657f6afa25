import { checkSecretsIn } from "../../../cloud-init/fill-secrets";
import type { Finding } from "../../../spec/diagnostic";
import { isDeferred, resolveSecret } from "../../../spec/secret";
import { storageOf } from "../../codec/volume";
import { CLOUD_INIT } from "../codec/devices";
import type { DriverContext } from "../context";
import { attachedSeed } from "../read/seed-index";
import { hasSecretText, usesSeed } from "../rules/seed";
import { bootDiskStep, changeOf } from "../rules/steps";
import { type CheckedVm, diagnosticsOf, writtenDevice } from "./checked-vm";

/** Looks only at the Secrets whose values the plan's steps will write. */
export function secretProblems(context: DriverContext, vm: CheckedVm): Finding[] {
  const { spec, plan } = vm;
  if (!spec?.cloudInit) return [];
  const { env } = context.options;
  const { password, userData, vendorData } = spec.cloudInit;
  const of = (key: string, attempt: () => unknown): Finding[] =>
    diagnosticsOf(attempt).map((each) => ({ ...each, prop: `cloudInit.${key}` }));
  const isSeeded = usesSeed(spec) && buildsSeed(context, vm);
  const needsPassword = password && (isSeeded || changeOf(plan.steps, "cipassword"));
  return [
    ...(needsPassword && !isDeferred(password, env)
      ? of("password", () => resolveSecret(password, env))
      : []),
    ...(isSeeded ? of("userData", () => checkSecretsIn(userData, env)) : []),
    ...(isSeeded ? of("vendorData", () => checkSecretsIn(vendorData, env)) : []),
  ];
}

/** A seed cannot be read back, so it is also built anew for each node that a migration or HA takes it to, and for a rebuild. */
function buildsSeed({ catalog }: DriverContext, vm: CheckedVm): boolean {
  const { spec, plan, live } = vm;
  if (plan.steps.flatMap((step) => writtenDevice(step, vm)).some(({ name }) => name === CLOUD_INIT))
    return true;
  if (changeOf(plan.steps, "ha")?.after !== undefined) return true;
  if (spec && hasSecretText(spec) && bootDiskStep(plan.steps)?.source) return true;
  const seed = live && attachedSeed(live);
  return (
    plan.steps.some(({ type }) => type === "migrate") && !(seed && catalog.isShared(storageOf(seed.volume)))
  );
}

import type { Occasion } from "./occasion";

type Doubt = Exclude<Occasion, "destroy" | "replacement">;

/** Why a run that may not be a whole destroy needs consent, and the ways on. */
export const DOUBTS: Readonly<Record<Doubt, { readonly summary: string; readonly fix: string }>> = {
  targeted: {
    summary:
      "This run has -target or -exclude, perhaps from TF_CLI_ARGS, yet it would erase every VM of this cluster, " +
      "though Terraform's plan names none.",
    fix:
      "To keep the VMs, deploy the stack without their dependency on the target, and try again. " +
      "To erase them all, destroy the whole stack, or set SLOTWISE_ALLOW=data-loss.",
  },
  "saved-plan": {
    summary: "This would erase the VMs, and a saved plan does not say whether a destroy was meant.",
    fix: "Use `cdktf destroy`, or set SLOTWISE_ALLOW=data-loss.",
  },
  unreadable: {
    summary:
      "This would erase the VMs, and slotwise cannot read from Terraform's command line " +
      "whether the whole stack is being destroyed.",
    fix: "If it is, set SLOTWISE_ALLOW=data-loss and run it again, or use `slotwise destroy`.",
  },
};

import { provider } from "@cdktf/provider-null";
import { TerraformStack } from "cdktf";
import type { Construct } from "constructs";

/**
 * Lets a stack hold `null_resource`s. It emits no `provider` block, which Terraform does not need, so it
 * cannot clash with a `NullProvider` of the user's, nor with that of another cluster.
 */
export class NullRequirement extends provider.NullProvider {
  constructor(scope: Construct, id: string) {
    super(scope, id);
    // The bindings pin one exact release, which a mirror may not have.
    TerraformStack.of(this).addOverride("terraform.required_providers.null.version", "~> 3.2");
  }

  override toTerraform(): object {
    return { terraform: { required_providers: { null: { source: "hashicorp/null" } } } };
  }
}

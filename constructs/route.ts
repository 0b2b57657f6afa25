import type { IResolveContext } from "cdktf";
import type { VmAttribute } from "../lib/spec/reference";
import type { Analysis } from "./model/analysis";
import type { VmModel } from "./model/vm";

/**
 * How one cluster reaches Terraform. A route makes its Terraform elements when the cluster is constructed,
 * and renders them late, from `cluster.app.checked(cluster)`.
 */
export interface Route {
  /** Adds the route's own diagnostics, and what it keeps in the lock. The analysis may hold errors. */
  review(analysis: Analysis): Analysis;
  /** Called when the stack reads what is not known at synth. The function then gives the token its value. */
  read(vm: VmModel, attribute: VmAttribute): (context: IResolveContext) => string;
  /** The `fqn` that other resources depend on, to come after this VM. */
  dependable(vm: VmModel, context: IResolveContext): string;
}

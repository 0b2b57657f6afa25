import type { App } from "cdktf";
import type { IConstruct } from "constructs";
import type { LockStore } from "../lib/slots/lock";
import type { Captured } from "../lib/spec/capture";
import { AppModel } from "./model/app";
import { directView } from "./model/direct-view";

/** The whole tree that `scope` is in, as the direct route sees it. Mistakes are returned, not thrown. */
export function collect(scope: IConstruct): Captured {
  const { root, clusters } = AppModel.of(scope);
  return directView(root, clusters);
}

/** Has an App use this lock in place of the project's file. Call it before adding clusters. */
export function useLock(app: App, lock: LockStore): void {
  AppModel.of(app).lock = lock;
}

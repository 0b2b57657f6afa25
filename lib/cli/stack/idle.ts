import { createHook } from "node:async_hooks";

/** These all run before the event loop turns, so they do not keep a process alive. */
const MICROTASKS = new Set(["PROMISE", "TickObject", "Microtask"]);

/**
 * Calls back at the point where Node would exit: when nothing is left to do, and no `beforeExit` handler has
 * started more. Call it before any such handler is added.
 */
export function onIdle(callback: () => void): void {
  process.on("beforeExit", () => {
    const started: { hasRef?: () => boolean }[] = [];
    const hook = createHook({
      init(_id, type, _trigger, resource): void {
        if (!MICROTASKS.has(type)) started.push(resource);
      },
    });
    // This turn of the loop also delivers a signal that has just come.
    setImmediate(() => {
      hook.disable();
      if (started.every((resource) => resource.hasRef?.() === false)) callback();
    });
    hook.enable();
  });
}

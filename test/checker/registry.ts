import type { Simulator } from "../../lib/simulator";
import { Checker } from "./checker";

const watched = new Map<Simulator, Checker>();

/** Each driver's checker. It is kept here, as the setup file runs again for each test file and its wrappers outlive that. */
export const targets = new WeakMap<object, ReturnType<typeof checkerAt>>();

/** Objections that have been thrown in this test. Throwing is not enough: a test may expect an error, and take this one. */
export const raised: string[] = [];

export function watch(simulator: Simulator): Simulator {
  const close = () => {
    watched.delete(watchedSimulator);
    return simulator.close();
  };
  const watchedSimulator = { ...simulator, close };
  watched.set(watchedSimulator, new Checker(simulator.controls));
  return watchedSimulator;
}

export const checkerOf = (simulator: Simulator) => watched.get(simulator);

/** The checker of the simulator that a client reaches, if it reaches one. Behind a proxy, the token tells. */
export function checkerAt(endpoint?: string, token?: string) {
  const simulators = [...watched.keys()];
  const port = endpoint && URL.canParse(endpoint) && new URL(endpoint).port;
  const simulator =
    simulators.find((each) => new URL(each.endpoint).port === port) ??
    simulators.find((each) => each.apiToken === token);
  return (
    simulator && {
      checker: watched.get(simulator),
      isRestricted: Boolean(token) && token !== simulator.apiToken,
    }
  );
}

export function raise(objections: readonly string[]) {
  if (objections.length === 0) return;
  const message = `The plan checker objects:\n${[...new Set(objections)].join("\n")}`;
  raised.push(message);
  throw new Error(message);
}

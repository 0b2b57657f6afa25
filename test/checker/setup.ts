import { afterEach, expect, vi } from "vitest";
import { checkerAt, raise, raised, targets, watch } from "./registry";

/* Each module is wrapped only when a test loads it, so a test that needs none of them pays nothing. */

vi.mock("../../lib/simulator/simulator", async (load) => {
  const original = await load();
  return { ...original, startSimulator: async (options) => watch(await original.startSimulator(options)) };
});

vi.mock("../../lib/connect", async (load) => {
  const original = await load();
  async function connect(spec, options) {
    const driver = await original.connect(spec, options);
    const env = options?.env ?? {};
    targets.set(
      driver,
      checkerAt(spec.connection.endpoint ?? env.PROXMOX_VE_ENDPOINT, env.PROXMOX_VE_API_TOKEN),
    );
    return driver;
  }
  return { ...original, connect };
});

vi.mock("../../lib/engine/run", async (load) => {
  const original = await load();
  class ClusterRun extends original.ClusterRun {
    #checker;
    #run;

    constructor(spec, driver, lock, ...rest) {
      super(spec, driver, lock, ...rest);
      const { checker, isRestricted } = targets.get(driver) ?? {};
      this.#checker = checker;
      this.#run = () => ({ spec, lock, locked: lock.read(spec.owner), isRestricted });
    }

    async plan(...args) {
      const attached = this.#checker?.attachedVolumes();
      const plan = await super.plan(...args);
      raise(this.#checker?.review({ ...this.#run(), options: plan.options }, plan, attached) ?? []);
      return plan;
    }

    async apply(plan, ...rest) {
      const end = this.#checker?.begin({ ...this.#run(), options: plan.options }, plan);
      let finishedIds = [];
      try {
        const result = await super.apply(plan, ...rest);
        finishedIds = result.resources.filter(({ status }) => status === "done").map(({ id }) => id);
        return result;
      } finally {
        raise(end?.(finishedIds) ?? []);
      }
    }
  }
  return { ...original, ClusterRun };
});

afterEach(() => {
  expect(raised.splice(0).slice(-1)).toEqual([]);
});

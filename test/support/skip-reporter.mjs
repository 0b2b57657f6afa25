/** Names each test that skipped itself, with its reason. Vitest's own summary only counts them. */
export const skipReporter = {
  onTestRunEnd(modules) {
    for (const module of modules) {
      for (const test of module.children.allTests("skipped")) {
        const { note } = test.result();
        if (note) console.log(`Skipped, as ${note}: ${module.relativeModuleId} > ${test.fullName}`);
      }
    }
  },
};

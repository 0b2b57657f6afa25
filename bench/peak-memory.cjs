// Preloaded into a measured process. On its way out it writes its peak resident memory, in KiB, to descriptor 3.
const { writeSync } = require("node:fs");

process.on("exit", () => writeSync(3, String(process.resourceUsage().maxRSS)));

/** Memory that is hot-pluggable starts at 1 GiB and grows by banks of 32 modules, each bank twice the last. */
export const FIXED_MEMORY_MIB = 1024;
const FIRST_MODULE_MIB = 512;
const MODULES_PER_BANK = 32;

/** Adds modules until there is at least `wanted`. All in MiB. */
export function fillModules(wanted: number, fixed = FIXED_MEMORY_MIB): { total: number; lastModule: number } {
  let total = fixed;
  let lastModule = FIRST_MODULE_MIB;
  for (let module = 0; total < wanted; module++) {
    lastModule = FIRST_MODULE_MIB * 2 ** Math.floor(module / MODULES_PER_BANK);
    total += lastModule;
  }
  return { total, lastModule };
}

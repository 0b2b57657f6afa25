import { main } from "../lib/cli/main";

void main(process.argv);

// Without an export, esbuild takes this file for CommonJS and wraps every module that it reaches.
// oxlint-disable-next-line typescript/no-useless-empty-export
export {};

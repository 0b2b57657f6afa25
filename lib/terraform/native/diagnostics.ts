import { type Diagnostic, error, type Finding, warning } from "../../spec/diagnostic";

const USE_BRIDGE = 'Remove it, or use terraform: "bridge".';

/** Gathers what one provider has to say about one construct. */
export class ProviderDiagnostics {
  constructor(
    private readonly diagnostics: Diagnostic[],
    private readonly path: string,
    private readonly provider: string,
  ) {}

  refuse(finding: Finding): void {
    this.diagnostics.push(error({ ...finding, path: this.path }));
  }

  warn(finding: Finding): void {
    this.diagnostics.push(warning({ ...finding, path: this.path }));
  }

  /** `reason` goes on from "The … provider". */
  unsupported(prop: string, reason: string, fix = USE_BRIDGE): void {
    const summary = `The ${this.provider} provider ${reason}.`;
    this.refuse({ code: "native-unsupported", prop, summary, fix });
  }

  /** For what the provider does otherwise than slotwise's own engine. */
  differs(prop: string, reason: string, fix?: string): void {
    this.warn({ code: "native-differs", prop, summary: `The ${this.provider} provider ${reason}.`, fix });
  }

  missing(prop: string, what: string, fix: string): void {
    const summary = `The ${this.provider} provider must be told ${what}.`;
    this.refuse({ code: "prop-missing", prop, summary, fix });
  }
}

/** How many more times something is to go wrong, by name. */
export class Countdowns {
  private readonly left = new Map<string, number>();

  set(name: string, times: number): void {
    this.left.set(name, times);
  }

  /** Whether it goes wrong this time. */
  strikes(name: string): boolean {
    const left = this.left.get(name) ?? 0;
    if (left > 0) this.left.set(name, left - 1);
    return left > 0;
  }
}

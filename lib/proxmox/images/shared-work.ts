/** Does each piece of work once for all who ask, also while it runs. A failure is forgotten. */
export class SharedWork<T> {
  private readonly results = new Map<string, Promise<T>>();

  once(key: string, work: () => Promise<T>): Promise<T> {
    const result =
      this.results.get(key) ??
      work().catch((error: unknown) => {
        this.results.delete(key);
        throw error;
      });
    this.results.set(key, result);
    return result;
  }
}

/** Whether `--only` or `--rebuild` names this resource: by its key, its fleet's, or a construct above it. */
export function selects(
  patterns: readonly string[],
  { key, fleet }: { readonly key: string; readonly fleet?: string },
): boolean {
  return patterns.some((pattern) => pattern === key || pattern === fleet || key.startsWith(`${pattern}/`));
}

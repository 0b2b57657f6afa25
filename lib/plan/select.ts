/** Whether `--only` or `--rebuild` names this VM: by its key, its fleet's, or a construct above it. */
export function selects(
  patterns: readonly string[],
  { key, fleet }: { readonly key: string; readonly fleet?: string },
): boolean {
  // A member that has left the stack is known by its key alone.
  const fleetKey = fleet ?? key.replace(/-\d+$/, "");
  return patterns.some((pattern) => pattern === key || pattern === fleetKey || key.startsWith(`${pattern}/`));
}

/** A member of a fleet, and the node that it is on. One that is yet to be made, or out of sight, has none. */
export interface Member {
  readonly key: string;
  readonly node?: string;
  /** It cannot leave that node. */
  readonly isFixed?: boolean;
}

/**
 * Shares a fleet's nodes out evenly, and moves as few members as that takes. No member is sent to a node that another
 * is leaving, so the moves need no order among themselves.
 */
export class Spread {
  private readonly chosen = new Map<string, string>();
  private readonly loads = new Map<string, number>();
  /** One entry for each member that a node still lacks. */
  private readonly vacancies: string[] = [];
  private readonly areEnough: boolean;
  /** By key, for each that is stuck on a node which has more than its share: another that is there. */
  readonly crowded = new Map<string, string>();

  constructor(
    members: readonly Member[],
    private readonly nodes: readonly string[],
    private readonly online: readonly string[],
  ) {
    this.areEnough = members.length <= nodes.length;
    const fixedFirst = members.toSorted((a, b) => Number(Boolean(b.isFixed)) - Number(Boolean(a.isFixed)));
    const on = new Map(nodes.map((node) => [node, fixedFirst.filter((member) => member.node === node)]));
    const least = Math.floor(members.length / nodes.length);
    const countOn = (node: string): number => on.get(node)?.length ?? 0;
    const needsMore = (node: string): number => Number(Boolean(on.get(node)?.[least]?.isFixed));
    const isUp = (node: string): number => Number(online.includes(node));
    // Where the members do not come out even, the fuller nodes keep the odd ones.
    const fullestFirst = nodes.toSorted(
      (a, b) => needsMore(b) - needsMore(a) || countOn(b) - countOn(a) || isUp(b) - isUp(a),
    );
    const surplus = fullestFirst.flatMap((node, rank) => {
      const share = least + Number(rank < members.length % nodes.length);
      const here = on.get(node) ?? [];
      for (const [index, { key, isFixed }] of here.entries()) {
        if (index < share || isFixed) this.put(key, node);
        if (index >= share && isFixed) this.crowded.set(key, here[0]?.key ?? "");
      }
      for (let count = here.length; count < share; count++) this.vacancies.push(node);
      return here.slice(share).filter(({ isFixed }) => !isFixed);
    });
    for (const { key, node, isFixed } of members)
      if (node !== undefined && !on.has(node) && !isFixed) this.nodeOf(key);
    // One that may stay where it is does, rather than wait for a node that is down.
    for (const { key, node = "" } of surplus) this.put(key, this.takeVacancy(online) ?? node);
  }

  /** Those without a node get theirs only when asked, so that one which is out of sight takes none from the others. */
  nodeOf(key: string): string {
    const { nodes, online } = this;
    const node =
      this.chosen.get(key) ??
      this.takeVacancy(online) ??
      // It waits for a node of its own to come up, rather than share one.
      (this.areEnough ? this.takeVacancy(nodes) : undefined) ??
      this.emptiest(nodes.filter((each) => online.includes(each))) ??
      nodes[0] ??
      "";
    if (!this.chosen.has(key)) this.put(key, node);
    return node;
  }

  private put(key: string, node: string): void {
    this.chosen.set(key, node);
    this.loads.set(node, (this.loads.get(node) ?? 0) + 1);
  }

  private emptiest(among: readonly string[]): string | undefined {
    return among.toSorted((a, b) => (this.loads.get(a) ?? 0) - (this.loads.get(b) ?? 0))[0];
  }

  private takeVacancy(among: readonly string[]): string | undefined {
    const node = this.emptiest(
      this.nodes.filter((each) => among.includes(each) && this.vacancies.includes(each)),
    );
    if (node !== undefined) this.vacancies.splice(this.vacancies.indexOf(node), 1);
    return node;
  }
}

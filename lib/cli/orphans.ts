import type { Orphan } from "../engine/orphans";
import { warning } from "../spec/diagnostic";
import { approximateSize } from "../spec/size";
import { BLANK, type Line, line, plural, type Row, table } from "./render/text";
import type { Report } from "./report";
import type { OpenCluster } from "./target";

/* `status --orphans`. */

function rowOf({ volume, node = "shared", sizeBytes, doubt }: Orphan): Row {
  const size = sizeBytes === undefined ? "-" : approximateSize(sizeBytes);
  return {
    cells: [volume, node, size, doubt ? `may be in use: ${doubt}` : "orphan"],
    tone: doubt ? "dim" : "yellow",
  };
}

function orphanLines(orphans: readonly Orphan[]): Line[] {
  if (orphans.length === 0) return [line("No orphaned volume was found.")];
  const doubtful = orphans.filter(({ doubt }) => doubt).length;
  const more = doubtful > 0 ? `, and ${plural(doubtful, "volume")} that may be in use` : "";
  return [
    ...table([{ cells: ["VOLUME", "NODE", "SIZE", "STATE"], tone: "bold" }, ...orphans.map(rowOf)]),
    BLANK,
    line(`${plural(orphans.length - doubtful, "orphan")}${more}. slotwise never erases them.`),
    line("Another cluster that shares a storage cannot be seen from here.", "dim"),
  ];
}

/** Once for each endpoint, since the search covers every project's guests. */
export async function showOrphans(clusters: readonly OpenCluster[], report: Report): Promise<void> {
  const distinct = clusters.filter(
    ({ driver }, index) =>
      clusters.findIndex((other) => other.driver.connection.endpoint === driver.connection.endpoint) ===
      index,
  );
  const all: object[] = [];
  for (const { spec, driver } of distinct) {
    const { orphans, gaps } = await driver.connection.findOrphans();
    const { path } = spec;
    report.show([
      BLANK,
      ...(distinct.length > 1 ? [line(`Cluster ${path}`, "bold")] : []),
      ...orphanLines(orphans),
    ]);
    const fix = "There may be more orphans than are listed.";
    report.warn(gaps.map((summary) => warning({ code: "orphans-incomplete", path, summary, fix })));
    for (const { volume, node = null, sizeBytes = null, doubt = null } of orphans)
      all.push({ cluster: path, volume, node, sizeBytes, doubt });
  }
  report.add(() => ({ orphans: all }));
}

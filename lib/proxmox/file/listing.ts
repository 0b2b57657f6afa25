import type { Located } from "../../engine/observed";
import { groupBy } from "../../spec/group";
import { ProxmoxError } from "../client";
import type { Listing } from "../cluster/catalog";
import { waitForCopies } from "../cluster/tasks";
import type { ProxmoxConnection } from "../connection";
import { prefixIn } from "./name";

export interface FileListing {
  readonly byPrefix: ReadonlyMap<string | undefined, readonly Located[]>;
  /** No storage or node was out of reach, so what is not listed is gone. */
  readonly isWhole: boolean;
}

/** By node and name. */
export function storagesFor({ storages }: Listing, content: string): Listing["storages"] {
  return storages
    .filter((row) => row.content.split(",").includes(content))
    .toSorted((a, b) => (`${a.node} ${a.name}` < `${b.node} ${b.name}` ? -1 : 1));
}

/** Our files of one content type: a request for each storage that takes it, and a shared one counts once. */
export async function listFiles(connection: ProxmoxConnection, content: string): Promise<FileListing> {
  const first = await listOnce(connection, content);
  const mayBeHalf = first.byPrefix.size > 0 && (await waitForCopies(connection.client));
  return mayBeHalf ? listOnce(connection, content) : first;
}

async function listOnce({ catalog }: ProxmoxConnection, content: string): Promise<FileListing> {
  const { listing } = catalog;
  const rows = storagesFor(listing, content).filter(({ node }) => listing.onlineNodes.includes(node));
  const places = groupBy(rows, ({ node, name }) => catalog.placeOf(node, name));
  const listed = await Promise.all(
    [...places.values()].map(async (viewpoints) => {
      for (const { node, name } of viewpoints) {
        try {
          const volumes = [...(await catalog.content(node, name, { content })).keys()].toSorted();
          return volumes.flatMap((volume) => (prefixIn(volume) === undefined ? [] : { volume, node }));
        } catch (cause) {
          if (!(cause instanceof ProxmoxError) || cause.status === 401) throw cause;
        }
      }
      return undefined;
    }),
  );
  return {
    byPrefix: groupBy(
      listed.flatMap((files) => files ?? []),
      ({ volume }) => prefixIn(volume),
    ),
    isWhole: !listed.includes(undefined) && listing.onlineNodes.length === listing.nodes.length,
  };
}

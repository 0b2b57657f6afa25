import { subscribe } from "node:diagnostics_channel";
import { Socket } from "node:net";

/** What has passed between the simulator and its clients. Bytes are of both directions, with headers. */
export interface Traffic {
  readonly requests: number;
  readonly bytes: number;
}

/** Watches this process's HTTP servers. Returns a function that gives the totals so far. */
export function countTraffic(): () => Traffic {
  const sockets = new Set<Socket>();
  let requests = 0;
  subscribe("http.server.request.start", (event) => {
    requests++;
    if (event instanceof Object && "socket" in event && event.socket instanceof Socket)
      sockets.add(event.socket);
  });
  return () => ({
    requests,
    bytes: [...sockets].reduce((sum, socket) => sum + socket.bytesRead + socket.bytesWritten, 0),
  });
}

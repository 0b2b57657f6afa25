import { Container } from "slotwise";
import { managedVms, markOf } from "../faults/audit";

export const DEBIAN = "local:vztmpl/debian-12-standard_12.7-1_amd64.tar.zst";

export const mount = (name, props = {}) => ({ name, path: `/${name}`, size: "1G", ...props });

/** A stack of containers by key, from the simulator's template unless they name another. */
export const containers = (byKey) => (cluster) => {
  for (const [key, props] of Object.entries(byKey))
    new Container(cluster, key, { template: DEBIAN, ...props });
};

export const ct = (props = {}) => containers({ ct: props });

/** The container "ct", as the simulator has it. */
export function seen({ bed: { controls } }, key = "ct") {
  const { vmid, config, node, record } = managedVms(controls).find((each) => each.record.key === key);
  const mounts = Object.entries(config).filter(([slot]) => /^(?:mp\d+|rootfs)$/.test(slot));
  // What it finds at each path: the mark of that volume's contents.
  const data = Object.fromEntries(
    mounts.map(([, text]) => [
      /mp=([^,]+)/.exec(text)?.[1] ?? "/",
      markOf(controls, node, text.split(",")[0]),
    ]),
  );
  return {
    vmid,
    config,
    node,
    record,
    data,
    pending: controls.pending(vmid),
    isRunning: controls.isRunning(vmid),
  };
}

export const marksOf = ({ bed }) => bed.controls.volumes().map(({ mark }) => mark);

/** As a person in the web UI would. */
export const editByHand = ({ bed }, { vmid, node }, params) =>
  bed.api.write("PUT", `/nodes/${node}/lxc/${vmid}/config`, params);

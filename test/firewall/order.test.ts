import { IpSet } from "slotwise";
import { expect, test } from "vitest";
import { nextAddition, nextRemoval } from "../../lib/proxmox/firewall/order";
import { fieldsOf, wantedFields } from "../../lib/proxmox/firewall/rule-fields";
import { runSequence } from "./sequences";
import { declareGuest, dice, firewallLab, guest, NAMES, strayVerdicts, tcp } from "./support";

test("at every write of a random sequence, each packet has its old verdict or its new one", () =>
  runSequence(0, 4));

test("an IP filter comes on before new rules do, and goes off after the old ones", async () => {
  const lab = await firewallLab();
  const closed = { db: guest({ inbound: "drop", outbound: "drop" }) };
  const filtered = {
    db: guest({
      inbound: "drop",
      outbound: "drop",
      ipFilter: true,
      rules: [{ name: "all", direction: "out" }],
    }),
  };
  await lab.apply(closed);
  const spoofed = [{ direction: "out", protocol: "tcp", port: 80 }];
  for (const stack of [filtered, closed])
    expect(await strayVerdicts(lab, spoofed, () => lab.apply(stack))).toEqual([]);
});

test("a hole in a set comes before its network, and goes after it", async () => {
  const lab = await firewallLab();
  const stack = (props) => (pve) =>
    declareGuest(pve, {
      inbound: "drop",
      rules: [tcp("ssh", 22, { source: new IpSet(pve, "nets", props) })],
    });
  const [empty, holed] = [
    stack({ addresses: [] }),
    stack({ addresses: ["10.0.0.0/8"], except: ["10.1.0.0/16"] }),
  ];
  await lab.apply(empty);
  const inHole = [{ direction: "in", protocol: "tcp", port: 22, source: "10.1.0.1" }];
  for (const each of [holed, empty])
    expect(await strayVerdicts(lab, inHole, () => lab.apply(each))).toEqual([]);
});

/** The same on a bare list, which is fast enough for many cases. */
function written(rows, write) {
  if (write.type === "add") return [{ ...write.rule, isPending: write.isPending }, ...rows];
  if (write.type === "delete") return rows.toSpliced(write.at, 1);
  if (write.type === "finish") return rows.with(write.at, write.rule);
  return rows.toSpliced(write.to, 0, rows[write.at]).toSpliced(write.at + Number(write.to <= write.at), 1);
}

test("any list reaches any other safely, and needs nothing on the way that its plan did not name", () => {
  for (let seed = 0; seed < 1000; seed++) {
    const { below, pick, some } = dice(seed);
    const rule = (name?) => ({
      name,
      text: `in ${pick(["ACCEPT", "DROP"])} dport=${some([1, 2, 3, 4]).slice(0, 2).join("")}0`,
    });
    let rows = some([...NAMES, "a", undefined, undefined]).map(rule);
    const names = below(2) > 0 ? some(NAMES) : [...new Set(rows.flatMap(({ name }) => name ?? []))];
    const rules = names.map((name) => (below(3) > 0 && rows.find((row) => row.name === name)) || rule(name));
    const others = rows.filter(({ name }) => !name);
    const moments = [];
    const record = (policy) => {
      const fields = fieldsOf(rows);
      const changes = wantedFields(rules, fields, "rules", false).filter(
        ([key, { value }]) => fields[key] !== value,
      );
      const deciding = (port) => rows.find(({ text, isPending }) => !isPending && text.includes(port));
      moments.push({
        keys: changes.map(([key]) => key),
        verdicts: ["1", "2", "3", "4"].map((port) => deciding(port)?.text ?? policy),
      });
    };
    for (const [next, policy] of [
      [nextAddition, "old"],
      [nextRemoval, "new"],
    ]) {
      record(policy);
      for (let write = next(rows, { rules }); write && moments.length < 50; write = next(rows, { rules })) {
        rows = written(rows, write);
        record(policy);
      }
    }
    const [first, last] = [moments[0], moments.at(-1)];
    const isStray = ({ keys, verdicts }) =>
      keys.some((key) => !first.keys.includes(key)) ||
      verdicts.some((verdict, port) => verdict !== first.verdicts[port] && verdict !== last.verdicts[port]);
    expect({
      seed,
      strays: moments.filter(isStray),
      left: last.keys,
      rows: [
        rows.filter(({ name }) => name).map(({ name, text }) => ({ name, text })),
        rows.filter(({ name }) => !name),
      ],
    }).toEqual({ seed, strays: [], left: [], rows: [rules, others] });
  }
});

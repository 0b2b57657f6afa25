import { IpSet, SecurityGroup, Vm } from "slotwise";
import { expect, test } from "vitest";
import { refusalOf, warningsOf } from "../jobs/support";
import { DC, firewallLab, GUEST, guest, tcp } from "./support";

const withRules = (...rules) => ({ db: guest({ inbound: "drop", rules }) });
const groupOf =
  (...rules) =>
  (pve) =>
    new SecurityGroup(pve, "admin", { rules });

test.each([
  [`${GUEST}/rules`, withRules],
  [`${DC}/groups/admin`, groupOf],
])("a rule at %s that has lost its stamp is warned of until it is gone", async (path, stack) => {
  const lab = await firewallLab();
  const ssh = tcp("ssh", 22);
  await lab.apply(stack(ssh));
  expect(await warningsOf(lab, stack(ssh))).toBe("");
  await lab.bed.api.write("PUT", `${path}/0`, { comment: "for Ann" });
  const warned = /rules\[ssh\]: A rule without slotwise's stamp also says "in ACCEPT proto=tcp dport=22"/;
  expect(await warningsOf(lab, stack(ssh))).toMatch(warned);
  await lab.apply(stack(ssh));
  for (const next of [stack(ssh), stack(tcp("ssh", 2222)), stack()])
    expect(await warningsOf(lab, next)).toMatch(warned);
});

test.each([
  [{ nic: "net5" }, /rules\[r\].nic: There is no NIC at net5.*"net0"/s],
  [{ nic: "net0" }, /^$/],
  [{ protocol: 6 }, /Give its name: "tcp"/],
  [{ protocol: "tcp", port: [] }, /This names no port/],
  [{ comment: "" }, /This is empty/],
  [{ comment: "x".repeat(5000) }, /has 5000 characters, and may have 1024/],
])("rule %# is judged at plan", async (rule, words) => {
  expect(await refusalOf(await firewallLab(), withRules({ name: "r", ...rule }))).toMatch(words);
});

test("a construct of the wrong kind is named, and a name is said once", async () => {
  const lab = await firewallLab();
  const stack = (pve) => {
    const group = new IpSet(pve, "office", { addresses: [] });
    new Vm(pve, "db", withRules({ name: "r", group }).db);
  };
  expect(await refusalOf(lab, stack)).toContain('The ip set "office" is not a SecurityGroup');
  await lab.bed.api.write("POST", `${DC}/groups`, { group: "admin" });
  expect(await lab.refusal(groupOf())).toContain('security group "admin" already exists');
});

import { expect, test } from "vitest";
import { startLab, TEMPLATE } from "./support/lab";

const db = (tags?: string[]) => ({ db: { template: TEMPLATE, tags } });

async function startTagged() {
  const world = await startLab();
  return {
    ...world,
    attached: async (name = "db") => world.rest.tags(await world.admin.find("VirtualMachine", name)),
  };
}

test("tags are found or made, only ours come off again, and none is deleted", async () => {
  const { lab, admin, rest, attached, proxy } = await startTagged();
  const [, daily] = await rest.addCategory("backup", ["hourly", "daily"]);
  await lab.apply(db(["hourly", "web", 'k8s.io/zone/a "1"']));
  expect(await attached()).toEqual(["backup/hourly", 'k8s.io/zone/a "1"', "slotwise/web"]);

  await rest.attach(daily, (await admin.vm("db")).ref);
  await lab.apply(db(["web"]));
  expect(await attached()).toEqual(["backup/daily", "slotwise/web"]);
  await lab.apply(db());
  expect(await attached()).toEqual(["backup/daily"]);
  expect([(await rest.tags()).length, rest.sessions.size, proxy.named("ShutdownGuest")]).toEqual([4, 0, []]);
});

test("a stack without tags never uses the REST API", async () => {
  const { lab, rest } = await startTagged();
  await lab.apply(db());
  expect(rest.requests).toEqual([]);
});

test("spelling a tag the other way keeps it on, until it is dropped", async () => {
  const { lab, rest, attached } = await startTagged();
  await rest.addCategory("env", ["prod"]);
  for (const tag of ["prod", "env/prod", "prod"]) await lab.apply(db([tag]));
  expect(rest.requests.filter((each) => each.endsWith("=detach"))).toEqual([]);
  await lab.apply(db([]));
  expect(await attached()).toEqual([]);
});

test("a name alone means the tag that was attached for it, whatever namesakes others attach", async () => {
  const { lab, admin, rest, attached } = await startTagged();
  await rest.addCategory("env", ["gold"]);
  await lab.apply(db(["prod", "gold"]));
  for (const tag of await rest.addCategory("backup", ["prod", "gold"]))
    await rest.attach(tag, (await admin.vm("db")).ref);
  expect(await lab.changes(db(["slotwise/prod", "gold"]))).toEqual([]);
  await lab.apply(db([]));
  expect(await attached()).toEqual(["backup/gold", "backup/prod"]);
});

test("a tag that is stated in our own category is made there, beside its namesakes", async () => {
  const { lab, rest, attached } = await startTagged();
  for (const category of ["env", "sla"]) await rest.addCategory(category, ["prod"]);
  await lab.apply(db(["slotwise/prod"]));
  expect(await attached()).toEqual(["slotwise/prod"]);
});

test("a name with slashes goes into the category that exists", async () => {
  const { lab, rest, attached } = await startTagged();
  await rest.addCategory("net", ["none"], "SINGLE");
  expect(await lab.refusal(db(["net/none", "net/10.0.0.0/8"]))).toContain('"10.0.0.0/8" and "none"');
  await lab.apply(db(["net/10.0.0.0/8"]));
  expect(await attached()).toEqual(["net/10.0.0.0/8"]);
  expect(await lab.refusal(db(["net/10.0.0.0/8", "net/none"]))).toContain("allows a VM one tag");
});

test("an advanced setting may be called like a tag's key", async () => {
  const { lab, admin, rest } = await startTagged();
  await lab.apply({ db: { template: TEMPLATE, vsphere: { extra: { "tags.owner": "me" } } } });
  expect([(await admin.vm("db")).extraConfig["tags.owner"], rest.requests]).toEqual(["me", []]);
  expect((await lab.apply(db())).changes.join()).not.toContain('tag "');
});

test("a page in the place of the REST API's reply is not read as no tags", async () => {
  const { lab, rest } = await startTagged();
  await lab.apply(db(["web"]));
  const serve = rest.serve.bind(rest);
  rest.serve = async (request, body) =>
    request.url?.includes("list-attached") ? { status: 200, text: "<html>" } : serve(request, body);
  await expect(lab.changes(db(["web"]))).rejects.toThrow("no REST reply");
});

test("a name in two categories, and a second tag where one is allowed, are refused at plan", async () => {
  const { lab, rest, attached } = await startTagged();
  await rest.addCategory("env", ["prod", "test"], "SINGLE");
  await rest.addCategory("team", ["test"]);
  expect(await lab.refusal(db(["test"]))).toContain('could mean "env/test" or "team/test"');
  expect(await lab.refusal(db(["env/test", "prod"]))).toContain('"env" allows a VM one tag');
  await lab.apply(db(["env/test"]));
  await lab.apply(db(["env/prod"]));
  expect(await attached()).toEqual(["env/prod"]);
});

test("VMs that share new tags make each once, though a reply is lost and the login expires", async () => {
  const { lab, rest, attached } = await startTagged();
  const tags = ["env/prod", "env/eu"];
  rest.losesReply = /tagging\/tag$/;
  const between = () => {
    rest.sessions.clear();
    rest.losesReply = /=attach$/;
  };
  await lab.apply({ ...db(tags), web: { template: TEMPLATE, tags } }, { between });
  expect([await rest.tags(), await attached("web")]).toEqual([tags.toSorted(), tags.toSorted()]);
});

test("an ESXi host has none", async () => {
  const { lab } = await startLab({ esxi: true });
  expect(await lab.refusal({ db: { tags: ["web"] } })).toContain("only vCenter has tags");
});

import fc from "fast-check";
import { expect, test } from "vitest";
import { readSoapFault, refusal } from "../../lib/vsphere/client/faults";
import { readReply, writeRequest } from "../../lib/vsphere/client/xml";
import { anyString, data, escapeName, unescapeName, unwritableCharacter } from "../../lib/vsphere/data";

const VM = { $ref: "VirtualMachine", id: "vm-1" };

const reply = (body: string) =>
  readReply(
    `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/" xmlns:i="http://www.w3.org/2001/XMLSchema-instance"><s:Body>${body}</s:Body></s:Envelope>`,
  );

test("fields go out in the schema's order, and unset ones not at all", () => {
  const extraConfig = [data("OptionValue", { value: anyString(""), key: "a" })];
  const spec = data("VirtualMachineConfigSpec", { extraConfig, memoryMB: 0, guestId: undefined, name: "n" });
  expect(writeRequest("ReconfigVM_Task", VM, { spec })).toContain(
    '<_this type="VirtualMachine">vm-1</_this><spec xsi:type="VirtualMachineConfigSpec"><name>n</name><memoryMB>0</memoryMB>' +
      '<extraConfig xsi:type="OptionValue"><key>a</key><value xsi:type="xsd:string"></value></extraConfig></spec>',
  );
});

test("any text that XML can carry comes back exactly, and stays text", () => {
  const pieces = fc.constantFrom("</name>", "]]>", "&amp;", "<!--", "\r\n", "\t", " ", "007", '"', "😀");
  const texts = fc.array(fc.oneof(pieces, fc.string({ unit: "binary" }))).map((parts) => parts.join(""));
  fc.assert(
    fc.property(texts, (name) => {
      fc.pre(!unwritableCharacter(name));
      expect(readReply(writeRequest("Rename", VM, { name }))?.value).toEqual({ _this: VM, name });
      expect(unescapeName(escapeName(name))).toBe(name);
    }),
  );
});

test.each(["\0", "\u001b", "\uD800"])("%j is refused, without showing the text around it", (character) => {
  const write = () => writeRequest("Login", VM, { password: `hunter${character}2` });
  expect(write).toThrow(/password for vSphere holds the character U\+/);
  expect(write).not.toThrow("hunter");
});

test("types are found by namespace, and a reference may have both kinds", () => {
  const body = `<R><a i:type="ManagedObjectReference" type="Datastore">/x@y</a><b i:type="ArrayOfInt"><int>1</int></b>
    <c i:type="ArrayOfInt"/><d xmlns:o="urn:other" o:type="Thing"/><e i:type="Thing"/><f>1</f><f>2</f></R>`;
  expect(reply(body)?.value).toEqual({
    a: { $ref: "Datastore", id: "/x@y" },
    b: ["1"],
    c: [],
    d: "",
    e: { $type: "Thing" },
    f: ["1", "2"],
  });
});

test.each(["", "<html><body>Hello</body></html>", "<a>", '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'])(
  "%j is no reply",
  (text) => expect(readReply(text)).toBeUndefined(),
);

test("a fault keeps its type, its details and all of the server's words", () => {
  const fault =
    reply(`<s:Fault><faultstring>Denied.</faultstring><detail><NoPermissionFault i:type="NoPermission">
    <faultMessage><message>Ask someone.</message></faultMessage><privilegeId>Datastore.Browse</privilegeId>
    </NoPermissionFault></detail></s:Fault>`);
  expect(refusal("Search", readSoapFault(fault?.value)).message).toBe(
    "Search failed (NoPermission, privilegeId: Datastore.Browse): Denied. Ask someone. Give this user's role that privilege.",
  );
});

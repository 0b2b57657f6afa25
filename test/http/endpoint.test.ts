import { expect, it } from "vitest";
import { parseEndpoint } from "../../lib/http/endpoint";

const parse = (text) => parseEndpoint(text, { source: "ENDPOINT", defaultPort: 8006 }).href;

it.each([
  ["pve.example.com", "https://pve.example.com:8006/"],
  [" PVE.example.com/api2/json\r\n", "https://pve.example.com:8006/api2/json"],
  ["pve.example.com:443", "https://pve.example.com/"],
  ["https://pve.example.com", "https://pve.example.com/"],
  ["https://192.0.2.1:8006/?x=1#v1:0:18", "https://192.0.2.1:8006/"],
  ["2001:db8::1", "https://[2001:db8::1]:8006/"],
  ["[2001:db8::1]", "https://[2001:db8::1]:8006/"],
  ["[2001:db8::1]:9000", "https://[2001:db8::1]:9000/"],
  ["http://localhost:1234", "http://localhost:1234/"],
  ["http://[::1]:1234", "http://[::1]:1234/"],
])("reads %j", (text, href) => {
  expect(parse(text)).toBe(href);
});

it.each([
  ["http://192.0.2.1:8006", "plain HTTP"],
  ["http://127.0.0.1.example.com", "plain HTTP"],
  ["ftp://pve.example.com", "not the address"],
  ["pve example", "not the address"],
  ["pve.example.com:99999", "not the address"],
  ["https//pve.example.com", "not the address"],
  ["https:/pve.example.com", "not the address"],
  ['"pve.example.com"', "not the address"],
  ["", "not the address"],
])("refuses %j", (text, problem) => {
  expect(() => parse(text)).toThrow(new RegExp(`^ENDPOINT: .*${problem}`));
});

it("refuses credentials without repeating them", () => {
  expect(() => parse("https://root:hun/ter2@pve.example.com")).toThrow(/^(?!.*ter2).*user name or password/);
});

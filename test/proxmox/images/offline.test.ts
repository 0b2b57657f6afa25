import { request } from "undici";
import { beforeEach, expect, it, vi } from "vitest";
import { Downloader } from "../../../lib/proxmox/images/download";
import { planNodeDownload } from "../../../lib/proxmox/images/node-download";
import { LocalImages } from "../../../lib/proxmox/images/prepare";
import { MiB } from "../../../lib/spec/size";
import { image } from "./samples";

// Nothing here can reach a network, even if the guard under test breaks.
vi.mock("undici", async (original) => ({ ...(await original()), request: vi.fn() }));
beforeEach(() => void vi.mocked(request).mockReset());

it("uses a placeholder, and asks neither the web nor the node", async () => {
  const spec = image({ url: "https://images.example.com/os.img", sha256: "0".repeat(64) });
  const downloader = new Downloader(true);
  const local = new LocalImages(downloader);
  expect(await planNodeDownload(spec, downloader)).toBeUndefined();
  expect(await local.disk(spec, () => {})).toMatchObject({ format: "raw", file: { size: MiB } });
  expect(request).not.toHaveBeenCalled();
  await local.close();
});

it("follows no redirect away from loopback", async () => {
  const redirect = {
    statusCode: 302,
    headers: { location: "https://images.example.com/" },
    body: { dump() {} },
  };
  vi.mocked(request).mockResolvedValue(redirect);
  await expect(new Downloader(true).open(new URL("http://127.0.0.1/os.gz"))).rejects.toThrow(
    "does not contact",
  );
  expect(request).toHaveBeenCalledOnce();
});

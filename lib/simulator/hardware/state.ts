import { z } from "zod";

const pciDevice = z.object({
  /** Such as `0000:01:00.0`. */
  path: z.string(),
  /** Vendor and device, such as `10de:2236`. */
  id: z.string(),
  subsystemId: z.string().optional(),
  /** Absent without an IOMMU. */
  iommuGroup: z.number().optional(),
  /** Six hex digits. */
  class: z.string().optional(),
  name: z.string().optional(),
  /** Whether it can be split into mediated devices. */
  mdev: z.boolean().optional(),
});

const usbDevice = z.object({
  /** Bus and port, such as `1-2`. */
  path: z.string(),
  id: z.string(),
  name: z.string().optional(),
});

export const hardwareSchema = z.object({
  pci: z.array(pciDevice),
  usb: z.array(usbDevice),
  /** Those that a directory mapping can name. */
  directories: z.array(z.string()),
});

const mapping = z.object({
  kind: z.enum(["pci", "usb", "dir"]),
  id: z.string(),
  /** One property string for each device, as it was sent. */
  map: z.array(z.string()),
  options: z.record(z.string(), z.string()),
});

/** In a world's description and in a version 1 state file, a mapping only says which nodes have it. */
const namedMapping = z.object({ kind: z.enum(["pci", "usb"]), id: z.string(), nodes: z.array(z.string()) });

export const mappingSchema = z.union([mapping, namedMapping]);

export type Hardware = z.infer<typeof hardwareSchema>;
export type PciDevice = z.infer<typeof pciDevice>;
export type UsbDevice = z.infer<typeof usbDevice>;
export type Mapping = z.infer<typeof mapping>;
export type SavedMapping = z.infer<typeof mappingSchema>;

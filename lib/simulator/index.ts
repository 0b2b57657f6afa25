export type { Controls } from "./controls/controls";
export type { CsiVolumeRequest } from "./controls/csi";
export type { Survey, SurveyedGuest, SurveyedVolume, VolumeInfo } from "./controls/survey";
export type { Packet } from "./firewall/matching";
export type { Verdict } from "./firewall/verdict";
export type { Hardware, PciDevice, UsbDevice } from "./hardware/state";
export type { Fault, Interceptor, LoggedRequest } from "./http/interception";
export type { Clock } from "./model/clock";
export type { Guest, GuestAddress, GuestInterface } from "./model/guests";
export type { VmOptions } from "./setup/seed";
export type {
  BridgeDescription,
  FileDescription,
  StorageDescription,
  VmDescription,
  WorldDescription,
} from "./setup/world";
export { startSimulator, type Simulator, type SimulatorOptions } from "./simulator";

/** A disk of a VM. Each value is literal where it is known at synth, and else a token. */
export interface Disk {
  readonly name: string;
  /** Such as `"scsi1"`. Once the stack has read a literal slot, the disk goes there or the plan fails. */
  readonly slot: string;
  /** Where a Linux guest finds it, such as `/dev/disk/by-id/wwn-0x50…`. No rename or move changes it. */
  readonly devicePath: string;
}

/** A NIC of a VM. Each value is literal where it is known at synth, and else a token. */
export interface Nic {
  readonly name: string;
  /** Such as `"net1"`. Once the stack has read a literal slot, the NIC goes there or the plan fails. */
  readonly slot: string;
  readonly mac: string;
  /** The bare IPv4 address: the declared one, or what the guest reports. With DHCP, state `waitFor`. */
  readonly address: string;
  /** The bare IPv6 address, in the same way. */
  readonly address6: string;
}

/*
 * The one list of diagnostic codes. Scripts read them from `--json`, so a code keeps its spelling and its meaning.
 */

/** Each kind's name starts the codes of what the engine says about one of its resources. */
export type KindName = Words<
  | "vm container volume container-template iso-image"
  | "ip-set alias security-group backup-job pci-mapping usb-mapping ha-rule role user api-token grant"
>;

/** What is looked up by name in an inventory. */
export type Picked =
  Words<"cluster datacenter datastore datastore-cluster host library network resource-pool template vm">;

export type Words<Text> = Text extends `${infer First} ${infer Rest}` ? First | Words<Rest> : Text;

export type Code =
  | `${KindName}-${"changed" | "conflict" | "gone" | "namesake" | "unknown" | "vanished"}`
  | `stray-${KindName}`
  | `${Picked}-${"ambiguous" | "missing"}`
  | Words<
      // The stack and its props
      | "address-clash address-not-awaited balloon-above-memory boot-order-invalid bus-full bus-unknown"
      | "capture-failed consent-missing credentials-invalid custom dependency-cycle dependency-not-applied"
      | "device-unknown disk-invalid file-encoding formerly-invalid gateway-without-address hcl-unsupported"
      | "image-invalid key-clash key-empty mac-clash member-unknown name-clash name-duplicate name-invalid"
      | "no-cluster no-match not-a-template owner-clash prop-invalid prop-missing prop-unknown"
      | "prop-unsupported provider-clash route-switch secret-invalid secret-missing size-without-unit"
      | "slot-locked-twice slot-unknown source-conflict ssh-key-invalid stream-unsupported text-garbled"
      | "token-from-own-cluster token-on-direct-route token-too-early too-many-vms user-data-invalid"
      | "resource-not-applied validation vmid-clash vmid-out-of-range wait-invalid"
      // Slots and the lock
      | "lock-conflict lock-damaged lock-duplicate lock-frozen lock-inaccessible lock-too-new slot-conflict"
      | "kind-changed new-site slot-misread"
      // The engine and the gate
      | "adopt-ambiguous adopt-missing disk-in-use duplicate-key file-kept fleet-unknown guest-unreadable"
      | "lock-changed native-route no-effect not-settling overcommit program-unfinished project-mismatch"
      | "record-missing rename-hint skipped takeover takeover-needed"
      | "in-use kind-unsupported name-changed reference-missing"
      // Planning and applying VMs
      | "already-rebuilt bind-missing bind-unneeded cannot-rebuild disk-in-doubt disk-kind disk-shrink"
      | "disk-source foreign-disk formerly-ignored kept-disk-attached no-free-id not-back-up"
      | "old-boot-disk-kept origin-changed owner-unknown prevent-destroy protected record-damaged"
      | "record-too-new scrap-in-use staged-by-others staged-erase stray-device stray-disk vmid-changed"
      | "volume-missing wait-timeout"
      // Containers, files and volumes
      | "creation-only file-unimportable holds-volume cannot-roll-back hook-failed hook-missing hooks-skipped member-unfinished parked-runs still-declared left-undone"
      | "hostname-waits path-clash resize-failed volume-clash volume-kept volume-local"
      | "volume-hint volume-unattached volume-user-unknown"
      // Proxmox
      | "bad-size bad-volume bridge-missing cannot-migrate cloud-init-rerun cloud-init-same-instance"
      | "cloud-init-snippets cloud-init-unread no-ide"
      | "credentials-missing dead-stub description-too-long device-invalid endpoint-missing extra-refused"
      | "foreign-volumes ha-local-storage ha-timeout has-snapshots image-archive image-checksum"
      | "image-download image-fetch image-file image-format image-reused image-temp-file is-template"
      | "iso-missing mapping-missing memory-hotplug migration-failed needs-q35 new-pool no-agent no-network"
      | "no-storage node-down node-missing privilege-missing proxmox-busy proxmox-conflict proxmox-failed"
      | "proxmox-forbidden proxmox-login-refused proxmox-uncertain proxmox-unexpected-reply record-overflow"
      | "root-only shutdown-timeout state-volume stated-twice storage-content storage-format storage-full"
      | "storage-inactive storage-missing tag-invalid template-courier token too-many-cpus unplug-failed"
      | "unsafe-option unsupported usage vm-hidden vm-locked vm-missing vm-moving"
      | "vm-unfinished vm-unreadable volume-attached-twice volume-renamed"
      | "bridge-unfit cannot-clone cannot-move cannot-start ha-error ha-group ha-request-lost ha-rule ha-rule-changed"
      | "drive-unread leftover-volume linked-clone pool-invalid replicas-stay replication tag-forbidden value-refused"
      | "firewall-joint-change firewall-off node-access rule-invalid rule-twin"
      | "backup-job-orphaned backup-skips backups-pruned device-missing schedule-invalid"
      // Access
      | "access-hidden account-missing grant-without-effect own-login own-rights password-unchangeable"
      | "secret-command secret-file secret-file-missing"
      // vSphere
      | "customization-outdated disk-is-linked first-boot-again folder-name-taken host-down"
      | "host-outside-cluster ignition-invalid name-taken needs-vcenter nic-misplaced secure-boot-needs-uefi"
      | "shutdown-failed switch-unreadable template-has-no-snapshot text-unwritable vm-ambiguous vm-busy"
      | "customization-failed guestinfo-large mac-reserved password-blank vm-question vm-suspended"
      | "tag-ambiguous vm-has-snapshots vm-is-template vsphere-refused vsphere-reply-invalid vsphere-uncertain"
      // Terraform
      | "bridge-file-invalid inputs-too-large native-differs native-disk-moved native-disk-replaced"
      | "native-disk-returns native-disk-shrinks native-foreign-released native-place-kept native-slot-moved"
      | "native-slot-reused native-unsupported native-vm-protected native-vm-replaced plan-stale"
      | "not-reviewed target-partial ticket-invalid"
      // The command line, import and the simulator
      | "apply-warning cancelled cannot-simulate certificate-untrusted config-invalid connection-failed"
      | "connection-lost endpoint-invalid entry-missing import-would-change internal plan-invalid"
      | "already-managed copy-incomplete orphans-incomplete proxy-failed proxy-invalid system-error"
      | "prop-unstated reply-too-large simulator-config-file simulator-config-folder simulator-config-line"
      | "simulator-config-name simulator-port simulator-state-damaged simulator-state-foreign"
      | "simulator-state-newer simulator-state-unwritable stack-failed stack-incomplete stack-syntax"
      | "stack-unfinished synth-missing tls-invalid vm-absent vm-blocked vm-managed write-failed"
    >;

/** The checks that rest on what the platform told us, or on our reading of it, each under the `--allow` that lifts it. */
export const OVERRIDES = {
  "data-loss": ["backups-pruned"],
  overcommit: ["overcommit"],
  lockout: ["own-rights", "node-access"],
  unreadable: ["volume-user-unknown"],
  "unchecked-privileges": ["privilege-missing", "tag-forbidden"],
  "unchecked-bridges": ["bridge-missing", "bridge-unfit"],
  "unchecked-config": [
    "cannot-start",
    "iso-missing",
    "mapping-missing",
    "memory-hotplug",
    "needs-q35",
    "pool-invalid",
    "too-many-cpus",
    "value-refused",
    "guestinfo-large",
    "mac-reserved",
    "vm-suspended",
  ],
  "unchecked-moves": [
    "cannot-clone",
    "cannot-migrate",
    "cannot-move",
    "ha-rule",
    "linked-clone",
    "replication",
  ],
} as const satisfies Record<string, readonly Code[]>;

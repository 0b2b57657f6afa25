#!/usr/bin/env bash
# Builds a small Debian with cloud-init, which boots under BIOS and under UEFI, as the raw disk $1.
# It needs root, and takes its packages from where this machine's apt takes Debian's.
set -euo pipefail
image=$1
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT
chmod 755 "$work"
root=$work/root

suite=$(. /etc/os-release && echo "$VERSION_CODENAME")
# shellcheck disable=SC2016 # apt expands the field.
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' "Codename: $suite" | sed -n 1p)
if [ -z "$mirror" ]; then
  echo "apt knows no source of Debian $suite. Run apt-get update, on Debian." >&2
  exit 1
fi

# The kernel and the network tools are those of Debian's own cloud images.
packages=linux-image-cloud-amd64,systemd-sysv,udev,dbus,cloud-init,netplan.io,iproute2,sudo,openssh-server,zstd
mmdebstrap --variant=apt --architectures=amd64 --include="$packages,grub-common,grub-pc-bin,grub-efi-amd64-bin" \
  --aptopt='Acquire::Check-Valid-Until "false"' --dpkgopt=force-unsafe-io \
  --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
  "$suite" "$root" "$mirror"

echo 'LABEL=root / ext4 defaults 0 0' >"$root/etc/fstab"
echo unnamed >"$root/etc/hostname"
: >"$root/etc/resolv.conf"
: >"$root/etc/machine-id"
rm -f "$root"/etc/ssh/ssh_host_*
# Only the modules that a seed of ours speaks to. The others, and an RSA key, take minutes under emulation.
cat >"$root/etc/cloud/cloud.cfg.d/90-small.cfg" <<'CONFIG'
ssh_genkeytypes: [ed25519]
cloud_init_modules: [write-files, set_hostname, update_hostname, users-groups, ssh]
cloud_config_modules: [set-passwords, runcmd]
cloud_final_modules: [scripts-vendor, scripts-user]
CONFIG
install -m 755 "$here/report.py" "$root/usr/local/bin/report"
cat >"$root/etc/systemd/system/report.service" <<'UNIT'
[Unit]
After=cloud-final.service multi-user.target
DefaultDependencies=no
[Service]
ExecStart=/usr/local/bin/report
ExecStopPost=/bin/systemctl poweroff --force
[Install]
WantedBy=multi-user.target
UNIT
chroot "$root" systemctl enable report.service systemd-networkd.service
chroot "$root" systemctl mask systemd-networkd-wait-online.service

cat >"$root/tmp/grub.cfg" <<'GRUB'
search --label root --set=root
linux /vmlinuz root=LABEL=root rw console=ttyS0 mitigations=off
initrd /initrd.img
boot
GRUB
grub() {
  chroot "$root" grub-mkimage -O "$1" -c /tmp/grub.cfg -p / part_msdos ext2 search linux boot "${@:2}"
}
grub i386-pc biosdisk >"$work/core.img"
grub x86_64-efi >"$work/bootx64.efi"

disk=$work/disk.raw
truncate -s 1G "$disk"
printf 'start=1MiB,size=15MiB,type=ef\nstart=16MiB,type=83,bootable\n' | sfdisk --quiet "$disk"
dd if="$root/usr/lib/grub/i386-pc/boot.img" of="$disk" bs=440 count=1 conv=notrunc status=none
dd if="$work/core.img" of="$disk" bs=512 seek=1 conv=notrunc status=none
mformat -i "$disk@@1M" -T 30720 ::
mmd -i "$disk@@1M" ::EFI ::EFI/BOOT
mcopy -i "$disk@@1M" "$work/bootx64.efi" ::EFI/BOOT/BOOTX64.EFI
mkfs.ext4 -q -L root -d "$root" -E offset=$((16 << 20)) "$disk" 1008M
cp --sparse=always "$disk" "$image.part"
mv "$image.part" "$image"

#!/usr/bin/python3
"""Runs in the guest once cloud-init is done, and writes what it finds to the second serial port."""
import glob
import json
import os
import pwd
import socket
import subprocess


def read(path, size=-1):
    try:
        with open(path, "rb") as file:
            return file.read(size).rstrip(b"\0").decode(errors="replace")
    except OSError:
        return None


def ip(*words):
    return json.loads(subprocess.run(["ip", "-json", *words], capture_output=True).stdout or "[]")


hashes = dict(line.split(":")[:2] for line in read("/etc/shadow").splitlines())
report = {
    "firmware": "uefi" if os.path.exists("/sys/firmware/efi") else "bios",
    "hostname": socket.gethostname(),
    "result": json.loads(read("/run/cloud-init/result.json") or "{}").get("v1"),
    "users": {
        user.pw_name: {"keys": read(f"{user.pw_dir}/.ssh/authorized_keys"), "hash": hashes[user.pw_name]}
        for user in pwd.getpwall()
        if user.pw_dir.startswith("/home/")
    },
    "nics": {
        link["address"]: {
            "name": link["ifname"],
            "addresses": [f"{a['local']}/{a['prefixlen']}" for a in link["addr_info"] if a["scope"] == "global"],
        }
        for link in ip("address")
        if link["link_type"] == "ether"
    },
    # The kernel lists the route that it uses first.
    "defaultRoutes": [{"via": route["gateway"], "nic": route["dev"]} for route in ip("route", "show", "default")],
    "files": {os.path.basename(path): read(path) for path in glob.glob("/srv/*")},
    "diskStarts": {path: read(path, 32) for path in glob.glob("/dev/disk/by-id/*")},
}
with open("/dev/ttyS1", "w") as port:
    print(json.dumps(report), file=port)

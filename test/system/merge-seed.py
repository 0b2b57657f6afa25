"""Prints what cloud-init makes of the seed files in a folder. It only parses and merges: no stage runs."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

from cloudinit import handlers, user_data, util
from cloudinit.distros import ug_util
from cloudinit.handlers.cloud_config import CloudConfigPartHandler

folder = Path(sys.argv[1])
paths = SimpleNamespace(get_ipath=lambda name: None)
scripts = []


def cloud_config(file):
    if not file.exists():
        return {}
    handler = CloudConfigPartHandler(paths)

    def take(_data, filename, payload, headers):
        kind = headers["Content-Type"]
        if kind == "text/cloud-config":
            handler.handle_part(None, kind, filename, payload, None, headers)
        else:
            scripts.append(payload)

    handlers.walk(user_data.UserDataProcessor(None).process(file.read_bytes()), take, None)
    return handler.cloud_buf or {}


layers = [cloud_config(folder / "user-data")]
if layers[0].get("vendor_data", {}).get("enabled", True):
    layers.append(cloud_config(folder / "vendor-data"))
config = util.mergemanydict([*layers, {"users": ["default"]}])

distro = SimpleNamespace(get_default_user=lambda: {"name": "debian", "sudo": "ALL", "lock_passwd": True})
users, _groups = ug_util.normalize_users_groups(config, distro)
meta = util.load_yaml((folder / "meta-data").read_text())
keys = sorted({*meta.get("public-keys", []), *config.get("ssh_authorized_keys", [])})
json.dump({"config": config, "users": users, "keys": keys, "meta": meta, "scripts": scripts}, sys.stdout)

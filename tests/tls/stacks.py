"""The clients that tests/tls/fetch built, and those of the system."""

import os
import shutil

import pytest

from harness.internet import CA_FILE
from harness.machine import CACHE, SOURCE, STAGE

BUILT = CACHE / "tls/clients"
FOLDER = STAGE / "tls"
SCRIPTS = {"python": ("/usr/bin/python3", "client.py"), "node": (CACHE / "agents/node/bin/node", "client.js")}


def required(file):
    if not os.path.exists(file):
        pytest.skip(f"{file} is missing: scripts/test did not run, or found no tool to make it")
    return file


def _staged(file):
    FOLDER.mkdir(exist_ok=True)
    copy = FOLDER / os.path.basename(file)
    return copy if copy.exists() else shutil.copy(required(file), copy)


def client(name):
    """The words that start a client inside a jail. MODE FILE HOST... follow them."""
    if name not in SCRIPTS:
        return [_staged(BUILT / name)]
    interpreter, script = SCRIPTS[name]
    if name == "node":
        return ["env", f"NODE_EXTRA_CA_CERTS={CA_FILE}", _staged(interpreter),
                _staged(SOURCE / "tests/tls/clients" / script)]
    return [interpreter, _staged(SOURCE / "tests/tls/clients" / script)]

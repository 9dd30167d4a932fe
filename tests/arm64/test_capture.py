"""The launcher and the observer on an emulated arm64 machine, with Debian's 6.12 kernel.

The guest has only an initramfs. Its network is QEMU's own, which dials from the tests' namespace.
"""

import io
import lzma
import random
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from arm64.sysroot import COMPILER, KERNEL, LIBRARIES, SYSROOT
from harness.account import read_events
from harness.internet import CA_FILE
from harness.machine import SOURCE, sh
from tls.stacks import BUILT, required

pytestmark = pytest.mark.full

C_CLIENTS = {
    "openssl": ["-lssl", "-lcrypto"],
    "gnutls": ["-lgnutls"],
    "nss": [f"-I{SYSROOT}/usr/include/nss", f"-I{SYSROOT}/usr/include/nspr", "-lssl3", "-lnss3", "-lnspr4"],
}
# By the first label of the host that each one posts to: its command, and its stack.
CLIENTS = {
    "openssl": ("openssl plain upload {}", "openssl"),
    "openssl-ex": ("openssl ex upload {}", "openssl"),
    "curl": ("curl -sS --http2 --data-binary @upload https://{}/", "openssl"),
    "gnutls": ("gnutls plain upload {}", "gnutls"),
    "nss": ("nss plain upload {}", "nss"),
    "go": ("go-arm64 growing upload {}", "go"),
}
LOADED_BY_NSS = ("libsoftokn3.so", "libfreeblpriv3.so")
UPLOAD = random.Random(0).randbytes(50_000)
KEY = "/home/user/.ssh/id_ed25519"
FILES = {
    "etc/passwd": "root:x:0:0::/:/bin/sh\nuser:x:1000:1000::/home/user:/bin/sh\n",
    "etc/group": "root:x:0:\nuser:x:1000:\n",
    "etc/resolv.conf": "nameserver 10.0.2.3\n",
    KEY[1:]: "made up",
    "usr/job": "".join(command.format(f"{name}.tls.test") + " >/dev/null\n"
                       for name, (command, _) in CLIENTS.items())
    + f"echo >made; mv made moved; cat {KEY} || exit 0\n",
}


def answer(host):
    return random.Random(host).randbytes(len(UPLOAD))


def add_libraries(root, names):
    for name in names:
        if not (root / "lib" / name).exists():
            folder = next(folder for folder in map(Path, LIBRARIES.split(":")) if (folder / name).exists())
            add_libraries(root, needed_by(shutil.copy(folder / name, root / "lib")))


def needed_by(file):
    return re.findall(r"Shared library: \[(.*)\]", sh("readelf", "-d", file))


def make_root(root, build):
    for folder in "bin dev etc/ssl/certs home/user/.ssh home/user/project lib modules proc sys tmp usr".split():
        (root / folder).mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    for name, text in FILES.items():
        (root / name).write_text(text)
    (root / "home/user/project/upload").write_bytes(UPLOAD)
    shutil.copy(CA_FILE, root / "etc/ssl/certs/ca-certificates.crt")
    shutil.copy(SOURCE / "tests/arm64/init", root)
    for name, flags in C_CLIENTS.items():
        sh(*COMPILER, "-O1", "-o", root / "bin" / name, SOURCE / f"tests/tls/clients/{name}.c",
           f"-Wl,-rpath-link,{LIBRARIES}", *flags)
    for program in (build / "launcher/agentjail", build / "observer/agentjail-observer", build / "tests/test_worker",
                    build / "observer/agentjail-worker",
                    SYSROOT / "bin/busybox", SYSROOT / "usr/bin/curl", required(BUILT / "go-arm64")):
        shutil.copy(program, root / "bin")
    for program in (root / "bin").iterdir():
        add_libraries(root, needed_by(program))
    add_libraries(root, LOADED_BY_NSS)
    for pattern in ("*failover", "virtio_net", "*_diag"):
        for module in KERNEL.rglob(f"{pattern}.ko.xz"):
            (root / "modules" / module.stem).write_bytes(lzma.decompress(module.read_bytes()))


def boot(root):
    """Returns the console."""
    [kernel] = KERNEL.glob("boot/vmlinuz-*")
    sh("sh", "-c", "find . | busybox cpio -o -H newc >../initramfs", cwd=root)
    return sh("qemu-system-aarch64", "-machine", "virt", "-cpu", "cortex-a72", "-m", "1G", "-nographic",
              "-no-reboot", "-nic", "user,model=virtio-net-pci", "-global", "virtio-net-pci.romfile=",
              "-kernel", kernel, "-initrd", root.parent / "initramfs",
              "-append", "quiet panic=-1 cryptomgr.notests mitigations=off",
              stdin=subprocess.DEVNULL, errors="replace", timeout=900)


def test_a_run_is_recorded_and_each_stack_with_symbols_is_captured(build, internet, tmp_path):
    if not KERNEL.exists():
        pytest.skip("apt offers no Debian 6.12 kernel for arm64 here")
    internet.https("*.tls.test", lambda request: answer(request.connection.sni), http2=True)
    collector = internet.http("record.test", lambda request: "")
    make_root(tmp_path / "root", build)
    console = boot(tmp_path / "root")
    assert collector.requests, console
    run = tmp_path / "record"
    with tarfile.open(fileobj=io.BytesIO(collector.requests[0].body)) as archive:
        archive.extractall(run)

    assert read_events(run, type="gap") == []
    for name, (_, stack) in CLIENTS.items():
        host = f"{name}.tls.test"
        [session] = read_events(run, type="tls", host=host)
        assert (session.get("stack"), session.get("binding")) == (stack, "exact"), session
        [exchange] = read_events(run, type="http", host=host, conn=session["conn"])
        assert [(run / exchange["request_body"]).read_bytes() == UPLOAD,
                (run / exchange["response_body"]).read_bytes() == answer(host)] == [True, True], host
        [connection] = read_events(run, type="connect", source="kernel", conn=session["conn"])
        assert connection["bytes_sent"] > len(UPLOAD)
    assert read_events(run, type="exec", argv=["curl", *CLIENTS["curl"][0].format("curl.tls.test").split()[1:]])
    assert [(event["op"], event["path"]) for event in read_events(run, type="file", source="kernel")] == [
        ("create", "/home/user/project/made"), ("rename", "/home/user/project/moved")]
    assert [event["op"] for event in read_events(run, source="landlock", path=KEY)] == ["read"]

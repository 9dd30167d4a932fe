import subprocess

import pytest

from arm64.sysroot import COMPILER, LIBRARIES, SYSROOT
from harness.machine import SOURCE, sh

FOLDER = SOURCE / "build/arm64"
CROSS_FILE = f"""\
[binaries]
c = {COMPILER}
ar = 'aarch64-linux-gnu-ar'
strip = 'aarch64-linux-gnu-strip'
pkgconfig = 'pkg-config'
exe_wrapper = ['qemu-aarch64', '-L', '{SYSROOT}']
[properties]
sys_root = '{SYSROOT}'
pkg_config_libdir = ['{SYSROOT}/usr/lib/aarch64-linux-gnu/pkgconfig', '{SYSROOT}/usr/share/pkgconfig']
[built-in options]
c_link_args = ['-Wl,-rpath-link,{LIBRARIES}']
[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
"""


@pytest.fixture(scope="session")
def build():
    if not SYSROOT.exists():
        pytest.skip("apt offers no arm64 libraries here")
    if not (FOLDER / "build.ninja").exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        (FOLDER / "cross.ini").write_text(CROSS_FILE)
        sh("meson", "setup", FOLDER, SOURCE, "--cross-file", FOLDER / "cross.ini", "--werror",
           "-Dtests=true", "-Dobserver=enabled", "-Dreport=enabled")
    result = subprocess.run(["ninja", "-C", FOLDER, "-k", "0"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    yield FOLDER
    # The tests run as root, but the checkout is its owner's to delete.
    sh("chown", "-R", f"--reference={SOURCE}", FOLDER)

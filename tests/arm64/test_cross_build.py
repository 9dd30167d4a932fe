"""Everything builds for arm64 without a warning, and the unit tests pass there under emulation."""

import os
import subprocess

import pytest

from harness.machine import CACHE, SOURCE, sh

SYSROOT = CACHE / "arm64/sysroot"
FOLDER = SOURCE / "build/arm64"
LIBRARIES = f"{SYSROOT}/lib/aarch64-linux-gnu:{SYSROOT}/usr/lib/aarch64-linux-gnu"
CROSS_FILE = f"""\
[binaries]
c = ['aarch64-linux-gnu-gcc', '--sysroot={SYSROOT}']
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

pytestmark = [pytest.mark.full,
              pytest.mark.skipif(not SYSROOT.exists(), reason="apt offers no arm64 libraries here")]


@pytest.fixture(scope="module")
def build():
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


def emulate(*argv):
    result = subprocess.run(["qemu-aarch64", "-L", SYSROOT, *argv], cwd=SOURCE, capture_output=True,
                            errors="replace", timeout=600, env={"PATH": os.environ["PATH"]})
    assert result.returncode == 0, result.stdout + result.stderr
    return result


@pytest.mark.parametrize("program", ["launcher/agentjail", "observer/agentjail-observer",
                                     "report/agentjail-report"])
def test_program_starts(build, program):
    assert "agentjail" in emulate(build / program, "--help").stdout


@pytest.mark.parametrize("name", sorted(file.stem for file in SOURCE.glob("tests/unit/test_*.c")))
def test_unit(build, name):
    assert "PASSED" in emulate(build / "tests" / name).stderr

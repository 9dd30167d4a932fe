"""The Debian packages, as scripts/package builds them."""

import os
import shutil
import subprocess

import pytest

from guest.conftest import suite_in_guest  # noqa: F401
from guest.qemu import KERNELS
from harness.machine import BUILD, SOURCE, give_back, sh

FOLDER = BUILD / "packages"
CONTENTS = {
    "agentjail": [
        "/usr/bin/agentjail", "/usr/bin/agentjail-report", "/usr/bin/agentjail-broker",
        "/usr/bin/agentjail-reader", "/usr/bin/agentjail-checkpoint",
        "/usr/share/agentjail/apparmor/agentjail",
        "/usr/share/man/man1/agentjail-broker.1.gz", "/usr/share/man/man1/agentjail-checkpoint.1.gz",
        "/usr/share/agentjail/profiles/coding.ini", "/usr/share/doc/agentjail/copyright",
        "/usr/share/man/man1/agentjail.1.gz", "/usr/share/man/man1/agentjail-report.1.gz",
        "/usr/share/man/man5/agentjail-profile.5.gz", "/usr/share/man/man5/agentjail-record.5.gz",
        "/usr/share/bash-completion/completions/agentjail", "/usr/share/zsh/vendor-completions/_agentjail",
        "/usr/share/fish/vendor_completions.d/agentjail.fish"],
    "agentjail-observer": [
        "/usr/libexec/agentjail/agentjail-worker",
        "/usr/sbin/agentjail-observer", "/usr/share/man/man8/agentjail-observer.8.gz",
        "/lib/systemd/system/agentjail-observer.socket", "/lib/systemd/system/agentjail-observer.service",
        "/usr/lib/sysusers.d/agentjail-observer.conf"],
}

pytestmark = [pytest.mark.full, pytest.mark.skipif(not shutil.which("dpkg"), reason="needs dpkg")]


@pytest.fixture(scope="module")
def packages():
    files = sh(SOURCE / "scripts/package", FOLDER).splitlines()
    give_back(FOLDER)
    return {os.path.basename(file).partition("_")[0]: file for file in files}


def dpkg(*arguments):
    # Container images tell dpkg to leave out manuals. Triggers would write outside the overlays.
    sh("dpkg", "--path-include=*", "--no-triggers", *arguments)


def test_lintian_has_nothing_to_say(packages):
    [changes] = FOLDER.glob("*.changes")
    result = subprocess.run(["lintian", "--allow-root", "--display-info", "--fail-on", "error,warning,info",
                             changes], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr


@pytest.mark.parametrize("name", CONTENTS)
def test_a_package_brings_its_files_and_takes_them_away(packages, system, name):
    dpkg("--install", *{packages["agentjail"], packages[name]})
    assert [file for file in CONTENTS[name] if not os.path.exists(file)] == []
    dpkg("--purge", name)
    assert [file for file in CONTENTS[name] if os.path.exists(file)] == []


@pytest.mark.parametrize("needed", [True, False], ids=["apparmor-4", "older"])
def test_the_apparmor_profile_is_linked_in_only_where_it_parses(packages, system, needed):
    shutil.rmtree("/etc/apparmor.d", ignore_errors=True)
    if needed:
        sh("install", "-D", "/dev/null", "/etc/apparmor.d/abi/4.0")
    dpkg("--install", packages["agentjail"])
    assert os.path.exists("/etc/apparmor.d/agentjail") == needed
    dpkg("--remove", "agentjail")
    assert not os.path.lexists("/etc/apparmor.d/agentjail")


def test_claude_runs_with_the_packages_installed(packages, check_installation):
    dpkg("--install", *packages.values())
    check_installation("/usr")


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_packages_under_systemd(packages, suite_in_guest, kernel):  # noqa: F811
    suite_in_guest(kernel, "tests/guest/inside/test_apparmor.py", "tests/guest/inside/test_systemd.py",
                   "--full", systemd=True, variables={"AGENTJAIL_TEST_PACKAGES": FOLDER})

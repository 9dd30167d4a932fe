"""The suites again, on older kernels and stricter hosts. Each inner test is counted as NAME@PLACE."""

import pytest

from guest.qemu import KERNELS

SUITES = ["launcher", "gate", "faults", "observer", "tls", "attach", "broker", "checkpoint"]
# These only search files, or compile.
ANYWHERE_THE_SAME = ["--ignore=tests/tls/test_locate.py", "--ignore=tests/observer/test_optional.py"]
# Those with systemd run in full on both kernels too, from tests/packaging.
WITHOUT_SYSTEMD = ["--ignore=tests/guest/inside/test_systemd.py", "--ignore=tests/guest/inside/test_apparmor.py"]
ESSENTIALS = ["-m", "kernel and not full", "-k", "not no-userns and not docker"]


def test_essentials_on_the_oldest_kernel(suite_in_guest):
    """The tests marked `kernel`, without their variants for stricter hosts. Limits are hit in a delegated cgroup."""
    suites = [f"tests/{suite}" for suite in ["guest", *SUITES] if suite != "attach"]
    suite_in_guest("6.1", *suites, *WITHOUT_SYSTEMD, *ESSENTIALS)


def test_essentials_under_systemd(suite_in_guest):
    """Limits are hit in a scope, the packaged unit starts the observer, and BPF LSM refuses files."""
    suite_in_guest("6.12", "tests/guest", "tests/attach", "--ignore=tests/guest/inside/test_limits.py", *ESSENTIALS,
                   systemd=True)


@pytest.mark.full
@pytest.mark.parametrize("kernel", KERNELS)
def test_what_is_made_for_guests(suite_in_guest, kernel):
    suite_in_guest(kernel, "tests/guest/inside", "tests/guest/test_hosts_page.py", "--full", *WITHOUT_SYSTEMD)


@pytest.mark.full
@pytest.mark.parametrize("suite", SUITES)
@pytest.mark.parametrize("kernel", KERNELS)
def test_suite_on_an_older_kernel(suite_in_guest, kernel, suite):
    suite_in_guest(kernel, f"tests/{suite}", "-m", "not full", *ANYWHERE_THE_SAME)


@pytest.mark.full
@pytest.mark.parametrize("suite", SUITES)
@pytest.mark.parametrize("host", ["docker", "ubuntu"])
def test_suite_on_a_stricter_host(suite_on_host, host, suite):
    suite_on_host(host, f"tests/{suite}", "-m", "not full", *ANYWHERE_THE_SAME)

"""The suites again, on older kernels and stricter hosts. Each inner test is counted as NAME@PLACE."""

import pytest

from guest.qemu import KERNELS

SUITES = ["launcher", "gate", "faults", "observer", "tls", "attach"]
# These only search files, or compile.
ANYWHERE_THE_SAME = ["--ignore=tests/tls/test_locate.py", "--ignore=tests/observer/test_optional.py"]
# Those with systemd run in full on both kernels too, from tests/packaging.
WITHOUT_SYSTEMD = ["--ignore=tests/guest/inside/test_systemd.py", "--ignore=tests/guest/inside/test_apparmor.py"]


@pytest.mark.parametrize("kernel, systemd", [("6.1", False), ("6.12", True)], ids=["6.1", "6.12-systemd"])
def test_essentials_on_an_older_kernel(suite_in_guest, kernel, systemd):
    """The tests marked `kernel`, without their variants for stricter hosts. Limits are hit in each guest:
    in a delegated cgroup or, with systemd, in a scope."""
    left_out = ["--ignore=tests/guest/inside/test_limits.py"] if systemd else WITHOUT_SYSTEMD
    suite_in_guest(kernel, *(f"tests/{suite}" for suite in ["guest", *SUITES]), *left_out,
                   "-m", "kernel and not full", "-k", "not no-userns and not docker", systemd=systemd)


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

"""The suites again, on older kernels and stricter hosts. Each inner test is counted as NAME@PLACE."""

import pytest

from guest.qemu import KERNELS

JAIL_SUITES = ["launcher", "gate", "faults"]
OBSERVER_SUITES = ["observer", "tls"]
SUITE_FOLDERS = [f"tests/{suite}" for suite in JAIL_SUITES + OBSERVER_SUITES]
# These only search files, or compile.
ANYWHERE_THE_SAME = ["--ignore=tests/tls/test_locate.py", "--ignore=tests/observer/test_optional.py"]


@pytest.mark.parametrize("kernel", KERNELS)
def test_essentials_on_an_older_kernel(suite_in_guest, kernel):
    """The tests made for guests, and those marked `kernel`. The newer guest boots systemd."""
    systemd = kernel == KERNELS[-1]
    suite_in_guest(kernel, "tests/guest", *SUITE_FOLDERS, "-m", "kernel and not full",
                   *([] if systemd else ["--ignore=tests/guest/inside/test_systemd.py"]), systemd=systemd)


@pytest.mark.full
@pytest.mark.parametrize("suite", JAIL_SUITES + OBSERVER_SUITES)
@pytest.mark.parametrize("kernel", KERNELS)
def test_suite_on_an_older_kernel(suite_in_guest, kernel, suite):
    suite_in_guest(kernel, f"tests/{suite}", "-m", "not kernel and not full", *ANYWHERE_THE_SAME)


@pytest.mark.full
@pytest.mark.parametrize("suite", JAIL_SUITES + OBSERVER_SUITES)
@pytest.mark.parametrize("host", ["docker", "ubuntu"])
def test_suite_on_a_stricter_host(suite_on_host, host, suite):
    suite_on_host(host, f"tests/{suite}", "-m", "not full", *ANYWHERE_THE_SAME)

"""The suites again, on older kernels and stricter hosts. Each inner test is counted as NAME@PLACE."""

import pytest

from guest.qemu import KERNELS


@pytest.mark.parametrize("kernel", KERNELS)
def test_essentials_on_an_older_kernel(suite_in_guest, kernel):
    suite_in_guest(kernel, "tests/guest/inside")

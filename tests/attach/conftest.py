import os

import pytest

from attach.workload import Site


@pytest.fixture
def site(scratch):
    with Site(scratch) as made:
        yield made


@pytest.fixture
def lsm():
    """Hosts may refuse BPF LSM, and these programs would run for the whole machine, so only guests load them."""
    if "AGENTJAIL_TEST_GUEST" not in os.environ:
        pytest.skip("BPF LSM is tested in the guests")

import random
import time

import pytest

from faults.scene import Scene, check_observer_is_idle
from harness.account import PATIENCE


@pytest.fixture
def scene(account, internet):
    return Scene(account, internet)


@pytest.fixture(params=[False, True], ids=["alone", "observed"])
def flags(request):
    """Runs the test twice. The second time, the observer must be left with nothing."""
    if not request.param:
        yield ()
        return
    observer = request.getfixturevalue("observer")
    yield ("--observe",)
    check_observer_is_idle(observer)


@pytest.fixture(params=[1, *(pytest.param(seed, marks=pytest.mark.full) for seed in range(2, 6))],
                ids="seed-{}".format)
def moments(request):
    """moments(n) yields n functions that each sleep until a random moment of a run.

    The moments are even on a logarithmic scale, so as many fall in a launch as in the work after it.
    """
    generator = random.Random(request.param)

    def pauses(count):
        for _ in range(count):
            seconds = 10 ** generator.uniform(-3.5, -0.5) * PATIENCE
            yield lambda: time.sleep(seconds)
    return pauses

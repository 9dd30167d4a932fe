from pathlib import Path

import pytest


@pytest.fixture(params=[None, "docker"], ids=["plain", "docker"])
def user(request, new_account):
    """Runs the test twice: as the host is, and without pidfd_getfd, clone3 and namespaces."""
    return new_account(host=request.param)


@pytest.fixture
def edit_etc():
    """edit_etc("hosts", line) appends to a file of the private machine's /etc until the test ends."""
    originals = {}

    def append(name, text):
        file = Path("/etc") / name
        originals.setdefault(file, file.read_text())
        file.write_text(file.read_text() + text + "\n")

    yield append
    for file, text in originals.items():
        file.write_text(text)

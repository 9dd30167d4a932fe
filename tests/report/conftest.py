import pytest

from agents.installed import CLAUDE
from agents.scenes import furnish
from report.browser import browser_in
from report.records import Record, write_story


@pytest.fixture
def record(tmp_path):
    return Record(tmp_path / "run")


@pytest.fixture
def story(tmp_path):
    return write_story(tmp_path / "story", labels={"team": "search"})


@pytest.fixture
def claude(account):
    """The real Claude Code, installed for the account."""
    if reason := CLAUDE.missing():
        pytest.skip(reason)
    CLAUDE.set_up(account)
    furnish(account)
    return CLAUDE


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with browser_in(tmp_path_factory.mktemp("browser")) as started:
        yield started

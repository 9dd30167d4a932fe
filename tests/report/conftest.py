import pytest

from report.records import Record, write_story


@pytest.fixture
def record(tmp_path):
    return Record(tmp_path / "run")


@pytest.fixture
def story(tmp_path):
    return write_story(tmp_path / "story", labels={"team": "search"})

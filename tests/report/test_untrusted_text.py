"""Whatever the agent controls stays text. test_page.py does the same for HTML, in a browser."""

import html.parser
import json
import re
import subprocess
import unicodedata

import pytest

from report.records import HOSTILE, write_hostile

VIEWS = [[], ["--all", "--content"], ["--events"], ["--tree"], ["--exchange", "1"]]


@pytest.fixture(params=HOSTILE, ids=range(len(HOSTILE)))
def hostile(request, tmp_path):
    return write_hostile(tmp_path / "run", request.param)


def test_no_output_has_an_escape_or_a_command_for_a_ci_runner(hostile):
    for arguments in [*(["--format", format, *view] for format in ("text", "json", "markdown")
                        for view in VIEWS),
                      ["--format", "html", "--content"]]:
        output = hostile.report(*arguments)
        assert not [letter for letter in set(output) - {"\n"} if unicodedata.category(letter) in ("Cc", "Cf")]
        assert not re.search(r"^\s*::\w|##(vso)?\[", output, re.MULTILINE), arguments


class Outline(html.parser.HTMLParser):
    """The elements of a page, and its text outside code."""

    def __init__(self, markdown):
        super().__init__()
        self.tags, self.prose, self.in_code = [], "", False
        self.feed(subprocess.run(["cmark-gfm", "--unsafe", "-e", "table", "-e", "autolink", "-e",
                                  "strikethrough"],
                                 input=markdown, capture_output=True, text=True, check=True).stdout)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.in_code = tag == "code"

    def handle_endtag(self, tag):
        self.in_code = False

    def handle_data(self, data):
        self.prose += "" if self.in_code else re.sub(r"[\d.]+", "", data)


def test_markdown_renders_the_same_whatever_the_text(hostile, tmp_path):
    harmless = write_hostile(tmp_path / "harmless", "two words")
    for view in VIEWS:
        shown, expected = (Outline(record.report("--format", "markdown", *view))
                           for record in (hostile, harmless))
        assert (shown.tags, shown.prose) == (expected.tags, expected.prose)


def test_json_keeps_the_text_itself(hostile):
    written = json.loads(hostile.file.read_text().splitlines()[0])["argv"][0]
    assert hostile.summary()["argv"][0] == written.replace("\0", "␀")


def test_the_only_escapes_in_colour_are_colours(hostile):
    output = hostile.report("--color", "always")
    assert "\x1b[1;31mCRITICAL" in output and re.sub(r"\x1b\[[\d;]+m", "", output) == hostile.report()

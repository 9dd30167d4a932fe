"""Our reader of git's settings agrees with git, on good files and bad."""

import random
import re
import subprocess

from harness.machine import BIN, repeats

HEADERS = [b"[core]", b"[Remote \"Or\\\"ig\\in\"]", b"[a.B]", b"[a.b  \"c.d\"]", b"[ \"x\"]", b"[a \"\"]"]
VALUES = [b"v", b" ", b"\t", b"\"a ;#b \"", b"\"\"", b"\\n", b"\\\"", b"\\\\", b"\\\n", b"\\\r\n", b"#c", b";c\\",
          b"=", b"[x]", b"\xc3\xa9", b"\r"]
NOISE = [b"\"", b"\\", b"[", b"]", b"\r", b"\n", b"_", b"1", b" ", b"\v", b"#", b"\xef\xbb\xbf"]


def random_file(draw):
    text = draw.choice([b"", b"", b"\xef\xbb\xbf"])
    for _ in range(draw.randrange(1, 6)):
        text += draw.choice([b"", draw.choice(HEADERS)]) + draw.choice([b"", b" ", b"\n\t"])
        text += draw.choice([b"key", b"Key-2"])
        if draw.random() < 0.9:
            text += draw.choice([b"=", b" = ", b"\t="]) + b"".join(draw.choices(VALUES, k=draw.randrange(5)))
        text += draw.choice([b"\n", b"\r\n"])
    if draw.random() < 0.5:
        at = draw.randrange(len(text))
        text = text[:at] + draw.choice(NOISE) + draw.choice([text[at:], text[at + 1:], b""])
    return text


def test_random_files_read_as_git_reads_them(tmp_path):
    draw, file, accepted, count = random.Random(1), tmp_path / "config", 0, repeats(500)
    for _ in range(count):
        file.write_bytes(text := random_file(draw))
        git = subprocess.run(["git", "config", "--file", file, "--list", "--null"], capture_output=True, cwd="/")
        ours = subprocess.run([BIN / "read_settings", "git", file], capture_output=True)
        assert (git.returncode == 0) == (ours.returncode == 0), text
        if git.returncode == 0:
            accepted += 1
            # Before 2.45, git turns each blank inside a value into a space.
            assert re.sub(b"[\t\r]", b" ", ours.stdout) == re.sub(b"[\t\r]", b" ", git.stdout), text
    assert count / 2 < accepted < count


def test_a_nul_stops_the_reader_since_it_cuts_a_name_short_in_git(tmp_path):
    file = tmp_path / "config"
    file.write_bytes(b'[a]\nb = c\n[core "fsmonitor\0"]\nname = payload\n')
    ours = subprocess.run([BIN / "read_settings", "git", file], capture_output=True)
    assert (ours.stdout, ours.stderr) == (b"a.b\nc\0", b"bad line 3\n")

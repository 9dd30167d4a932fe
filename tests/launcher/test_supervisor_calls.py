"""The supervisor's allowlist, against the source. A call that it lacks would fail only on the path that makes it."""

import re

from harness.machine import SOURCE

# The supervisor, and the programs that it starts under its filter.
FOLDERS = ("common", "launcher", "plan", "policy", "checkpoint", "reader")
# Made by the child as it confines itself, before the supervisor loads its filter.
BEFORE_THE_FILTER = {"clone3", "mount", "mount_setattr", "move_mount", "open_tree", "unshare"}
# The C library makes these by another call.
OTHER_FORMS = {"fork": "clone", "getrlimit": "prlimit64", "setrlimit": "prlimit64", "mknod": "mknodat",
               "eventfd": "eventfd2", "signalfd": "signalfd4"}


def listed_in(pattern):
    text = "".join(file.read_text() for file in SOURCE.glob(f"launcher/confine/{pattern}"))
    return set(re.findall(r"(?:SYS_|ABSENT\(|REFUSED?\()(\w+)", text))


def test_every_call_in_the_source_is_allowed():
    known, allowed, called = listed_in("syscall*"), listed_in("syscalls_supervisor.c"), set()
    for file in (file for folder in FOLDERS for file in (SOURCE / folder).rglob("*.c")):
        code = re.sub(r'/\*.*?\*/|"(?:\\.|[^"\\\n])*"', "", file.read_text(), flags=re.S)
        own = set(re.findall(r"^static [^=(]*?(\w+)\(", code, re.M))
        called |= set(re.findall(r"(?<![\w.>])(\w+)\(", code)) - own
        called |= set(re.findall(r"syscall\(SYS_(\w+)", code))
    made = {OTHER_FORMS.get(name, name) for name in called & known}
    assert {"pidfd_getfd", "timer_delete", "wait4"} <= made
    assert made - allowed - BEFORE_THE_FILTER == set()

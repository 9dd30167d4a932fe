"""mutate.py SEED COUNT: random operations on the files beneath the current folder."""

import contextlib
import os
import random
import shutil
import sys

NAMES = ["a", "b", "c", "d e", ".f", "g\n", os.fsdecode(b"\xff")]
SIZES = [0, 1, 7, 7, 7, 4096, 131071, 131072, 300000]
chance = random.Random(sys.argv[1])


def place():
    """Mostly in a folder that exists, and never through a symlink."""
    path = chance.choice(NAMES)
    while os.path.isdir(path) and not os.path.islink(path) and chance.random() < 0.75:
        path = os.path.join(path, chance.choice(NAMES))
    return path


def open_regular(path, flags):
    if os.path.exists(path) and not os.path.isfile(path):
        raise OSError
    return os.fdopen(os.open(path, flags | os.O_NOFOLLOW, 0o644), "r+b")


def write():
    with open_regular(place(), os.O_RDWR | os.O_CREAT | chance.choice([os.O_TRUNC, os.O_APPEND])) as file:
        file.write(chance.randbytes(chance.choice(SIZES)))


def forge():
    """Another first byte, with the same size and times."""
    with open_regular(place(), os.O_RDWR) as file:
        before = os.fstat(file.fileno())
        os.pwrite(file.fileno(), chance.randbytes(min(before.st_size, 1)), 0)
        os.utime(file.fileno(), ns=(before.st_atime_ns, before.st_mtime_ns))


def make_holes():
    with open_regular(place(), os.O_RDWR | os.O_CREAT) as file:
        file.truncate(chance.randrange(3 << 20))
        os.pwrite(file.fileno(), b"island", chance.randrange(3 << 20))


def change_mode():
    if not os.path.islink(path := place()):
        os.chmod(path, chance.choice([0o755, 0o700, 0o644, 0o600, 0o555, 0o444, 0o1777, 0o300, 0]))


def remove(path):
    shutil.rmtree(path) if os.path.isdir(path) and not os.path.islink(path) else os.unlink(path)


def replace(make):
    def operation():
        path = place()
        with contextlib.suppress(OSError):
            remove(path)
        make(path)
    return operation


OPERATIONS = [
    write, write, write, write, forge, forge, make_holes, change_mode, lambda: remove(place()),
    lambda: os.mkdir(place()), lambda: os.mkdir(place()), lambda: os.mkdir(place()),
    lambda: os.rename(place(), place()), lambda: os.link(place(), place(), follow_symlinks=False),
    replace(os.mkdir), replace(os.mkfifo),
    replace(lambda path: os.symlink(chance.choice([*NAMES, "..", os.path.expanduser("~/outside")]), path)),
]

for _ in range(int(sys.argv[2])):
    with contextlib.suppress(OSError):
        chance.choice(OPERATIONS)()

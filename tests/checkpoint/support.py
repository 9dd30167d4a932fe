"""What the tests of checkpoints share."""

import hashlib
import json
import os
import re
import stat

from launcher.checks import GIT_CONFIG

# A branch, a stash, and staged, unstaged, untracked and ignored work.
REPOSITORY = """
git init -q; mkdir src empty; printf '.env\\nnode_modules\\n' >.gitignore
for name in a b c d; do echo $name >src/$name; done; chmod +x src/d; ln -s src/a link
git add .; git commit -qm first; git checkout -qb topic; echo topic >src/t; git add .; git commit -qm topic
git checkout -q main; echo stashed >>src/a; git stash -q
echo staged >>src/b; git add src/b; echo unstaged >>src/c; echo untracked >notes; echo KEY=1 >.env; chmod 600 .env
"""
GIT_STATE = "git fsck --no-dangling 2>&1; git for-each-ref; git stash list; git --no-optional-locks status --short"


def make_work(account):
    account.write("~/.gitconfig", GIT_CONFIG)
    account.run(["bash", "-ec", REPOSITORY], status=0)


def picture(folder, without=()):
    """Every path beneath the folder, with its kind, mode and content."""
    found = {".": os.lstat(folder).st_mode}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in without]
        for name in folders + files:
            path = os.path.join(parent, name)
            mode = os.lstat(path).st_mode
            content = os.readlink(path) if stat.S_ISLNK(mode) else None
            if stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    content = hashlib.file_digest(file, "sha1").hexdigest()
            found[os.path.relpath(path, folder)] = (oct(mode), content)
    return found


def jail(account, script, *flags, status=0, **options):
    return account.jail(script, "--checkpoint", *flags, status=status, **options)


def undo(account, *arguments, status=0, **options):
    return account.agentjail("undo", *arguments, status=status, **options)


def undo_id(result):
    return re.search(r"agentjail undo (\S+)", result.stdout)[1]


def diff(account, *arguments, **options):
    return json.loads(account.agentjail("diff", "--json", *arguments, status=0, **options).stdout)


def changed(account, *arguments, **options):
    return {change["path"]: change["change"] for change in diff(account, *arguments, **options)["changes"]}


def store_of(account):
    (store,) = (account.runs.parent / "checkpoints").iterdir()
    return store


def size_of(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())

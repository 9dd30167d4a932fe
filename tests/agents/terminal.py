"""A real terminal, tmux, with one of an account's commands in it."""

import re
import shlex
import time

from harness.account import PATIENCE
from harness.machine import wait_until


class Terminal:
    """It ends with the account."""

    def __init__(self, account, argv, name="terminal"):
        self._account, self._socket = account, account.base / name
        self._tmux("new-session", "-d", "-x", "160", "-y", "100",
                   f"{shlex.join(map(str, argv))}; echo exit status $?; exec sleep infinity")

    def _tmux(self, *arguments):
        return self._account.run(["tmux", "-S", self._socket, *arguments], status=0).stdout

    @property
    def screen(self):
        return self._tmux("capture-pane", "-p", "-J", "-S", "-")

    def wait_for(self, text):
        try:
            wait_until(lambda: text in self.screen, repr(text), 60 * PATIENCE)
        except AssertionError as error:
            raise AssertionError(f"{error} on this screen:\n{self.screen.rstrip()}") from None

    def press(self, *keys):
        self._tmux("send-keys", *keys)

    def submit(self, text):
        """Enter waits for the echo, since agents take a burst of keys for a paste."""
        self.press("-l", text)
        self.wait_for(text)
        self.press("Enter")

    def choose(self, option):
        """The second option of a menu. A menu ignores keys at first, so this presses until one counts."""
        def chosen():
            if not re.search(f"❯.*{option}", self.screen):
                self.press("Down")
            time.sleep(0.3)
            return re.search(f"❯.*{option}", self.screen)
        self.wait_for(option)
        wait_until(chosen, option)
        self.press("Enter")

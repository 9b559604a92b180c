"""A shell command in a tmux server of its own, to type at and look at."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PATIENCE = 30


class Pane:
    def __init__(self, socket: Path, env: dict[str, str]) -> None:
        self.socket, self.env = socket, env | {"SHELL": "/bin/sh"}

    def tmux(self, *args: object) -> str:
        argv = ["tmux", "-u", "-f", "/dev/null", "-S", str(self.socket), *map(str, args)]
        return subprocess.check_output(argv, env=self.env, cwd=self.env["HOME"], encoding="utf-8")

    def press(self, *keys: str) -> None:
        self.tmux("send-keys", *keys)

    def wait_for(self, text: str, without: str | None = None) -> str:
        deadline = time.monotonic() + PATIENCE
        while True:
            screen = self.tmux("capture-pane", "-p", "-J")
            if text in screen and not (without and without in screen):
                return screen
            if time.monotonic() > deadline:
                raise AssertionError(f"wanted {text!r} without {without!r} on:\n{screen}")
            time.sleep(0.05)


@contextmanager
def pane(root: Path, env: dict[str, str], command: str, columns: int, lines: int) -> Iterator[Pane]:
    opened = Pane(root / "pane", env)
    opened.tmux("new-session", "-d", "-x", columns, "-y", lines, command)
    try:
        yield opened
    finally:
        opened.tmux("kill-server")

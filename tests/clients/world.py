"""A throwaway home in which a test runs rethread and the agents' own clients."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
import unittest
import uuid
from collections.abc import Callable, Iterable, Sequence
from functools import partialmethod
from pathlib import Path
from typing import Any

from clients import Client
from harness import TOOLS, Json, built_rethread, throwaway_environment

RETHREAD = built_rethread("debug")
PATIENCE = 90

Env = dict[str, str]


def for_each(clients: Iterable[Client]) -> Callable[[Any], object]:
    """Turns one method into a test for each client, each in a home of its own."""

    class Expand:
        def __init__(self, method: Callable[..., None]) -> None:
            self.method = method

        def __set_name__(self, owner: type, name: str) -> None:
            delattr(owner, name)
            for client in clients:
                setattr(owner, f"{name}__{client}", partialmethod(self.method, client))

    return Expand


def filled(step: Json, **values: object) -> Json:
    text = json.dumps(step)
    for name, value in values.items():
        text = text.replace(f"{{{name}}}", json.dumps(str(value))[1:-1])
    return dict(json.loads(text))


class World(unittest.TestCase):
    maxDiff = None

    def setUp(self) -> None:
        self.root = Path(tempfile.mkdtemp(prefix="rethread-")).resolve()
        self.addCleanup(shutil.rmtree, self.root, ignore_errors=True)
        self.env = throwaway_environment(self.root)
        self.home = Path(self.env["HOME"])

    def call(
        self, argv: Sequence[object], cwd: Path | None = None, env: Env | None = None, status: int = 0
    ) -> subprocess.CompletedProcess[str]:
        """Runs a program, which must end with this status."""
        done = subprocess.run(
            [str(word) for word in argv],
            cwd=cwd or self.home,
            env=self.env | (env or {}),
            timeout=2 * PATIENCE,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        self.assertEqual(done.returncode, status, f"{argv}\n{done.stdout[-900:]}\n{done.stderr[-900:]}")
        return done

    def ask(self, *args: str, env: Env | None = None) -> Any:
        """rethread's answer in JSON. It must come with no warning."""
        done = self.call([RETHREAD, "--json", *args], env=env)
        self.assertEqual(done.stderr, "", args)
        return json.loads(done.stdout)

    def found(self, query: str) -> list[str]:
        return [session["full_id"] for session in self.ask("search", "--", query)]

    def project(self, name: str) -> Path:
        path = self.home / "code" / name
        path.mkdir(parents=True)
        for step in (["init", "-q"], ["commit", "-q", "--allow-empty", "-m", name]):
            self.call(["git", "-c", "user.name=dev", "-c", "user.email=dev@example.com", *step], cwd=path)
        return path

    def install(self, client: Client) -> None:
        """Puts the client on PATH, where rethread asks for its version."""
        launcher = self.root / "bin" / client.program
        launcher.write_text(f'#!/bin/sh\nexec {shlex.join(self.command(client, self.home, {}))} "$@"\n')
        launcher.chmod(0o755)

    def command(self, client: Client, cwd: Path, env: Env, *options: str) -> list[str]:
        """What stands for the client's name in a command line."""
        variables = [f"{name}={value}" for name, value in env.items()]
        if client.binary is None:
            return ["env", f"FAKE_KIRO_VERSION={client.version}", *variables, str(TOOLS / "fake-kiro-cli")]
        self.assertTrue(client.binary.exists(), "run tests/clients/install-clients first")
        driver = [TOOLS / "real-opencode"] if client.agent == "opencode" else [TOOLS / "real-agent", client.agent]
        places = ["--bin", client.binary, "--home", self.home, "--cwd", cwd, "--timeout", PATIENCE]
        # A driver refuses its own HOME as the client's.
        words = [
            "env",
            f"HOME={self.root / 'tmp'}",
            *driver,
            *places,
            *options,
            *(f"--env={v}" for v in variables),
            "--",
        ]
        return [str(word) for word in words]

    def say(
        self,
        client: Client,
        cwd: Path,
        prompt: str,
        reply: str,
        *,
        session: str | None = None,
        tools: Sequence[Json] = (),
        env: Env | None = None,
        thinking: str | None = None,
    ) -> str:
        """Holds one turn, in a new session unless one is named, and returns the session's id.

        Real clients run the tools. The stand-in runs none, and records each step's "output".
        """
        env, new_id = env or {}, str(uuid.uuid4())
        args = [word.format(id=session or new_id) for word in (client.go_on if session else client.begin).split()]

        def file(name: str, text: str) -> str:
            (self.root / name).write_text(text, "utf-8")
            return str(self.root / name)

        if client.binary is None:
            calls = [{"name": step["tool"], "input": step["input"], "output": step.get("output", "")} for step in tools]
            script = {"FAKE_KIRO_REPLY": file("reply", reply), "FAKE_KIRO_TOOLS": file("tools", json.dumps(calls))}
            command = self.command(client, cwd, env | script)
        else:
            reasoning = {"thinking": thinking} if thinking else {}
            rules = [{"when": prompt, "steps": [step | reasoning for step in (*tools, {"text": reply})]}]
            command = self.command(client, cwd, env, "--script", file("script", json.dumps(rules)))
        said = self.call([*command, *args, prompt], cwd=cwd).stdout
        named = re.search(r'(?:^NEW |"(?:sessionID|thread_id)":\s*")([\w-]+)', said, re.MULTILINE)
        return session or (named[1] if named else new_id)

    def assert_opens(self, client: Client, launch: Json, inherited: Env, text: str) -> None:
        """Starts exactly what `resume --print --json` described, in a terminal, and waits for `text` on its screen."""
        self.assertEqual(launch["argv"][0], client.program)
        cwd = Path(launch["dir"])
        env = {name: value for name, value in inherited.items() if name not in launch["unset"]} | launch["env"]

        def tmux(*args: object) -> str:
            return self.call(["tmux", "-S", self.root / "tmux", "-f", settings, *args]).stdout

        def has_ended() -> bool:
            return tmux("display", "-p", "#{pane_dead}").strip() == "1"

        def screen() -> str:
            return tmux("capture-pane", "-p", "-J", "-S", "-")

        settings = self.root / "tmux.conf"
        settings.write_text("set -g remain-on-exit on\n")
        argv = [*self.command(client, cwd, env), *launch["argv"][1:]]
        pid = int(tmux("new-session", "-d", "-x", 160, "-y", 60, "-c", cwd, "-P", "-F", "#{pane_pid}", *argv))
        try:
            wait_until(lambda: text in screen() or has_ended())
            self.assertIn(text, screen())
        finally:
            if not has_ended():
                os.kill(pid, signal.SIGTERM)
                wait_until(has_ended)
            tmux("kill-server")


def wait_until(condition: Callable[[], bool]) -> None:
    """Also returns when patience runs out."""
    deadline = time.monotonic() + PATIENCE
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.1)

"""The state that every action receives: the sandbox, the model and the current step's random choices."""

import json
import random
from collections.abc import Iterable
from typing import Any

from .agents.base import Agent, write_file
from .agents.claude import Claude
from .agents.gemini import Gemini
from .agents.kiro import Kiro
from .model import Model, Session
from .sandbox import KillPoint, Result, Sandbox

PROJECT_NAMES = ("shop", "blog", "tools")


class NotApplicable(Exception):
    """The current state has no target for the chosen action."""


class Context:
    """One run's state. Runs with an even `seed` add Kiro to `keep.agents`; the others use the default settings."""

    def __init__(self, sandbox: Sandbox, seed: int) -> None:
        self.sandbox = sandbox
        self.seed = seed
        self.model = Model()
        self.step = 0
        self.rng = random.Random(seed)
        # The sessions that the current step may remove from their agents.
        self.removable_sessions: list[Session] = []
        self.projects = [sandbox.home / "code" / name for name in PROJECT_NAMES]
        for project in self.projects:
            project.mkdir(parents=True)
        self.agents: list[Agent] = [Claude(sandbox.home), Gemini(sandbox.home)]
        self.has_kiro = seed % 2 == 0
        if self.has_kiro:
            self.agents.append(Kiro(sandbox.home))
            self.write_config([])

    def start_step(self, step: int) -> None:
        """Reseed for `step`, so that its choices do not depend on how many earlier steps ran."""
        self.step = step
        self.rng = random.Random(f"{self.seed}/{step}")
        self.removable_sessions = []

    def shuffle_sessions(self, sessions: Iterable[Session]) -> list[Session]:
        """Return `sessions` in a random order that adding or removing other sessions does not change."""
        return sorted(sessions, key=lambda session: random.Random(f"{self.seed}/{self.step}/{session.name}").random())

    def choose_session(self, sessions: Iterable[Session]) -> Session:
        """Return one of `sessions`, or raise `NotApplicable` if there is none."""
        candidates = self.shuffle_sessions(sessions)
        if not candidates:
            raise NotApplicable
        session = candidates[0]
        self.sandbox.record(f"{session.name} is {session.agent.name} session {session.id} in {session.project.name}")
        return session

    def list_live_sessions(self) -> list[Session]:
        """Return the sessions whose log contains at least one prompt."""
        return [session for session in self.model.sessions if session.list_prompts()]

    def find_sessions(self, ids: Iterable[str]) -> list[Session]:
        """Return the model's sessions that have one of `ids`."""
        id_set = set(ids)
        return [session for session in self.model.sessions if session.id in id_set]

    def run(self, *arguments: str, kill_point: KillPoint | None = None, may_fail: bool = False) -> Result:
        """Run rethread as `Sandbox.run` does, and apply the expiry that the command implies to the model."""
        result = self.sandbox.run(*arguments, kill_point=kill_point, may_fail=may_fail)
        if result.is_success and not self.sandbox.is_copy:
            self.model.record_command(self.sandbox.get_time())
        return result

    def query(self, *arguments: str) -> Any:
        """Run rethread with `--json` and return the parsed output."""
        return json.loads(self.run(*arguments, "--json").stdout)

    def list_rows(self, *options: str) -> dict[str, dict[str, Any]]:
        """Return the rows of `list` with `options`, by `full_id`, except those that no command can read.

        A session without a backup stays listed while its agent's directory is missing, as the drive may be unmounted.
        """
        present_agents = {agent.name for agent in self.agents if agent.directory.exists()}
        rows = self.query("list", *options)
        return {row["full_id"]: row for row in rows if row["kept"] or row["agent"] in present_agents}

    def write_config(self, privacy_rules: list[tuple[str, str]]) -> None:
        """Write config.toml as a user would in an editor. `privacy_rules` are pairs of a setting and a value."""
        lines = ['keep.agents = ["claude", "gemini", "kiro"]'] if self.has_kiro else []
        for key in sorted({key for key, _ in privacy_rules}):
            lines.append(f"{key} = {json.dumps([value for other, value in privacy_rules if other == key])}")
        self.sandbox.record(f"write config.toml: {'; '.join(lines)}")
        path = self.sandbox.home / ".config/rethread/config.toml"
        write_file(path, "".join(f"{line}\n" for line in lines), self.sandbox.get_time())

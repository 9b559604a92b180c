"""The interface of a simulated agent, and the file operations that all formats share."""

import json
import os
import random
import shutil
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ..markers import Kind, Turn
from ..scanner import list_files

Record = dict[str, Any]


def generate_id(rng: random.Random) -> str:
    """Return a UUID that depends only on `rng`."""
    return str(uuid.UUID(int=rng.getrandbits(128), version=4))


def format_time(timestamp: float) -> str:
    """Return `timestamp` in RFC 3339 format."""
    return datetime.fromtimestamp(timestamp, UTC).strftime("%Y-%m-%dT%H:%M:%S.000Z")


def write_file(path: Path, content: str, timestamp: float) -> None:
    """Write `content` to `path` in place, and set the modification time to `timestamp`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
    os.utime(path, (timestamp, timestamp))


def append_lines(path: Path, lines: Iterable[str], timestamp: float) -> None:
    """Append `lines` to `path`, after terminating a torn last line."""
    existing = path.read_text().splitlines() if path.exists() else []
    write_file(path, "".join(f"{line}\n" for line in [*existing, *lines]), timestamp)


def append_records(path: Path, records: Iterable[Record], timestamp: float) -> None:
    """Append `records` to the JSON Lines file `path`."""
    append_lines(path, map(json.dumps, records), timestamp)


def read_records(path: Path) -> list[Record]:
    """Return the complete records of the JSON Lines file `path`, which need not exist."""
    lines = path.read_text().splitlines() if path.exists() else []
    return [json.loads(line) for line in lines if line.endswith("}")]


class Agent(ABC):
    """Writes and removes sessions as one agent does."""

    name: str
    directory_name: str
    has_retention = True
    has_shared_prompt_history = True
    unsupported_kinds: frozenset[Kind] = frozenset()

    def __init__(self, home: Path) -> None:
        self.directory = home / self.directory_name

    @abstractmethod
    def append_turn(self, session_id: str, project: Path, turn: Turn, rng: random.Random) -> None:
        """Write `turn` to the session's log, side files and prompt history, creating them if necessary."""

    @abstractmethod
    def find_log(self, session_id: str) -> Path | None:
        """Return the path of the session's log, if it exists."""

    def get_update_time(self, log: Path) -> float:
        """Return the time from which the agent's retention period counts for `log`."""
        return log.stat().st_mtime

    def list_owned_files(self, session_id: str) -> list[Path]:
        """Return the files that belong to `session_id` alone, all of which a backup may contain."""
        return [path for path in list_files(self.directory) if session_id[:8] in str(path)]

    def list_session_files(self, session_id: str | None = None) -> list[Path]:
        """Return the logs and side files of `session_id`, or of all sessions, without the prompt history."""
        files = list_files(self.directory) if session_id is None else self.list_owned_files(session_id)
        return [path for path in files if not self.is_prompt_history(path)]

    @abstractmethod
    def is_prompt_history(self, path: Path) -> bool:
        """Return whether `path` is part of the prompt history."""

    def remove_session(self, session_id: str) -> None:
        """Remove a session as the agent's retention sweep does. A shared prompt history stays."""
        for path in self.list_owned_files(session_id):
            path.unlink()
        for directory in list(self.directory.rglob(f"*{session_id}")):
            shutil.rmtree(directory, ignore_errors=True)

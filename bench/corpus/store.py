"""What the writers of the agents' stores share."""

import json
import os
import sqlite3
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Protocol

from corpus.sessions import (
    Session,
    Turn,
)
from corpus.words import (
    Dice,
    Json,
    Millis,
)


class Store(Protocol):
    """One agent's way of keeping sessions under a home directory."""

    root: Path

    def __init__(self, home: Path) -> None: ...

    def new_id(self, dice: Dice, created: Millis) -> str: ...

    def add(self, dice: Dice, session: Session, turns: list[Turn]) -> None:
        """Add turns to the session, creating it if it is not there yet."""

    def close(self) -> None: ...


compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def utc(at: Millis) -> datetime:
    return datetime.fromtimestamp(at / 1000, UTC)


def iso(at: Millis, precision: str = "milliseconds") -> str:
    return utc(at).isoformat(timespec=precision).replace("+00:00", "Z")


def duration(millis: int) -> Json:
    return {"secs": millis // 1000, "nanos": millis % 1000 * 1_000_000}


def numbered(text: str, separator: str) -> str:
    return "\n".join(f"{n}{separator}{line}" for n, line in enumerate(text.split("\n"), 1))


def line_count(text: str) -> int:
    return text.count("\n") + 1


def set_mtime(path: Path, at: Millis) -> None:
    os.utime(path, ns=(at * 1_000_000, at * 1_000_000))


def write_json(path: Path, value: Json, at: Millis) -> None:
    path.write_text(json.dumps(value, ensure_ascii=False, indent=2), encoding="utf-8")
    set_mtime(path, at)


def read_lines(path: Path) -> list[Json]:
    return [json.loads(line) for line in path.read_bytes().splitlines()] if path.exists() else []


def append_lines(path: Path, records: Sequence[Json], at: Millis) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.write("".join(compact(record) + "\n" for record in records))
    set_mtime(path, at)


class Database:
    """A SQLite file written in one transaction and left with the mtime of its newest session."""

    def __init__(self, path: Path, schema: Callable[[], str]) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path = path
        self.newest: Millis = 0
        is_new = not path.exists()
        self.sql = sqlite3.connect(path)
        self.sql.execute("PRAGMA synchronous = OFF")
        if is_new:
            self.sql.executescript(schema())

    def insert(self, table: str, conflict: str, **row: Any) -> None:
        columns, slots = ", ".join(row), ", ".join("?" * len(row))
        statement = f"INSERT OR {conflict} INTO {table} ({columns}) VALUES ({slots})"
        self.sql.execute(statement, list(row.values()))

    def saw(self, at: Millis) -> None:
        self.newest = max(self.newest, at)

    def close(self, journal_mode: str) -> None:
        self.sql.commit()
        self.sql.execute(f"PRAGMA journal_mode = {journal_mode}")
        self.sql.close()
        if self.newest:
            set_mtime(self.path, self.newest)

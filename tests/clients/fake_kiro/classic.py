"""Classic sessions: one row of Kiro's database each."""

import json
import os
import sqlite3
import sys
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Self

from fake_kiro.basics import (
    ENV,
    Invalid,
    Turns,
    compact,
    field,
    need,
    new_id,
    now,
)
from harness import Json


def database_path() -> Path:
    if sys.platform == "darwin":
        base = Path.home() / "Library/Application Support"
    elif os.name == "nt":
        base = Path(ENV["LOCALAPPDATA"])
    else:
        base = Path(ENV.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    return base / "kiro-cli/data.sqlite3"


def run_sql(statement: str, values: Sequence[object] = (), create: bool = False) -> list[Any]:
    path = database_path()
    if not create and not path.exists():
        return []
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path, timeout=5)) as db, db:
        if create:
            db.execute(
                "CREATE TABLE IF NOT EXISTS conversations_v2 (key TEXT NOT NULL, conversation_id TEXT NOT NULL,"
                " value TEXT NOT NULL, created_at INTEGER NOT NULL, updated_at INTEGER NOT NULL,"
                " PRIMARY KEY (key, conversation_id))"
            )
        elif not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'conversations_v2'").fetchone():
            return []
        return db.execute(statement, values).fetchall()


class Classic:
    engine, source, lock = "v1", "classic", None

    def __init__(self, sid: str, cwd: str, value: str, updated: float = 0.0) -> None:
        self.id, self.cwd, self.updated, self.value = sid, cwd, updated, value
        try:
            self.title = json.loads(value)["history"][0]["user"]["content"]["Prompt"]["prompt"]
        except (TypeError, ValueError, LookupError):
            self.title = None

    @classmethod
    def scan(cls) -> list[Self]:
        rows = run_sql("SELECT conversation_id, key, updated_at, value FROM conversations_v2")
        return [cls(sid, key, value, ms / 1000) for sid, key, ms, value in rows]

    @classmethod
    def create(cls, sid: str, cwd: str) -> Self:
        state: Json = {
            "conversation_id": sid,
            "next_message": None,
            "history": [],
            "valid_history_range": [0, 0],
            "transcript": [],
            "tools": {},
            "context_manager": None,
            "context_message_length": None,
            "latest_summary": None,
        }
        return cls(sid, cwd, value=compact(state))

    def load(self) -> Turns:
        try:
            state = json.loads(self.value)
        except ValueError as error:
            raise Invalid(f"value: {error}") from None
        need(field(state, "conversation_id", str, "value") == self.id, "conversation_id differs from the row's")
        field(state, "transcript", list, "value")
        field(state, "tools", dict, "value")
        history, span = field(state, "history", list, "value"), field(state, "valid_history_range", list, "value")
        need(len(span) == 2 and 0 <= span[0] <= span[1] <= len(history), "valid_history_range is out of bounds")
        turns: Turns = []
        waiting: set[str] = set()
        for number, entry in enumerate(history):
            where = f"history[{number}]"
            user, assistant = field(entry, "user", dict, where), field(entry, "assistant", dict, where)
            field(user, "additional_context", str, where)
            field(user, "env_context", dict, where)
            ((kind, body),) = field(user, "content", dict, where).items()
            need(kind in ("Prompt", "ToolUseResults", "CancelledToolUses"), f"{where}: unknown content {kind}")
            results = [] if kind == "Prompt" else field(body, "tool_use_results", list, where)
            need({r["tool_use_id"] for r in results} == waiting, f"{where}: tool calls and results do not pair up")
            if kind == "Prompt" or body.get("prompt"):
                turns.append([field(body, "prompt", str, where), ""])
            need(turns, f"{where}: history must start with a prompt")
            ((kind, body),) = assistant.items()
            need(kind in ("Response", "ToolUse"), f"{where}: unknown assistant variant {kind}")
            turns[-1][1] = field(body, "content", str, where)
            calls = field(body, "tool_uses", list, where) if kind == "ToolUse" else []
            need(
                all({"id", "name", "orig_name", "args", "orig_args"} <= set(c) for c in calls),
                f"{where}: incomplete tool call",
            )
            waiting = {call["id"] for call in calls}
        need(not waiting, "history ends with an unanswered tool call")
        return turns

    def add_turn(self, prompt: str, answer: str, calls: Sequence[Json] = ()) -> None:
        state, ms = json.loads(self.value), int(time.time() * 1000)
        env = {"operating_system": "linux", "current_working_directory": self.cwd, "environment_variables": []}
        state["valid_history_range"] = [0, len(state["history"])]
        content: Json = {"Prompt": {"prompt": prompt}}

        def exchange(assistant: Json) -> None:
            user = {
                "additional_context": "",
                "env_context": {"env_state": env},
                "content": content,
                "timestamp": now(),
                "images": None,
            }
            state["history"].append({"user": user, "assistant": assistant, "request_metadata": None})

        for call in calls:
            use = {
                "id": new_id(),
                "name": call["name"],
                "orig_name": call["name"],
                "args": call["input"],
                "orig_args": call["input"],
            }
            exchange({"ToolUse": {"message_id": new_id(), "content": "", "tool_uses": [use]}})
            result = {"tool_use_id": use["id"], "content": [{"Text": call["output"]}], "status": "Success"}
            content = {"ToolUseResults": {"tool_use_results": [result]}}
        exchange({"Response": {"message_id": new_id(), "content": answer}})
        state["transcript"] += [f"> {prompt}", f"{answer}\n[Tool uses: none]"]
        self.value = compact(state)
        run_sql(
            "INSERT INTO conversations_v2 VALUES (?, ?, ?, ?, ?) ON CONFLICT (key, conversation_id)"
            " DO UPDATE SET value = excluded.value, updated_at = excluded.updated_at",
            (self.cwd, self.id, self.value, ms, ms),
            create=True,
        )

    def delete(self) -> None:
        run_sql("DELETE FROM conversations_v2 WHERE conversation_id = ?", (self.id,))

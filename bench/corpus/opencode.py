"""opencode's 1.x tables."""

import itertools
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import ClassVar

from corpus.sessions import (
    Session,
    ToolCall,
    Turn,
)
from corpus.store import (
    Database,
    compact,
    line_count,
    numbered,
)
from corpus.words import (
    TERMS,
    Dice,
    Json,
    Millis,
)

FIXTURES = Path(__file__).resolve().parents[2] / "tests/fixtures"


class Opencode:
    """opencode's database: a session has messages, and a message has parts."""

    VERSION = "1.19.5"
    MODEL: ClassVar[Json] = {"providerID": "anthropic", "modelID": "claude-sonnet-4-5"}

    def __init__(self, home: Path) -> None:
        self.root = home / ".local/share/opencode"
        self.db = Database(self.root / "opencode.db", self.schema)
        self.serial = itertools.count()

    def schema(self) -> str:
        """Take the tables and the list of applied migrations from a real client's database."""
        with closing(sqlite3.connect(":memory:")) as captured:
            dump = FIXTURES / "opencode" / f"opencode-{self.VERSION}.sql"
            captured.executescript(dump.read_text(encoding="utf-8"))
            return "\n".join(
                statement
                for statement in captured.iterdump()
                if not statement.startswith("INSERT") or '"migration"' in statement[:24]
            )

    def new_id(self, dice: Dice, created: Millis) -> str:
        # Inverted, so that the newest session sorts first.
        return f"ses_{~(created * 4096 + 1) % 2**48:012x}{dice.base62(14)}"

    def ascending_id(self, dice: Dice, prefix: str, at: Millis) -> str:
        return f"{prefix}_{(at * 4096 + next(self.serial)) % 2**48:012x}{dice.base62(14)}"

    def add(self, dice: Dice, session: Session, turns: list[Turn]) -> None:
        self.ensure_session(dice, session)
        cwd, ended = str(session.project.path), turns[-1].ended
        for turn in turns:
            asked = turn.started
            user = {"role": "user", "time": {"created": asked}, "agent": "build"}
            prompt = {"type": "text", "text": turn.prompt}
            parent = self.add_message(dice, session, asked, user | {"model": self.MODEL}, [prompt])
            for step in (*turn.steps, None):
                text, answered = (step.narration, step.at) if step else (turn.reply, turn.ended)
                span, tokens = {"start": asked, "end": answered}, self.tokens(dice)
                finish, snapshot = "tool-calls" if step else "stop", dice.hex(40)
                parts: list[Json] = [{"snapshot": snapshot, "type": "step-start"}]
                if text:
                    parts.append({"type": "text", "text": text, "time": span})
                if step:
                    parts.append(self.tool_part(dice, step.call, span))
                last = {"reason": finish, "snapshot": snapshot, "type": "step-finish"}
                parts.append({**last, "tokens": tokens, "cost": 0})
                assistant = {
                    "parentID": parent,
                    "role": "assistant",
                    "mode": "build",
                    "agent": "build",
                    "path": {"cwd": cwd, "root": cwd},
                    "cost": 0,
                    "tokens": tokens,
                    **self.MODEL,
                    "time": {"created": asked + 5, "completed": answered},
                    "finish": finish,
                }
                self.add_message(dice, session, asked + 5, assistant, parts)
                asked = answered
        self.db.sql.execute("UPDATE session SET time_updated = ? WHERE id = ?", (ended, session.id))
        self.db.saw(ended)

    def close(self) -> None:
        self.db.close("WAL")

    def ensure_session(self, dice: Dice, session: Session) -> None:
        project, cwd = session.project.root_commit, str(session.project.path)
        times = {"time_created": session.created, "time_updated": session.created}
        insert = self.db.insert
        insert("project", "IGNORE", id=project, worktree=cwd, vcs="git", sandboxes="[]", **times)
        insert(
            "project_directory",
            "IGNORE",
            project_id=project,
            directory=cwd,
            time_created=session.created,
        )
        insert(
            "session",
            "IGNORE",
            id=session.id,
            project_id=project,
            slug="-".join(dice.sample(TERMS, 2)),
            directory=cwd,
            path="",
            title=session.title,
            version=self.VERSION,
            agent="build",
            model=compact({"id": self.MODEL["modelID"], "providerID": self.MODEL["providerID"]}),
            **times,
        )

    def add_message(self, dice: Dice, session: Session, at: Millis, message: Json, parts: list[Json]) -> str:
        self.serial = itertools.count(1)
        message_id = self.ascending_id(dice, "msg", at)
        row = {"session_id": session.id, "time_created": at, "time_updated": at}
        self.db.insert("message", "ABORT", id=message_id, data=compact(message), **row)
        for part in parts:
            part_id, data = self.ascending_id(dice, "prt", at), compact(part)
            self.db.insert("part", "ABORT", id=part_id, message_id=message_id, data=data, **row)
        return message_id

    @staticmethod
    def tokens(dice: Dice) -> Json:
        sent, received = dice.getrandbits(16), dice.getrandbits(10)
        counts = {"total": sent + received, "input": sent, "output": received, "reasoning": 0}
        return {**counts, "cache": {"write": 0, "read": 0}}

    @staticmethod
    def tool_part(dice: Dice, call: ToolCall, span: Json) -> Json:
        metadata: Json
        if call.kind == "read":
            name, arguments, lines = "read", {"filePath": call.target}, line_count(call.body)
            output = (
                f"<path>{call.target}</path>\n<type>file</type>\n<content>\n"
                f"{numbered(call.body, ': ')}\n\n(End of file - total {lines} lines)\n</content>"
            )
            display = {"type": "file", "path": call.target, "text": call.body}
            extent = {"lineStart": 1, "lineEnd": lines, "totalLines": lines, "truncated": False}
            preview = "\n".join(call.body.split("\n")[:20])
            metadata = {"preview": preview, "loaded": [], "display": display | extent}
        elif call.kind == "write":
            name, arguments = "write", {"filePath": call.target, "content": call.body}
            output = "Wrote file successfully."
            metadata = {"diagnostics": {}, "filepath": call.target, "exists": False}
        else:
            name, arguments, output = "bash", {"command": call.target}, call.body
            metadata = {"output": call.body, "exit": 0}
        state = {
            "status": "completed",
            "input": arguments,
            "output": output,
            "metadata": metadata | {"truncated": False},
            "title": call.target,
            "time": span,
        }
        return {"type": "tool", "tool": name, "callID": f"call_{dice.hex(24)}", "state": state}

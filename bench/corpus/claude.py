"""Claude Code's logs."""

import re
from collections.abc import Iterator
from pathlib import Path

from corpus.sessions import (
    Session,
    ToolCall,
    Turn,
)
from corpus.store import (
    append_lines,
    iso,
    line_count,
    numbered,
    read_lines,
)
from corpus.words import (
    Dice,
    Json,
    Millis,
)


class Claude:
    """Claude Code's transcripts: one line for each content block, chained by parentUuid."""

    VERSION = "2.1.358"

    def __init__(self, home: Path) -> None:
        self.root = home / ".claude/projects"

    def new_id(self, dice: Dice, created: Millis) -> str:
        return dice.uuid4()

    def add(self, dice: Dice, session: Session, turns: list[Turn]) -> None:
        cwd = str(session.project.path)
        path = self.root / re.sub("[^A-Za-z0-9]", "-", cwd) / f"{session.id}.jsonl"
        parent = next((line["uuid"] for line in read_lines(path)[::-1] if "uuid" in line), None)
        context = {
            "userType": "external",
            "entrypoint": "cli",
            "cwd": cwd,
            "sessionId": session.id,
            "version": self.VERSION,
            "gitBranch": "main",
        }
        lines: list[Json] = []
        if parent is None:
            lines.append({"type": "ai-title", "aiTitle": session.title, "sessionId": session.id})
        for turn in turns:
            for at, record in self.records(dice, turn):
                link = {"parentUuid": parent, "isSidechain": False}
                parent = dice.uuid4()
                lines.append({**link, **record, "uuid": parent, "timestamp": iso(at), **context})
        leaf = {"lastPrompt": turns[-1].prompt[:200], "leafUuid": parent, "sessionId": session.id}
        lines.append({"type": "last-prompt", **leaf})
        append_lines(path, lines, turns[-1].ended)

    def close(self) -> None:
        pass

    def records(self, dice: Dice, turn: Turn) -> Iterator[tuple[Millis, Json]]:
        user = {"promptId": dice.uuid4(), "type": "user"}
        typed = {"permissionMode": "default", "origin": {"kind": "human"}, "promptSource": "typed"}
        yield turn.started, {**user, "message": {"role": "user", "content": turn.prompt}, **typed}
        for step in turn.steps:
            use_id = f"toolu_01{dice.base62(22)}"
            name, arguments, output, details = self.tool(step.call)
            blocks: list[Json] = [{"type": "text", "text": step.narration}] if step.narration else []
            blocks.append({"type": "tool_use", "id": use_id, "name": name, "input": arguments})
            for record in self.response(dice, blocks, "tool_use"):
                yield step.at, record
            result = {"tool_use_id": use_id, "type": "tool_result", "content": output}
            message = {"role": "user", "content": [result]}
            yield step.at + 5, {**user, "message": message, "toolUseResult": details}
        for record in self.response(dice, [{"type": "text", "text": turn.reply}], "end_turn"):
            yield turn.ended, record
        took = {"subtype": "turn_duration", "durationMs": turn.ended - turn.started}
        yield turn.ended, {"type": "system", **took, "isMeta": False}

    @staticmethod
    def response(dice: Dice, blocks: list[Json], stop_reason: str) -> Iterator[Json]:
        message = {
            "id": f"msg_01{dice.base62(22)}",
            "type": "message",
            "role": "assistant",
            "model": "claude-sonnet-4-5",
            "usage": {
                "input_tokens": dice.getrandbits(6),
                "cache_creation_input_tokens": dice.getrandbits(11),
                "cache_read_input_tokens": dice.getrandbits(16),
                "output_tokens": dice.getrandbits(10),
                "service_tier": "standard",
            },
            "stop_reason": stop_reason,
        }
        for index, block in enumerate(blocks):
            content = {**message, "content": [block]}
            yield {"message": content, "apiBlockIndex": index, "type": "assistant"}

    @staticmethod
    def tool(call: ToolCall) -> tuple[str, Json, str, Json]:
        file = {"filePath": call.target, "content": call.body}
        if call.kind == "read":
            lines = line_count(call.body)
            extent = {"numLines": lines, "startLine": 1, "totalLines": lines}
            details = {"type": "text", "file": {**file, **extent}}
            return "Read", {"file_path": call.target}, numbered(call.body, "\t"), details
        if call.kind == "write":
            arguments = {"file_path": call.target, "content": call.body}
            created: Json = {"type": "create", **file, "structuredPatch": [], "originalFile": None}
            return "Write", arguments, f"File created successfully at: {call.target}", created
        printed = {"stdout": call.body, "stderr": "", "interrupted": False, "isImage": False}
        return "Bash", {"command": call.target}, call.body, printed

"""Simulates Claude Code."""

import json
import random
import re
from pathlib import Path
from typing import Any

from ..markers import Kind, Turn
from .base import Agent, Record, append_records, format_time, generate_id, read_records, write_file

# A message's role and content, and further fields of its record.
Message = tuple[str, Any, Record]


def build_tool_call(call_id: str, name: str, arguments: Record, output: str, fields: Record) -> list[Message]:
    """Return a tool call and its result, whose record gets `fields`."""
    return [
        ("assistant", [{"type": "tool_use", "id": call_id, "name": name, "input": arguments}], {}),
        ("user", [{"type": "tool_result", "tool_use_id": call_id, "content": output}], fields),
    ]


def append_messages(log: Path, messages: list[Message], common: Record, timestamp: float, rng: random.Random) -> None:
    """Append `messages` to the parent chain of `log`. Every record gets the fields in `common`."""
    parent_id = next((record["uuid"] for record in reversed(read_records(log)) if "uuid" in record), None)
    records = []
    for role, content, fields in messages:
        record_id = generate_id(rng)
        record = {"parentUuid": parent_id, "uuid": record_id, "type": role, "timestamp": format_time(timestamp)}
        records.append(record | {"message": {"role": role, "content": content}} | common | fields)
        parent_id = record_id
    append_records(log, records, timestamp)


class Claude(Agent):
    name = "claude"
    directory_name = ".claude"

    def find_log(self, session_id: str) -> Path | None:
        return next(self.directory.glob(f"projects/*/{session_id}.jsonl"), None)

    def is_prompt_history(self, path: Path) -> bool:
        return path.name == "history.jsonl" or path.parent.name == "paste-cache"

    def append_turn(self, session_id: str, project: Path, turn: Turn, rng: random.Random) -> None:
        side_directory = self.directory / "projects" / re.sub("[^A-Za-z0-9]", "-", str(project)) / session_id
        common = {"cwd": str(project), "sessionId": session_id, "version": "2.1.358", "isSidechain": False}
        messages: list[Message] = [("user", turn.prompt, {})]
        if Kind.REASONING in turn.words:
            messages.append(("assistant", [{"type": "thinking", "thinking": turn.reasoning, "signature": "c2ln"}], {}))
        if word := turn.words.get(Kind.TOOL_OUTPUT):
            messages += build_tool_call(f"toolu_{generate_id(rng)}", "Bash", {"command": "make"}, f"built {word}", {})
        if word := turn.words.get(Kind.SIDE_FILE):
            call_id = f"toolu_{generate_id(rng)}"
            path = side_directory / "tool-results" / f"{call_id}.txt"
            write_file(path, f"long output {word}\n", turn.timestamp)
            preview = f"<persisted-output>\nOutput too large. Full output saved to: {path}\n\n</persisted-output>"
            messages += build_tool_call(call_id, "Bash", {"command": "make test"}, preview, {})
        if Kind.SUBAGENT in turn.words:
            messages += self.write_subagent(side_directory, common, turn, rng)
        messages.append(("assistant", [{"type": "text", "text": turn.reply}], {}))
        append_messages(side_directory.with_suffix(".jsonl"), messages, common, turn.timestamp, rng)
        self.append_prompt_history(session_id, project, turn, rng)

    def write_subagent(self, side_directory: Path, common: Record, turn: Turn, rng: random.Random) -> list[Message]:
        """Write the subagent session of `turn`, and return the parent's messages that start it."""
        agent_id = f"a{rng.getrandbits(64):016x}"
        call_id = f"toolu_{generate_id(rng)}"
        task = f"Review part {rng.randrange(10**6)} of the project"
        log = side_directory / "subagents" / f"agent-{agent_id}.jsonl"
        reply = [{"type": "text", "text": f"I found {turn.words[Kind.SUBAGENT]} there."}]
        fields = common | {"isSidechain": True, "agentId": agent_id}
        append_messages(log, [("user", task, {}), ("assistant", reply, {})], fields, turn.timestamp, rng)
        metadata = {"agentType": "general-purpose", "description": "Review", "toolUseId": call_id}
        write_file(log.with_suffix(".meta.json"), json.dumps(metadata), turn.timestamp)
        return build_tool_call(
            call_id, "Agent", {"prompt": task}, "Reviewed.", {"toolUseResult": {"agentId": agent_id}}
        )

    def append_prompt_history(self, session_id: str, project: Path, turn: Turn, rng: random.Random) -> None:
        """Record the prompt of `turn`, with a long paste if the turn has a prompt history marker."""
        pastes = {}
        if word := turn.words.get(Kind.PROMPT_HISTORY):
            content_hash = f"{rng.getrandbits(64):016x}"
            write_file(self.directory / "paste-cache" / f"{content_hash}.txt", f"pasted {word}", turn.timestamp)
            pastes["1"] = {"id": 1, "type": "text", "contentHash": content_hash}
        entry = {
            "display": turn.prompt,
            "pastedContents": pastes,
            "timestamp": int(turn.timestamp * 1000),
            "project": str(project),
            "sessionId": session_id,
        }
        append_records(self.directory / "history.jsonl", [entry], turn.timestamp)

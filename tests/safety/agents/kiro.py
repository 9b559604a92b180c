"""Simulates Kiro's V2 engine."""

import json
import random
from pathlib import Path

from ..markers import Kind, Turn
from .base import Agent, Record, append_lines, append_records, format_time, generate_id, write_file


def build_record(kind: str, blocks: list[Record], rng: random.Random) -> Record:
    """Return a journal record of `kind` whose content is `blocks`."""
    return {"version": "v1", "kind": kind, "data": {"message_id": generate_id(rng), "content": blocks}}


def build_prompt(text: str, timestamp: float, rng: random.Random) -> Record:
    """Return the journal record of a prompt."""
    record = build_record("Prompt", [{"kind": "text", "data": text}], rng)
    record["data"]["meta"] = {"timestamp": int(timestamp)}
    return record


def build_tool_call(name: str, arguments: Record, output: str, rng: random.Random) -> list[Record]:
    """Return the journal records of a tool call and its result."""
    call_id = generate_id(rng)
    call = {"toolUseId": call_id, "name": name, "input": arguments}
    result = {"toolUseId": call_id, "status": "success", "content": [{"kind": "text", "data": output}]}
    return [
        build_record("AssistantMessage", [{"kind": "toolUse", "data": call}], rng),
        build_record("ToolResults", [{"kind": "toolResult", "data": result}], rng),
    ]


class Kiro(Agent):
    name = "kiro"
    directory_name = ".kiro"
    has_retention = False
    has_shared_prompt_history = False
    # A subagent session is stored without its parent's id in the path, and no side file belongs to a single turn.
    unsupported_kinds = frozenset({Kind.SUBAGENT, Kind.SIDE_FILE})

    def find_log(self, session_id: str) -> Path | None:
        return next(self.directory.glob(f"sessions/cli/{session_id}.jsonl"), None)

    def is_prompt_history(self, path: Path) -> bool:
        return path.suffix == ".history"

    def append_turn(self, session_id: str, project: Path, turn: Turn, rng: random.Random) -> None:
        log = self.directory / "sessions/cli" / f"{session_id}.jsonl"
        records = [build_prompt(turn.prompt, turn.timestamp, rng)]
        if word := turn.words.get(Kind.TOOL_OUTPUT):
            records += build_tool_call("shell", {"command": "make"}, f"built {word}", rng)
        blocks: list[Record] = [{"kind": "text", "data": turn.reply}]
        if Kind.REASONING in turn.words:
            reasoning = {"text": turn.reasoning, "signature": "c2ln", "redactedContent": []}
            blocks.insert(0, {"kind": "thinking", "data": reasoning})
        records.append(build_record("AssistantMessage", blocks, rng))
        append_records(log, records, turn.timestamp)
        self.write_metadata(log.with_suffix(".json"), project, turn.timestamp)
        inputs = [turn.prompt]
        if word := turn.words.get(Kind.PROMPT_HISTORY):
            inputs.append(f"/help {word}")
        append_lines(log.with_suffix(".history"), inputs, turn.timestamp)

    def write_metadata(self, path: Path, project: Path, timestamp: float) -> None:
        """Create the metadata file `path`, or set its update time to `timestamp`."""
        permissions: Record = {
            f"{rule}_{access}_paths": [] for rule in ("allowed", "denied") for access in ("read", "write")
        }
        state = {
            "version": "v1",
            "conversation_metadata": {"user_turn_metadatas": [], "user_turn_start_request": None, "last_request": None},
            "rts_model_state": {"conversation_id": path.stem, "model_info": None, "context_usage_percentage": None},
            "permissions": {"filesystem": permissions, "trusted_tools": [], "denied_tools": []},
        }
        metadata = {
            "session_id": path.stem,
            "cwd": str(project),
            "title": None,
            "created_at": format_time(timestamp),
            "session_state": state,
        }
        if path.exists():
            metadata = json.loads(path.read_text())
        write_file(path, json.dumps(metadata | {"updated_at": format_time(timestamp)}), timestamp)

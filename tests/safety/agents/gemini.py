"""Simulates Gemini CLI."""

import hashlib
import json
import random
from datetime import datetime
from pathlib import Path

from ..markers import Kind, Turn
from .base import Agent, Record, append_records, format_time, generate_id, read_records, write_file


def build_header(session_id: str, project: Path, kind: str, timestamp: float) -> Record:
    """Return the first record of a log. `kind` is "main" or "subagent"."""
    return {
        "sessionId": session_id,
        "projectHash": hashlib.sha256(str(project).encode()).hexdigest(),
        "startTime": format_time(timestamp),
        "lastUpdated": format_time(timestamp),
        "kind": kind,
    }


def build_message(message_type: str, text: str, timestamp: float, rng: random.Random) -> Record:
    """Return a message whose `message_type` is "user" or "gemini"."""
    content = [{"text": text}] if message_type == "user" else text
    return {"id": generate_id(rng), "timestamp": format_time(timestamp), "type": message_type, "content": content}


def build_tool_call(name: str, arguments: Record, output: str, rng: random.Random) -> Record:
    """Return a completed entry of a message's `toolCalls`."""
    call_id = generate_id(rng)
    result = [{"functionResponse": {"id": call_id, "name": name, "response": {"output": output}}}]
    return {"id": call_id, "name": name, "args": arguments, "status": "success", "result": result}


class Gemini(Agent):
    name = "gemini"
    directory_name = ".gemini"

    def find_log(self, session_id: str) -> Path | None:
        return next(self.directory.glob(f"tmp/*/chats/session-*-{session_id[:8]}.jsonl"), None)

    def is_prompt_history(self, path: Path) -> bool:
        return path.name == "logs.json"

    def get_update_time(self, log: Path) -> float:
        metadata = [record.get("$set", record) for record in read_records(log)]
        times = [fields["lastUpdated"] for fields in metadata if "lastUpdated" in fields]
        return datetime.fromisoformat(times[-1]).timestamp() if times else 0

    def append_turn(self, session_id: str, project: Path, turn: Turn, rng: random.Random) -> None:
        project_directory = self.register_project(project, turn.timestamp)
        start_time = format_time(turn.timestamp)[:16].replace(":", "-")
        log = self.find_log(session_id) or project_directory / f"chats/session-{start_time}-{session_id[:8]}.jsonl"
        records = [] if read_records(log) else [build_header(session_id, project, "main", turn.timestamp)]
        records.append(build_message("user", turn.prompt, turn.timestamp, rng))
        calls = []
        if word := turn.words.get(Kind.TOOL_OUTPUT):
            calls.append(build_tool_call("run_shell_command", {"command": "make"}, f"built {word}", rng))
        if word := turn.words.get(Kind.SIDE_FILE):
            path = project_directory / f"tool-outputs/session-{session_id}/{generate_id(rng)}.txt"
            write_file(path, f"long output {word}\n", turn.timestamp)
            preview = f"Output too large. For full output see: {path}"
            calls.append(build_tool_call("run_shell_command", {"command": "make test"}, preview, rng))
        if Kind.SUBAGENT in turn.words:
            calls.append(self.write_subagent(log.parent / session_id, project, turn, rng))
        if calls:
            records.append(build_message("gemini", "", turn.timestamp, rng) | {"toolCalls": calls})
        reply = build_message("gemini", turn.reply, turn.timestamp, rng)
        if Kind.REASONING in turn.words:
            reply["thoughts"] = [{"subject": "Plan", "description": turn.reasoning, "timestamp": reply["timestamp"]}]
        records += [reply, {"$set": {"lastUpdated": reply["timestamp"]}}]
        append_records(log, records, turn.timestamp)
        self.append_prompt_history(project_directory / "logs.json", session_id, turn)

    def register_project(self, project: Path, timestamp: float) -> Path:
        """Add `project` to the registry, and return the directory of its sessions."""
        registry_path = self.directory / "projects.json"
        registry = json.loads(registry_path.read_text()) if registry_path.exists() else {"projects": {}}
        slug: str = registry["projects"].setdefault(str(project), project.name)
        write_file(registry_path, json.dumps(registry), timestamp)
        write_file(self.directory / "tmp" / slug / ".project_root", str(project), timestamp)
        return self.directory / "tmp" / slug

    def write_subagent(self, directory: Path, project: Path, turn: Turn, rng: random.Random) -> Record:
        """Write the subagent session of `turn` into `directory`, and return the tool call that starts it."""
        agent_id = generate_id(rng)
        task = f"Review part {rng.randrange(10**6)} of the project"
        records = [
            build_header(agent_id, project, "subagent", turn.timestamp) | {"directories": [str(project)]},
            build_message("user", task, turn.timestamp, rng),
            build_message("gemini", f"I found {turn.words[Kind.SUBAGENT]} there.", turn.timestamp, rng),
        ]
        append_records(directory / f"{agent_id}.jsonl", records, turn.timestamp)
        arguments = {"agent_name": "generalist", "prompt": task}
        return build_tool_call("invoke_agent", arguments, "Reviewed.", rng) | {"agentId": agent_id}

    def append_prompt_history(self, path: Path, session_id: str, turn: Turn) -> None:
        """Record the prompt of `turn`, and a slash command if the turn has a prompt history marker."""
        entries = json.loads(path.read_text()) if path.exists() else []
        messages = [turn.prompt]
        if word := turn.words.get(Kind.PROMPT_HISTORY):
            messages.append(f"/help {word}")
        for message in messages:
            entry = {"sessionId": session_id, "messageId": len(entries), "type": "user", "message": message}
            entries.append(entry | {"timestamp": format_time(turn.timestamp)})
        write_file(path, json.dumps(entries, indent=2), turn.timestamp)

"""Kiro's three stores."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path

from corpus.sessions import (
    Session,
    ToolCall,
    Turn,
)
from corpus.store import (
    Database,
    append_lines,
    compact,
    duration,
    iso,
    line_count,
    write_json,
)
from corpus.words import (
    Dice,
    Json,
    Millis,
)


class KiroFiles:
    """Kiro CLI's V2 store: a journal of events beside a file of state."""

    def __init__(self, home: Path) -> None:
        self.root = home / ".kiro/sessions/cli"

    def new_id(self, dice: Dice, created: Millis) -> str:
        return dice.uuid4()

    def add(self, dice: Dice, session: Session, turns: list[Turn]) -> None:
        path = self.root / f"{session.id}.json"
        state = json.loads(path.read_bytes()) if path.exists() else self.new_state(session)
        summaries = state["session_state"]["conversation_metadata"]["user_turn_metadatas"]
        journal: list[Json] = []
        for turn in turns:
            events = [
                {"version": "v1", "kind": kind, "data": {"message_id": dice.uuid4(), **data}}
                for kind, data in self.events(dice, turn)
            ]
            summaries.append(self.turn_summary(dice, turn, events))
            journal += events
        ended = turns[-1].ended
        state["updated_at"] = iso(ended, "microseconds")
        append_lines(path.with_suffix(".jsonl"), journal, ended)
        write_json(path, state, ended)

    def close(self) -> None:
        pass

    @staticmethod
    def text(text: str) -> Json:
        return {"kind": "text", "data": text}

    def events(self, dice: Dice, turn: Turn) -> Iterator[tuple[str, Json]]:
        meta = {"timestamp": turn.started // 1000}
        yield "Prompt", {"content": [self.text(turn.prompt)], "meta": meta}
        for step in turn.steps:
            use_id, purpose = f"tooluse_{dice.base62(22)}", f"Use the {step.call.kind} tool"
            built_in, arguments, output = self.tool(step.call)
            use = {
                "toolUseId": use_id,
                "name": step.call.kind,
                "input": {"__tool_use_purpose": purpose, **arguments},
            }
            content = [self.text(step.narration), {"kind": "toolUse", "data": use}]
            yield "AssistantMessage", {"content": content}

            form = "text" if isinstance(output, str) else "json"
            blocks = [{"kind": form, "data": output}]
            result = {"toolUseId": use_id, "content": blocks, "status": "success"}
            repeat = {
                "tool": {"tool_use_purpose": purpose, "kind": {"BuiltIn": {built_in: arguments}}},
                "result": {"Success": {"items": [{form.title(): output}]}},
            }
            content = [{"kind": "toolResult", "data": result}]
            yield "ToolResults", {"content": content, "results": {use_id: repeat}}
        yield "AssistantMessage", {"content": [self.text(turn.reply)]}

    @staticmethod
    def tool(call: ToolCall) -> tuple[str, Json, str | Json]:
        if call.kind == "read":
            return "FileRead", {"operations": [{"mode": "Line", "path": call.target}]}, call.body
        if call.kind == "write":
            arguments = {"command": "create", "path": call.target, "content": call.body}
            output = f"Successfully created {call.target} ({line_count(call.body)} lines)."
            return "FileWrite", arguments, output
        printed = {"exit_status": "exit status: 0", "stdout": call.body, "stderr": ""}
        return "ExecuteCmd", {"command": call.target}, printed

    def turn_summary(self, dice: Dice, turn: Turn, events: list[Json]) -> Json:
        agent = {"name": "kiro_default", "parent_id": None, "rand": None}
        reply = {
            "id": dice.uuid4(),
            "role": "assistant",
            "content": [self.text(turn.reply)],
            "meta": {"timestamp": turn.ended // 1000},
        }
        return {
            "loop_id": {"agent_id": agent, "rand": dice.getrandbits(32)},
            "result": {"Ok": reply},
            "message_ids": [event["data"]["message_id"] for event in events],
            "total_request_count": len(turn.steps) + 1,
            "number_of_cycles": len(turn.steps),
            "builtin_tool_uses": len(turn.steps),
            "turn_duration": duration(turn.ended - turn.started),
            "end_reason": "UserTurnEnd",
            "end_timestamp": iso(turn.ended, "microseconds"),
            "input_token_count": 0,
            "output_token_count": 0,
            "context_usage_percentage": round(dice.uniform(2, 70), 6),
            "metering_usage": [
                {"value": dice.random() / 5, "unit": "credit", "unitPlural": "credits"}
                for _ in range(len(turn.steps) + 1)
            ],
        }

    @staticmethod
    def new_state(session: Session) -> Json:
        cwd = str(session.project.path)
        model = {"model_name": "auto", "model_id": "auto", "context_window_tokens": 200_000}
        return {
            "session_id": session.id,
            "cwd": cwd,
            "created_at": iso(session.created, "microseconds"),
            "updated_at": iso(session.created, "microseconds"),
            "title": session.title,
            "session_state": {
                "version": "v1",
                "conversation_metadata": {
                    "user_turn_metadatas": [],
                    "user_turn_start_request": None,
                    "last_request": None,
                },
                "rts_model_state": {
                    "conversation_id": session.id,
                    "model_info": model,
                    "context_usage_percentage": None,
                },
                "permissions": {
                    "filesystem": {
                        "allowed_read_paths": [cwd],
                        "allowed_write_paths": [],
                        "denied_read_paths": [],
                        "denied_write_paths": [],
                    },
                    "trusted_tools": [],
                    "denied_tools": [],
                    "allowed_commands": [],
                },
                "agent_name": "kiro_default",
            },
        }


class KiroFolders:
    """Kiro's V3 store: a folder for each session, under a hash of its directory."""

    def __init__(self, home: Path) -> None:
        self.root = home / ".kiro/sessions"

    def new_id(self, dice: Dice, created: Millis) -> str:
        return f"sess_{dice.uuid4()}"

    def add(self, dice: Dice, session: Session, turns: list[Turn]) -> None:
        cwd, ended = str(session.project.path), turns[-1].ended
        bucket = hashlib.sha256(cwd.encode()).hexdigest()[:16]
        folder = self.root / bucket / session.id
        if not folder.exists():
            added = {"op": "add", "sessionPath": f"{bucket}/{session.id}", "at": session.created}
            append_lines(self.root.parent / f"session-index/{bucket}.jsonl", [added], ended)
        lines = [
            {"id": dice.uuid4(), "timestamp": iso(at), "payload": payload}
            for turn in turns
            for at, payload in self.payloads(dice, turn)
        ]
        append_lines(folder / "messages.jsonl", lines, ended)
        state = {
            "schemaVersion": "1.0.0",
            "dataModelVersion": 1,
            "id": session.id,
            "title": session.title,
            "agentMode": "vibe",
            "workspacePaths": [cwd],
            "rootPaths": [cwd],
            "createdAt": iso(session.created),
            "lastModifiedAt": iso(ended),
            "modelId": "auto",
            "status": "idle",
        }
        write_json(folder / "session.json", state, ended)

    def close(self) -> None:
        pass

    def payloads(self, dice: Dice, turn: Turn) -> Iterator[tuple[Millis, Json]]:
        ids = dict.fromkeys(("executionId", "turnId"), dice.uuid4())
        say = {"type": "assistant", "operationType": "Say", **ids}
        yield turn.started, {"type": "user", "content": turn.prompt, "documents": [], "images": []}
        yield turn.started, {"type": "turn_start", **ids}
        for step in turn.steps:
            if step.narration:
                yield step.at, {**say, "content": step.narration}
            call = {"toolCallId": f"toolu_{dice.hex(24)}", **ids}
            use, output = self.tool(step.call)
            yield step.at, {"type": "tool_call", **use, "status": "completed", **call}
            yield step.at, {"type": "tool_result", "content": output, "success": True, **call}
        yield turn.ended, {**say, "content": turn.reply}
        yield turn.ended, {"type": "turn_end", "stopReason": "end_turn", **ids}

    @staticmethod
    def tool(call: ToolCall) -> tuple[Json, str]:
        if call.kind == "read":
            return {
                "toolName": "read_file",
                "args": {"path": call.target},
                "kind": "read",
            }, call.body
        if call.kind == "write":
            arguments = {"path": call.target, "text": call.body}
            use = {
                "toolName": "fs_write",
                "args": arguments,
                "kind": "edit",
                "filePath": call.target,
            }
            return use, "Created the file."
        arguments = {"command": call.target}
        return {"toolName": "execute_bash", "args": arguments, "kind": "execute"}, call.body


class KiroDatabase:
    """Kiro CLI's Classic store: each conversation is one JSON value, rewritten whole."""

    SCHEMA = """
        CREATE TABLE conversations (key TEXT PRIMARY KEY, value TEXT);
        CREATE TABLE conversations_v2 (
            key TEXT NOT NULL, conversation_id TEXT NOT NULL, value TEXT NOT NULL,
            created_at INTEGER NOT NULL, updated_at INTEGER NOT NULL,
            PRIMARY KEY (key, conversation_id));
        CREATE INDEX idx_conversations_v2_key_updated ON conversations_v2 (key, updated_at DESC);
        CREATE INDEX idx_conversations_v2_updated_at ON conversations_v2 (updated_at DESC);
    """

    def __init__(self, home: Path) -> None:
        self.root = home / ".local/share/kiro-cli"
        self.db = Database(self.root / "data.sqlite3", lambda: self.SCHEMA)

    def new_id(self, dice: Dice, created: Millis) -> str:
        return dice.uuid4()

    def add(self, dice: Dice, session: Session, turns: list[Turn]) -> None:
        cwd = str(session.project.path)
        query = "SELECT value FROM conversations_v2 WHERE key = ? AND conversation_id = ?"
        row = self.db.sql.execute(query, (cwd, session.id)).fetchone()
        state = json.loads(row[0]) if row else self.new_state(session)
        for turn in turns:
            exchanges = list(self.exchanges(dice, cwd, turn))
            state["history"] += exchanges
            state["transcript"] += [f"> {turn.prompt}", *map(self.displayed, exchanges)]
        state["valid_history_range"] = [0, len(state["history"])]
        self.db.insert(
            "conversations_v2",
            "REPLACE",
            key=cwd,
            conversation_id=session.id,
            value=compact(state),
            created_at=session.created,
            updated_at=turns[-1].ended,
        )
        self.db.saw(turns[-1].ended)

    def close(self) -> None:
        self.db.close("DELETE")

    def exchanges(self, dice: Dice, cwd: str, turn: Turn) -> Iterator[Json]:
        """Pair each request with its response. A tool's result opens the pair after its call."""
        environment = {
            "operating_system": "linux",
            "current_working_directory": cwd,
            "environment_variables": [],
        }
        request: Json = {"Prompt": {"prompt": turn.prompt}}
        asked = turn.started
        for step in (*turn.steps, None):
            user = {
                "additional_context": "",
                "env_context": {"env_state": environment},
                "content": request,
                "timestamp": iso(asked, "microseconds") if "Prompt" in request else None,
                "images": None,
            }
            text, answered = (step.narration, step.at) if step else (turn.reply, turn.ended)
            response: Json = {"message_id": dice.uuid4(), "content": text}
            if step:
                use, result = self.tool(f"tooluse_{dice.base62(22)}", step.call)
                response["tool_uses"] = [use]
                request = {"ToolUseResults": {"tool_use_results": [result]}}
            yield {
                "user": user,
                "assistant": {"ToolUse" if step else "Response": response},
                "request_metadata": self.request_metadata(dice, response, asked, answered),
            }
            asked = answered

    @staticmethod
    def displayed(exchange: Json) -> str:
        (response,) = exchange["assistant"].values()
        names = ",".join(use["name"] for use in response.get("tool_uses", []))
        return f"{response['content']}\n[Tool uses: {names or 'none'}]"

    @staticmethod
    def tool(use_id: str, call: ToolCall) -> tuple[Json, Json]:
        arguments: Json
        output: Json
        if call.kind == "read":
            name, arguments = "fs_read", {"operations": [{"mode": "Line", "path": call.target}]}
            output = {"Text": call.body}
        elif call.kind == "write":
            name, output = "fs_write", {"Text": ""}
            arguments = {"command": "create", "path": call.target, "file_text": call.body}
        else:
            name, arguments = "execute_bash", {"command": call.target}
            output = {"Json": {"exit_status": "0", "stdout": call.body, "stderr": ""}}
        use = {"id": use_id, "name": name, "orig_name": name}
        use_arguments = {"args": arguments, "orig_args": arguments}
        return use | use_arguments, {
            "tool_use_id": use_id,
            "content": [output],
            "status": "Success",
        }

    @staticmethod
    def request_metadata(dice: Dice, response: Json, asked: Millis, answered: Millis) -> Json:
        uses, size = response.get("tool_uses", []), len(response["content"])
        return {
            "request_id": dice.uuid4(),
            "message_id": response["message_id"],
            "request_start_timestamp_ms": asked,
            "stream_end_timestamp_ms": answered,
            "time_to_first_chunk": duration(dice.randint(500, 2_000)),
            "time_between_chunks": [{"secs": 0, "nanos": dice.getrandbits(25)} for _ in range(6 + size // 16)],
            "user_prompt_length": 0,
            "response_size": size,
            "chat_conversation_type": "ToolUse" if uses else "NotToolUse",
            "tool_use_ids_and_names": [[use["id"], use["name"]] for use in uses],
            "model_id": "auto",
            "message_meta_tags": [],
        }

    @staticmethod
    def new_state(session: Session) -> Json:
        return {
            "conversation_id": session.id,
            "next_message": None,
            "history": [],
            "valid_history_range": [0, 0],
            "transcript": [],
            "tools": {"native___": []},
            "context_manager": None,
            "context_message_length": None,
            "latest_summary": None,
            "model_info": {"model_id": "auto", "context_window_tokens": 200_000},
            "file_line_tracker": {},
            "checkpoint_manager": None,
            "mcp_enabled": True,
        }

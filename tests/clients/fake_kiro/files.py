"""V2 file pairs and V3 folders."""

import hashlib
import os
import re
import shutil
import time
from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from fake_kiro.basics import (
    Invalid,
    Turns,
    append_lines,
    field,
    kiro_home,
    need,
    new_id,
    now,
    read_json,
    read_lines,
    write_json,
)
from harness import Json

V2_MARKERS = ("Compaction", "Clear", "ResetTo", "CancelledPrompt")
TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)")


def bucket(paths: list[str]) -> str:
    return hashlib.sha256("\0".join(sorted(paths)).encode()).hexdigest()[:16] if paths else "_global"


class FileSession:
    """What V2 and V3 share. Bad metadata must not break a listing; load() reports it."""

    meta: Path
    cwd: str
    title: str | None

    def describe(self, cwd_of: Callable[[Json], str], time_key: str) -> None:
        try:
            meta = read_json(self.meta)
            self.cwd, self.title, self.updated = (
                cwd_of(meta),
                meta.get("title"),
                datetime.fromisoformat(meta[time_key]).timestamp(),
            )
        except (Invalid, LookupError, TypeError, ValueError):
            self.cwd, self.title, self.updated = "", None, 0.0

    def check_times(self, meta: Json, *names: str) -> None:
        for name in names:
            need(TIME.fullmatch(field(meta, name, str, self.meta.name)), f"`{name}` is not an RFC 3339 time")


class V2(FileSession):
    engine = source = "v2"

    def __init__(self, sid: str) -> None:
        self.id = sid
        self.meta, self.journal, self.lock = (
            kiro_home() / "sessions/cli" / (sid + e) for e in (".json", ".jsonl", ".lock")
        )
        self.describe(lambda meta: meta["cwd"], "updated_at")

    @classmethod
    def scan(cls) -> list[Self]:
        return [cls(path.stem) for path in (kiro_home() / "sessions/cli").glob("*.json")]

    @classmethod
    def create(cls, sid: str, cwd: str, **extra: object) -> Self:
        paths = {
            "allowed_read_paths": [cwd],
            "allowed_write_paths": [],
            "denied_read_paths": [],
            "denied_write_paths": [],
        }
        write_json(
            cls(sid).meta,
            {
                "session_id": sid,
                "cwd": cwd,
                "created_at": now(),
                "updated_at": now(),
                "title": None,
                "session_created_reason": "subagent",
                **extra,
                "session_state": {
                    "version": "v1",
                    "conversation_metadata": {
                        "user_turn_metadatas": [],
                        "user_turn_start_request": None,
                        "last_request": None,
                    },
                    "rts_model_state": {"conversation_id": sid, "model_info": None, "context_usage_percentage": None},
                    "permissions": {
                        "filesystem": paths,
                        "trusted_tools": [],
                        "denied_tools": [],
                        "allowed_commands": [],
                    },
                    "agent_name": None,
                },
            },
        )
        cls(sid).journal.touch()
        return cls(sid)

    def check_metadata(self) -> Any:
        meta, where = read_json(self.meta), self.meta.name
        need(field(meta, "session_id", str, where) == self.id, "session_id differs from the file name")
        field(meta, "cwd", str, where)
        self.check_times(meta, "created_at", "updated_at")
        need(isinstance(meta.get("title"), (str, type(None))), "`title` must be a string or null")
        state = field(meta, "session_state", dict, where)
        need(state.get("version") == "v1", 'session_state.version must be "v1"')
        model = field(state, "rts_model_state", dict, where)
        need(model.get("conversation_id") == self.id, "rts_model_state.conversation_id differs from the session id")
        permissions = field(state, "permissions", dict, where)
        for name in ("allowed_read_paths", "allowed_write_paths", "denied_read_paths", "denied_write_paths"):
            field(field(permissions, "filesystem", dict, where), name, list, where)
        for name in ("trusted_tools", "denied_tools"):
            field(permissions, name, list, where)
        return field(field(state, "conversation_metadata", dict, where), "user_turn_metadatas", list, where)

    def load(self) -> Turns:
        turn_metadata = self.check_metadata()
        turns: Turns = []
        waiting: set[str] = set()
        seen, expect = set(), "Prompt"
        for where, record in read_lines(self.journal):
            kind = field(record, "kind", str, where)
            need(record.get("version") == "v1", f'{where}: version must be "v1"')
            if kind in V2_MARKERS:
                if kind == "Compaction":
                    for name, shape in (("summary", str), ("strategy", dict), ("messages_snapshot", list)):
                        field(record.get("data"), name, shape, where)
                else:
                    waiting, expect = set(), "Prompt"
                continue
            need(kind == expect, f"{where}: invalid conversation history: expected {expect}, found {kind}")
            data = field(record, "data", dict, where)
            seen.add(field(data, "message_id", str, where))
            blocks: dict[str, list[Any]] = {name: [] for name in ("text", "image", "thinking", "toolUse", "toolResult")}
            for block in field(data, "content", list, where):
                need(field(block, "kind", str, where) in blocks, f"{where}: unknown block kind")
                blocks[block["kind"]].append(field(block, "data", str if block["kind"] == "text" else dict, where))
            if kind == "Prompt":
                need(
                    isinstance((data.get("meta") or {}).get("timestamp", 0), int),
                    f"{where}: timestamp must be whole seconds",
                )
                turns.append(["\n".join(blocks["text"]), ""])
                expect = "AssistantMessage"
            elif kind == "AssistantMessage":
                turns[-1][1] = "".join(blocks["text"])
                need(
                    all({"name", "input"} <= set(call) for call in blocks["toolUse"]), f"{where}: incomplete tool call"
                )
                waiting = {field(call, "toolUseId", str, where) for call in blocks["toolUse"]}
                expect = "ToolResults" if waiting else "Prompt"
            else:
                answered = {field(result, "toolUseId", str, where) for result in blocks["toolResult"]}
                need(
                    answered == waiting == set(field(data, "results", dict, where)),
                    f"{where}: tool calls and results do not pair up",
                )
                expect = "AssistantMessage"
        need(expect == "Prompt", f"invalid conversation history: the journal ends where {expect} is due")
        for turn in turn_metadata:
            need(
                seen.intersection(turn["message_ids"]),
                "user_turn_metadatas describes a turn that is not in the journal",
            )
        return turns

    def add_turn(self, prompt: str, answer: str, calls: Sequence[Json] = ()) -> None:
        def record(kind: str, block: str, data: object, **more: object) -> Json:
            content = [{"kind": block, "data": data}]
            return {"version": "v1", "kind": kind, "data": {"message_id": new_id(), "content": content, **more}}

        records = [record("Prompt", "text", prompt, meta={"timestamp": int(time.time())})]
        for call in calls:
            use = {"toolUseId": new_id(), "name": call["name"], "input": call["input"]}
            result = {
                "toolUseId": use["toolUseId"],
                "content": [{"kind": "text", "data": call["output"]}],
                "status": "success",
            }
            outcome = {"tool": None, "result": {"Success": {"items": [{"Text": call["output"]}]}}}
            records.append(record("AssistantMessage", "toolUse", use))
            records.append(record("ToolResults", "toolResult", result, results={use["toolUseId"]: outcome}))
        append_lines(self.journal, [*records, record("AssistantMessage", "text", answer)])
        meta = read_json(self.meta)
        write_json(self.meta, {**meta, "updated_at": now(), "title": meta.get("title") or prompt[:150]})

    def lock_body(self) -> Json:
        return {"pid": os.getpid(), "started_at": now()}

    def delete(self) -> None:
        for path in (self.meta, self.journal, self.lock):
            path.unlink(missing_ok=True)


class V3(FileSession):
    engine = source = "v3"

    def __init__(self, folder: Path) -> None:
        self.id, self.folder = folder.name, folder
        self.meta, self.journal = folder / "session.json", folder / "messages.jsonl"
        self.lock = kiro_home() / "session-leases" / f"{self.id}.lease"
        self.describe(lambda meta: meta["workspacePaths"][0], "lastModifiedAt")

    @classmethod
    def scan(cls) -> list[Self]:
        return [cls(path.parent) for path in (kiro_home() / "sessions").glob("*/*/session.json")]

    @classmethod
    def create(cls, sid: str, cwd: str) -> Self:
        folder = kiro_home() / "sessions" / bucket([cwd]) / sid
        write_json(
            folder / "session.json",
            {
                "schemaVersion": "1.0.0",
                "dataModelVersion": 1,
                "id": sid,
                "title": "New Session",
                "agentMode": "vibe",
                "workspacePaths": [cwd],
                "rootPaths": [cwd],
                "createdAt": now(),
                "lastModifiedAt": now(),
            },
        )
        added = {"op": "add", "sessionPath": f"{bucket([cwd])}/{sid}", "at": int(time.time() * 1000)}
        append_lines(kiro_home() / "session-index" / f"{bucket([cwd])}.jsonl", [added])
        return cls(folder)

    def load(self) -> Turns:
        meta, where = read_json(self.meta), "session.json"
        need(field(meta, "id", str, where) == self.id, "id differs from the folder name")
        for name, shape in (("schemaVersion", str), ("dataModelVersion", int), ("title", str), ("agentMode", str)):
            field(meta, name, shape, where)
        self.check_times(meta, "createdAt", "lastModifiedAt")
        paths = field(meta, "workspacePaths", list, where)
        need(paths, "a session without a workspace cannot be resumed from the CLI")
        need(bucket(paths) == self.folder.parent.name, f"workspacePaths belongs in bucket {bucket(paths)}")
        turns: Turns = []
        seen: set[str] = set()
        waiting: set[str] = set()
        for where, record in read_lines(self.journal) if self.journal.exists() else ():
            need(field(record, "id", str, where) not in seen, f"{where}: id used twice")
            need(TIME.fullmatch(field(record, "timestamp", str, where)), f"{where}: bad timestamp")
            payload = field(record, "payload", dict, where)
            kind = field(payload, "type", str, where)
            if kind == "user" and "syntheticUserMessageReason" not in payload.get("_meta", {}).get("kiro", {}):
                content = field(payload, "content", (str, list), where)
                turns.append([content if isinstance(content, str) else "".join(p.get("text", "") for p in content), ""])
            elif kind == "assistant":
                field(payload, "content", str, where)
            elif kind == "tool_call":
                waiting.add(field(payload, "toolCallId", str, where))
            elif kind == "tool_result":
                need(field(payload, "toolCallId", str, where) in waiting, f"{where}: result without a call")
                waiting.remove(payload["toolCallId"])
            elif kind == "tombstone":
                need(payload.get("effectiveFromMessageId") in seen, f"{where}: tombstone points at no earlier record")
            seen.add(record["id"])
        need(not waiting, "a tool call has no result")
        return turns

    def add_turn(self, prompt: str, answer: str, calls: Sequence[Json] = ()) -> None:
        turn = {"executionId": new_id()}
        traffic: list[Json] = []
        for call in calls:
            ids = {"toolCallId": new_id(), **turn}
            traffic.append(
                {"type": "tool_call", "toolName": call["name"], "args": call["input"], "status": "completed", **ids}
            )
            traffic.append({"type": "tool_result", "content": call["output"], "success": True, **ids})
        append_lines(
            self.journal,
            [
                {"id": new_id(), "timestamp": now(), "payload": payload}
                for payload in (
                    {"type": "user", "content": prompt, "documents": [], "images": []},
                    {"type": "turn_start", **turn},
                    *traffic,
                    {"type": "assistant", "content": answer, "operationType": "Say", **turn},
                    {"type": "turn_end", "stopReason": "end_turn", **turn},
                )
            ],
        )
        meta = read_json(self.meta)
        title = prompt[:150] if meta["title"] == "New Session" else meta["title"]
        write_json(self.meta, {**meta, "lastModifiedAt": now(), "title": title})

    def lock_body(self) -> Json:
        return {
            "v": 1,
            "pid": os.getpid(),
            "parentPid": os.getppid(),
            "instanceId": new_id(),
            "hostId": "fake",
            "acquiredAt": int(time.time() * 1000),
            "token": new_id(),
            "clientName": "kiro-cli",
        }

    def delete(self) -> None:
        shutil.rmtree(self.folder)
        self.lock.unlink(missing_ok=True)

"""Codex's rollouts."""

from pathlib import Path
from typing import Any

from corpus.sessions import (
    Session,
    ToolCall,
    Turn,
)
from corpus.store import (
    append_lines,
    compact,
    duration,
    iso,
    read_lines,
    utc,
)
from corpus.words import (
    Dice,
    Json,
    Millis,
)


class Codex:
    """Codex's rollouts, which hold everything twice: as the model saw it, and as the user did."""

    VERSION = "0.177.4"

    def __init__(self, home: Path) -> None:
        self.root = home / ".codex/sessions"

    def new_id(self, dice: Dice, created: Millis) -> str:
        return dice.uuid7(created)

    def add(self, dice: Dice, session: Session, turns: list[Turn]) -> None:
        stem = utc(session.created).strftime("%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S")
        path = self.root / f"{stem}-{session.id}.jsonl"
        written = len(read_lines(path))
        records = [] if written else [(session.created, "session_meta", self.header(session))]
        for turn in turns:
            records += self.records(dice, session, turn)
        lines = [
            {"timestamp": iso(at), "ordinal": ordinal, "type": kind, "payload": payload}
            for ordinal, (at, kind, payload) in enumerate(records, written)
        ]
        append_lines(path, lines, turns[-1].ended)

    def close(self) -> None:
        pass

    def header(self, session: Session) -> Json:
        return {
            "session_id": session.id,
            "id": session.id,
            "timestamp": iso(session.created),
            "cwd": str(session.project.path),
            "originator": "codex-tui",
            "cli_version": self.VERSION,
            "source": "cli",
            "thread_source": "user",
            "model_provider": "openai",
            "base_instructions": {"text": "You are a coding agent."},
            "history_mode": "paginated",
            "git": {"commit_hash": session.project.root_commit, "branch": "main"},
        }

    def records(self, dice: Dice, session: Session, turn: Turn) -> list[tuple[Millis, str, Json]]:
        turn_id, cwd = dice.uuid7(turn.started), str(session.project.path)
        records: list[tuple[Millis, str, Json]] = []

        def event(at: Millis, kind: str, **fields: Any) -> None:
            records.append((at, "event_msg", {"type": kind, **fields}))

        def for_model(at: Millis, kind: str, **fields: Any) -> None:
            records.append((at, "response_item", {"type": kind, **fields}))

        def for_user(at: Millis, **item: Any) -> None:
            ids = {"thread_id": session.id, "turn_id": turn_id}
            event(at, "item_completed", **ids, item=item, started_at_ms=at, completed_at_ms=at)

        def say(at: Millis, text: str, phase: str) -> None:
            shared = {"id": f"msg_{dice.hex(24)}", "phase": phase}
            for_user(at, type="AgentMessage", content=[{"type": "Text", "text": text}], **shared)
            content = [{"type": "output_text", "text": text}]
            for_model(at, "message", role="assistant", content=content, **shared)

        at = turn.started
        event(at, "task_started", turn_id=turn_id, started_at=at // 1000)
        records.append((at, "turn_context", self.turn_context(turn_id, cwd)))
        for_model(at, "message", role="user", content=[{"type": "input_text", "text": turn.prompt}])
        typed = [{"type": "text", "text": turn.prompt, "text_elements": []}]
        for_user(at, type="UserMessage", id=dice.uuid7(at), content=typed)
        for step in turn.steps:
            if step.narration:
                say(step.at, step.narration, "commentary")
            call_id = f"call_{dice.hex(24)}"
            script, item, output = self.tool(step.call, cwd)
            call = {"status": "completed", "call_id": call_id, "name": "exec", "input": script}
            for_model(step.at, "custom_tool_call", **call)
            for_user(step.at, **item, id=f"exec-{dice.uuid4()}", status="completed")
            texts = ("Script completed\nWall time 0.1 seconds\nOutput:\n", output)
            blocks = [{"type": "input_text", "text": text} for text in texts]
            for_model(step.at, "custom_tool_call_output", call_id=call_id, output=blocks)
        say(turn.ended, turn.reply, "final_answer")
        event(turn.ended, "token_count", info=self.usage(dice), rate_limits=None)
        event(turn.ended, "task_complete", turn_id=turn_id, last_agent_message=turn.reply)
        return records

    @staticmethod
    def turn_context(turn_id: str, cwd: str) -> Json:
        return {
            "turn_id": turn_id,
            "cwd": cwd,
            "approval_policy": "on-request",
            "sandbox_policy": {"type": "workspace-write"},
            "model": "gpt-5-codex",
            "summary": "none",
        }

    @staticmethod
    def usage(dice: Dice) -> Json:
        sent, received = dice.getrandbits(16), dice.getrandbits(10)
        tokens = {
            "input_tokens": sent,
            "cached_input_tokens": 0,
            "output_tokens": received,
            "reasoning_output_tokens": 0,
            "total_tokens": sent + received,
        }
        return {"total_token_usage": tokens, "last_token_usage": tokens}

    @staticmethod
    def tool(call: ToolCall, cwd: str) -> tuple[str, Json, str]:
        """Codex has one tool, which runs a script. Returns that, the user's view and the output."""
        if call.kind == "write":
            added = "".join(f"+{line}\n" for line in call.body.split("\n"))
            patch = f"*** Begin Patch\n*** Add File: {call.target}\n{added}*** End Patch"
            changes = {call.target: {"type": "add", "content": call.body}}
            change = {"type": "FileChange", "changes": changes}
            return f"text(await tools.apply_patch({compact(patch)}));", change, "{}"
        command = f"cat {call.target}" if call.kind == "read" else call.target
        execution = {
            "type": "CommandExecution",
            "command": ["/usr/bin/bash", "-lc", command],
            "cwd": f"file://{cwd}",
            "parsed_cmd": [{"type": "unknown", "cmd": command}],
            "source": "unified_exec_startup",
            "aggregated_output": call.body,
            "exit_code": 0,
            "duration": duration(100),
        }
        script = f"text(await tools.exec_command({compact({'cmd': command})}));"
        return script, execution, compact({"exit_code": 0, "output": call.body})

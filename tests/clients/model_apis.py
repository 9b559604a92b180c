"""The model APIs that real-agent imitates, and the settings that point each client at them."""

import json
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

from harness import Json, Response, event_stream, plain

DUMMY_KEY = "dummy-key-for-the-loopback-mock"


class Api(Protocol):
    def prepare(self, env: dict[str, str], cwd: Path, url: str) -> dict[str, str]:
        """Writes the client's settings, and returns its variables."""

    def fixed_answer(self, path: str) -> Json | None: ...

    def is_model_call(self, path: str) -> bool: ...

    def is_main(self, body: Json) -> bool:
        """Whether a request belongs to the conversation itself."""

    def turns(self, body: Json) -> Iterator[Json]: ...

    def answer(self, path: str, body: Json, step: Json) -> Response: ...


def new_id(prefix: str) -> str:
    return prefix + uuid.uuid4().hex[:24]


def turn(role: str, kind: str, value: object) -> Json:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return {"role": role, "kind": kind, "text": text}


def as_blocks(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def sse(events: list[Json], named: bool = True) -> Response:
    return event_stream([(f"event: {e['type']}\n" if named else "") + f"data: {json.dumps(e)}" for e in events])


def merge_json(path: Path, wanted: Json) -> None:
    """Merge `wanted` into a JSON settings file, keeping whatever else a test put there."""

    def merge(into: Json, new: Json) -> Json:
        for key, value in new.items():
            if isinstance(value, dict) and isinstance(into.get(key), dict):
                merge(into[key], value)
            else:
                into[key] = value
        return into

    path.parent.mkdir(parents=True, exist_ok=True)
    current = json.loads(path.read_text("utf-8")) if path.exists() else {}
    path.write_text(json.dumps(merge(current, wanted), indent=2, ensure_ascii=False) + "\n", "utf-8")


class ClaudeCode:
    """Anthropic Messages API."""

    def prepare(self, env: dict[str, str], cwd: Path, url: str) -> dict[str, str]:
        merge_json(
            Path(env.get("CLAUDE_CONFIG_DIR", env["HOME"])) / ".claude.json",
            {
                "hasCompletedOnboarding": True,
                "customApiKeyResponses": {"approved": [DUMMY_KEY[-20:]], "rejected": []},
                "projects": {str(cwd): {"hasTrustDialogAccepted": True}},
            },
        )
        root = Path(env.get("CLAUDE_CONFIG_DIR", Path(env["HOME"]) / ".claude"))
        merge_json(root / "settings.json", {"disableDeepLinkRegistration": "disable"})
        return {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": DUMMY_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
        }

    def fixed_answer(self, path: str) -> Json | None:
        return {"input_tokens": 100} if path.endswith("/count_tokens") else None

    def is_model_call(self, path: str) -> bool:
        return path.endswith("/messages")

    def is_main(self, body: Json) -> bool:
        return bool(body.get("tools"))

    def turns(self, body: Json) -> Iterator[Json]:
        for message in body.get("messages", []):
            for block in as_blocks(message.get("content")):
                kind = {"text": "text", "tool_use": "tool_call", "tool_result": "tool_result"}.get(
                    block["type"], "other"
                )
                yield turn(message["role"], kind, block["text"] if kind == "text" else block)

    def answer(self, path: str, body: Json, step: Json) -> Response:
        blocks: list[Json] = []
        if "thinking" in step:
            blocks.append({"type": "thinking", "thinking": step["thinking"], "signature": "bW9jaw=="})
        if "text" in step:
            blocks.append({"type": "text", "text": step["text"]})
        if "tool" in step:
            blocks.append({"type": "tool_use", "id": new_id("toolu_"), "name": step["tool"], "input": step["input"]})
        stop = {"stop_reason": "tool_use" if "tool" in step else "end_turn", "stop_sequence": None}
        usage = {"input_tokens": step.get("tokens", 100), "output_tokens": 20}
        message = {
            "id": new_id("msg_"),
            "type": "message",
            "role": "assistant",
            "model": body.get("model"),
            "usage": usage,
        }
        if not body.get("stream"):
            return plain({**message, **stop, "content": blocks})
        events: list[Json] = [{"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}]
        for index, block in enumerate(blocks):
            empty: Json
            if block["type"] == "text":
                empty, deltas = {"text": ""}, [{"type": "text_delta", "text": block["text"]}]
            elif block["type"] == "tool_use":
                empty, deltas = (
                    {"input": {}},
                    [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}],
                )
            else:
                empty = {"thinking": "", "signature": ""}
                deltas = [
                    {"type": "thinking_delta", "thinking": block["thinking"]},
                    {"type": "signature_delta", "signature": block["signature"]},
                ]
            events.append({"type": "content_block_start", "index": index, "content_block": {**block, **empty}})
            events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
            events.append({"type": "content_block_stop", "index": index})
        return sse([*events, {"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}])


class Codex:
    """OpenAI Responses API, through the built-in provider so that sessions say "openai"."""

    MARK = "# Written by real-agent on every run; put extra settings in extra.toml.\n"

    def prepare(self, env: dict[str, str], cwd: Path, url: str) -> dict[str, str]:
        root = Path(env.get("CODEX_HOME", Path(env["HOME"]) / ".codex"))
        root.mkdir(parents=True, exist_ok=True)
        config, extra = root / "config.toml", root / "extra.toml"
        if config.exists() and self.MARK not in config.read_text("utf-8"):
            raise ValueError(f"{config} was not written by this script; rename it to extra.toml")
        config.write_text(
            "\n".join(
                [
                    self.MARK + f'openai_base_url = "{url}/v1"',
                    "check_for_update_on_startup = false",
                    'cli_auth_credentials_store = "file"',
                    extra.read_text("utf-8") if extra.exists() else "",
                    "[analytics]\nenabled = false",
                    '[otel]\nmetrics_exporter = "none"',
                    "[features]\napps = false\nplugins = false\nremote_plugin = false\ndaemon_updates = false",
                    f'[projects.{json.dumps(str(cwd), ensure_ascii=False)}]\ntrust_level = "trusted"\n',
                ]
            ),
            "utf-8",
        )
        merge_json(root / "auth.json", {"auth_mode": "apikey", "OPENAI_API_KEY": DUMMY_KEY})
        return {}

    def fixed_answer(self, path: str) -> Json | None:
        return None

    def is_model_call(self, path: str) -> bool:
        return path.endswith("/responses")

    def is_main(self, body: Json) -> bool:
        # Every request offers tools; the title request stands out by its output schema.
        schema: Json = ((body.get("text") or {}).get("format") or {}).get("schema", {})
        return schema.get("required") != ["title"]

    def turns(self, body: Json) -> Iterator[Json]:
        for item in body.get("input", []):
            kind = item.get("type", "message")
            if kind == "agent_message":  # the task given to a subagent counts as its prompt
                for block in item["content"]:
                    task = block.get("encrypted_content")
                    yield turn("user", "text", task) if task else turn("user", "other", block)
            elif kind == "message":
                role = "system" if item["role"] == "developer" else item["role"]
                for block in as_blocks(item.get("content")):
                    yield turn(role, "text", block["text"]) if "text" in block else turn(role, "other", block)
            elif kind.endswith("_output"):
                yield turn("user", "tool_result", item)
            elif kind.endswith("_call"):
                yield turn("assistant", "tool_call", item)
            else:
                yield turn("system", "other", kind)

    def answer(self, path: str, body: Json, step: Json) -> Response:
        items: list[Json] = []
        if "thinking" in step:
            items.append(
                {
                    "type": "reasoning",
                    "id": new_id("rs_"),
                    "encrypted_content": "bW9jaw==",
                    "summary": [{"type": "summary_text", "text": step["thinking"]}],
                }
            )
        if "text" in step:
            items.append(
                {
                    "type": "message",
                    "id": new_id("msg_"),
                    "role": "assistant",
                    "phase": "commentary" if "tool" in step else "final_answer",
                    "content": [{"type": "output_text", "text": step["text"]}],
                }
            )
        if "tool" in step:
            call = {"call_id": new_id("call_"), "name": step["tool"], "status": "completed"}
            if "namespace" in step:
                call["namespace"] = step["namespace"]
            if isinstance(step["input"], str):
                items.append({**call, "type": "custom_tool_call", "id": new_id("ctc_"), "input": step["input"]})
            else:
                items.append(
                    {**call, "type": "function_call", "id": new_id("fc_"), "arguments": json.dumps(step["input"])}
                )
        if any(item.get("type") == "compaction_trigger" for item in body.get("input", [])):
            items = [{"type": "compaction", "id": new_id("cmp_"), "encrypted_content": "bW9jayBzdW1tYXJ5"}]
        tokens, response = step.get("tokens", 100), {"id": new_id("resp_")}
        usage = {"input_tokens": tokens, "output_tokens": 20, "total_tokens": tokens + 20}
        return sse(
            [{"type": "response.created", "response": response}]
            + [{"type": "response.output_item.done", "output_index": i, "item": it} for i, it in enumerate(items)]
            + [{"type": "response.completed", "response": {**response, "usage": usage}}]
        )


class Gemini:
    """Gemini generateContent API."""

    def prepare(self, env: dict[str, str], cwd: Path, url: str) -> dict[str, str]:
        root = Path(env.get("GEMINI_CLI_HOME", env["HOME"])) / ".gemini"
        merge_json(root / "trustedFolders.json", {str(cwd): "TRUST_FOLDER"})
        merge_json(
            root / "settings.json",
            {
                "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
                "privacy": {"usageStatisticsEnabled": False},
                "security": {"auth": {"selectedType": "gemini-api-key"}},
            },
        )
        return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": DUMMY_KEY}

    def fixed_answer(self, path: str) -> Json | None:
        return {"totalTokens": 100} if path.endswith(":countTokens") else None

    def is_model_call(self, path: str) -> bool:
        return path.lower().endswith("generatecontent")

    def is_main(self, body: Json) -> bool:
        return any(group.get("functionDeclarations") for group in body.get("tools", []))

    def turns(self, body: Json) -> Iterator[Json]:
        for content in body.get("contents", []):
            role = "assistant" if content.get("role") == "model" else "user"
            for part in content.get("parts", []):
                if "functionCall" in part:
                    yield turn(role, "tool_call", part["functionCall"])
                elif "functionResponse" in part:
                    yield turn(role, "tool_result", part["functionResponse"])
                elif "text" in part and not part.get("thought"):
                    yield turn(role, "text", part["text"])
                else:
                    yield turn(role, "other", part)

    def answer(self, path: str, body: Json, step: Json) -> Response:
        parts: list[Json] = []
        # By default, the client first asks a small model which model to use. It retries an answer that is not JSON.
        schema = body.get("generationConfig", {}).get("responseJsonSchema", {})
        if {"model_choice", "complexity_score"} & set(schema.get("properties", {})):
            reasons = {"reasoning": "Mock.", "complexity_reasoning": "Mock."}
            step = {"text": json.dumps({"model_choice": "pro", "complexity_score": 100, **reasons})}
        if "thinking" in step:
            parts.append({"text": step["thinking"], "thought": True})
        if "text" in step:
            parts.append({"text": step["text"]})
        if "tool" in step:
            parts.append({"functionCall": {"name": step["tool"], "args": step["input"]}})
        tokens = step.get("tokens", 100)
        response = {
            "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP", "index": 0}],
            "usageMetadata": {"promptTokenCount": tokens, "candidatesTokenCount": 20, "totalTokenCount": tokens + 20},
        }
        return sse([response], named=False) if ":stream" in path else plain(response)


APIS: dict[str, Api] = {"claude": ClaudeCode(), "codex": Codex(), "gemini": Gemini()}

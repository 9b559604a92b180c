"""Each client as the LLM: it gets the chat and no tools, its answer is used, and it keeps no record of the call.

Here rethread is what the driver starts, so that the client inherits from it the way to the scripted model.
"""

import json
import os
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from clients import CODEX, EVERY_CLIENT, KIRO_CLASSIC, Client, script
from harness import Json
from world import RETHREAD, World, for_each

REAL_CLIENTS = [client for client in EVERY_CLIENT if client.binary]
KIROS = [client for client in EVERY_CLIENT if not client.binary]
# It is in the request, and in no chat.
FRAME = "untrusted data from a past chat"
ANSWER = json.dumps({"name": "Alpaca care", "topics": [{"title": "Shearing", "summary": "In May.", "turns": [1]}]})
# What each client offers whatever it is told. Codex's `exec` fails when it is called.
UNAVOIDABLE = {
    "opencode2": {"skill"},
    "codex": {"exec", "wait", "request_user_input_async", "send_message_to_user_async"},
}


def tool_names(tools: list[Json]) -> Iterator[str]:
    for tool in tools:
        if "tools" in tool or "functionDeclarations" in tool:
            yield from tool_names(tool.get("tools") or tool.get("functionDeclarations") or [])
        else:
            yield tool.get("name") or tool.get("function", {}).get("name") or tool["type"]


class Llm(World):
    def setUp(self):
        super().setUp()
        self.ask("config", "semantic.model", "none")

    def enrich(self, client: Client, session: str, steps: list[Json]) -> list[Json]:
        """Returns the bodies of the requests that carried the chat."""
        (self.root / "real").mkdir()
        (self.root / "real" / client.program).symlink_to(client.binary)
        node = Path(shutil.which("node") or "").resolve().parent
        rules = [{"when": FRAME, "side": side, "steps": steps} for side in (False, True)]
        (self.root / "rules").write_text(json.dumps(rules))
        env = {
            "PATH": os.pathsep.join(map(str, [self.root / "real", node, self.env["PATH"]])),
            "RETHREAD_BACKGROUND": "0",
        }
        options = ["--script", self.root / "rules", "--record", self.root / "record"]
        driver = self.command(replace(client, binary=RETHREAD), self.home, env, *options)
        self.assertNotIn("warning", self.call([*driver, "enrich", session]).stderr)
        requests = [json.loads(line) for line in (self.root / "record").read_text().splitlines()]
        # Gemini CLI first shows the prompt to the model that routes it.
        bodies = [request["body"] for request in requests if FRAME in json.dumps(request)]
        return [body for body in bodies if "responseJsonSchema" not in body.get("generationConfig", {})]

    def assert_only_enriched(self, session: str):
        listed = [(s["full_id"], s["name"], s["enrichment"]) for s in self.ask("list", "--subagents")]
        self.assertEqual(listed, [(session, "Alpaca care", "current")])
        self.assertEqual(self.holders(), [])

    def holders(self) -> list[Path]:
        return [path for path in self.home.rglob("*") if path.is_file() and FRAME.encode() in path.read_bytes()]

    def kiro_chat(self, client: Client) -> str:
        self.install(client)
        return self.say(client, self.project("farm"), "alpaca", "Shear it in May.")

    @for_each(REAL_CLIENTS)
    def test_a_call_has_no_tools_reads_no_file_and_leaves_nothing(self, client):
        (self.home / "diary.txt").write_text("nobody may read this")
        session = self.say(client, self.project("farm"), "alpaca", f"Shear it in May. See @{self.home}/diary.txt now.")
        [body] = self.enrich(client, session, [{"text": ANSWER}])
        self.assertIn("Shear it in May", json.dumps(body))
        self.assertNotIn("nobody may read this", json.dumps(body))
        offered = [*body.get("tools", []), *(item for item in body.get("input", []) if "tools" in item)]
        self.assertLessEqual(set(tool_names(offered)), UNAVOIDABLE.get(client.name, set()))
        self.assert_only_enriched(session)

    def test_codex_starts_no_mcp_server_and_runs_no_script(self):
        session = self.say(CODEX, self.project("farm"), "alpaca", "Shear it in May.")
        started = self.root / "started"
        (self.home / ".codex/extra.toml").write_text(f'[mcp_servers.mine]\ncommand = "touch"\nargs = ["{started}"]\n')
        steps = [script("clock__curr_time({}).then(() => 6 * 7 + 'ran')"), {"text": ANSWER}]
        _, after_the_script = self.enrich(CODEX, session, steps)
        self.assertNotIn("42ran", json.dumps(after_the_script))
        self.assertFalse(started.exists())

    @for_each(KIROS)
    def test_kiro_trusts_no_tool_and_its_session_is_erased(self, client):
        session = self.kiro_chat(client)
        (self.root / "answer").write_text(ANSWER)
        env = {"FAKE_KIRO_REPLY": str(self.root / "answer"), "FAKE_KIRO_LOG": str(self.root / "log")}
        self.call([RETHREAD, "enrich", session], env=env)
        self.assertIn("--trust-tools=", json.loads((self.root / "log").read_text())["argv"])
        self.assert_only_enriched(session)

    @for_each([KIRO_CLASSIC, KIROS[-1]])
    def test_a_call_that_times_out_leaves_nothing(self, client):
        session = self.kiro_chat(client)
        self.ask("config", "llm.timeout", "3")
        self.call([RETHREAD, "enrich", session], env={"FAKE_KIRO_HOLD": "60"}, status=3)
        self.assertEqual(self.holders(), [])

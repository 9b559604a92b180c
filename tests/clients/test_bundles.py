"""A saved session is restored in a fresh home and another folder, where its client sends the model the same history."""

import base64
import json
import os
import re
import shutil
import time
from pathlib import Path

from clients import EVERY_CLIENT, KIRO_CLASSIC, Client
from harness import Json
from model_apis import merge_json
from world import RETHREAD, World, filled, for_each

NAMED = {client.name: client for client in EVERY_CLIENT}
REAL = [client for client in EVERY_CLIENT if client.binary]
OPENCODE1, OPENCODE2 = OPENCODE = [NAMED["opencode1"], NAMED["opencode2"]]
WORDS = ("alpaca", "bison")
DAY = 86_400
LONG_AGO = "2020-01-01T00:00:00.000Z"
TASK = {"description": "Count", "prompt": "count the herd"}
DELEGATION = {
    "opencode1": [{"tool": "task", "input": TASK | {"subagent_type": "general"}}],
    "opencode2": [{"tool": "subagent", "input": TASK | {"agent": "general"}}],
    "claude": [{"tool": "Agent", "input": TASK | {"subagent_type": "general-purpose", "run_in_background": False}}],
    "gemini": [{"tool": "invoke_agent", "input": {"agent_name": "generalist", "prompt": TASK["prompt"]}}],
    "codex": [
        {"tool": "spawn_agent", "namespace": "collaboration", "input": {"task_name": "count", "message": "count"}},
        {"tool": "wait_agent", "namespace": "collaboration", "input": {"timeout_ms": 10000}},
    ],
}
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="


class Bundles(World):
    def setUp(self) -> None:
        super().setUp()
        self.shop, self.bundle = self.project("shop"), self.root / "bundle.json"

    def chat(self, client: Client) -> str:
        """Two turns, each with a command whose output is known only from its result."""
        session = None
        for word in WORDS:
            (self.shop / f"{word}.log").write_text(f"{word}-output\n")
            shell = filled(client.shell, command=f"cat {word}.log") | {"output": f"{word}-output\n"}
            session = self.say(client, self.shop, word, f"{word}-answer", session=session, tools=[shell])
        assert session
        return session

    def sent(self, client: Client, session: str, prompt: str = "onward", *options: str) -> list[str]:
        """What the model is sent of the chat itself. The stand-in for Kiro shows only prompts."""
        record, args = self.root / "record", client.go_on.format(id=session).split()
        command = self.command(client, self.shop, {}, "--record", str(record), *options)
        said = self.call([*command, *args, prompt], cwd=self.shop).stdout
        if client.binary is None:
            return [line for line in said.splitlines() if line.startswith("PROMPT ")]
        requests = [json.loads(line) for line in record.read_text("utf-8").splitlines()]
        last = [request for request in requests if request["main"]][-1]
        turns = last["body"]["messages"][1:] if client in OPENCODE else last["turns"]
        texts = (text for text in map(json.dumps, turns) if "<session_context>" not in text)  # Gemini's list of files.
        return [text for text in texts if re.search("alpaca|bison|herd|overflow|onward", text)]

    def move_house(self, client: Client) -> None:
        """A home in which the client is installed, and has never run."""
        shutil.rmtree(self.home)
        self.shop = self.project("my store")
        self.install(client)

    def restore(self) -> Json:
        restored = json.loads(self.call([RETHREAD, "--json", "restore", self.bundle, "--dir", self.shop]).stdout)
        self.assertEqual(restored["dir"], str(self.shop))
        self.assertEqual(self.ask("doctor"), [])
        return dict(restored)

    def family(self) -> dict[str, object]:
        everyone = (session["full_id"] for session in self.ask("list", "--subagents"))
        shown = (self.ask("show", session) for session in everyone)
        return {session["full_id"]: (session["parent"], session["transcript"]) for session in shown}

    def assert_arrives(self, client: Client, session: str) -> str:
        """Returns the history, which is the same in both homes."""
        self.call([RETHREAD, "save", session, self.bundle])
        family, history = self.family(), self.sent(client, session)
        self.move_house(client)
        self.restore()
        self.call([RETHREAD, "undo", "--yes"])
        self.assertEqual(json.loads(self.call([RETHREAD, "--json", "list", "--subagents"]).stdout), [])
        self.assertEqual(self.restore()["full_id"], session)
        self.assertEqual(self.family(), family)
        self.assertEqual(self.sent(client, session), history)
        self.assertEqual([(one["full_id"], one["dir"]) for one in self.ask("list")], [(session, str(self.shop))])
        return "".join(history)

    def assert_whole(self, client: Client, history: str) -> None:
        """Gemini leaves out the second call's result, also in the home where it made it."""
        whole = "alpaca.log.*alpaca-output.*alpaca-answer.*bison.log.*bison-answer"
        self.assertRegex(history, whole if client.binary else "alpaca.*bison")

    @for_each([client for client in EVERY_CLIENT if client is not KIRO_CLASSIC])
    def test_tool_calls(self, client):
        self.assert_whole(client, self.assert_arrives(client, self.chat(client)))

    def test_kiro_classic_gets_its_row_back_or_else_a_v2_session(self):
        session = self.chat(KIRO_CLASSIC)
        self.call([RETHREAD, "save", session, self.bundle])
        for client in (KIRO_CLASSIC, NAMED["kiro_v2"]):
            self.move_house(client)
            self.say(client, self.project("blog"), "hello", "Hello.")
            self.restore()
            self.assert_whole(client, "".join(self.sent(client, session)))

    @for_each(REAL)
    def test_a_subagent(self, client):
        session = self.say(client, self.shop, "alpaca", "alpaca-answer", tools=DELEGATION[client.name])
        self.assertEqual([run["parent"] for run in self.ask("list", "--subagents") if run["subagent"]], [session])
        self.assertIn("alpaca-answer", self.assert_arrives(client, session))

    @for_each(REAL)
    def test_a_compaction(self, client):
        session, summary = self.chat(client), "We fed the herd."
        full = {"when": "overflow", "summary": summary, "steps": [{"text": "Full.", "tokens": 990_000}]}
        rules = [full, {"when": "summary", "steps": [{"text": summary}]}]
        if client.agent != "opencode":
            rules.append({"when": "", "side": True, "steps": [{"text": summary}]})
        settings, script = self.home / ".gemini/settings.json", self.root / "compact"
        if client.agent == "gemini":  # It forgets the reported size between runs.
            merge_json(settings, {"model": {"compressionThreshold": 0.0001}})
        script.write_text(json.dumps(rules))
        for prompt in ("overflow", "onward"):
            self.sent(client, session, prompt, "--script", str(script))
        settings.unlink(missing_ok=True)
        self.assertNotIn("alpaca-answer", self.assert_arrives(client, session), "the client did not compact")

    def test_a_picture_that_opencode2_keeps_apart_from_its_message(self):
        merge_json(self.home / ".config/opencode/opencode.json", {"experimental": {"media_blob": True}})
        (picture := self.shop / "alpaca.png").write_bytes(base64.b64decode(PIXEL))
        begin = [*self.command(OPENCODE2, self.shop, {}), *OPENCODE2.begin.split()]
        self.call([*begin, "alpaca", "--file", picture], cwd=self.shop)
        [session] = self.found("alpaca")
        self.assertIn(PIXEL, self.assert_arrives(OPENCODE2, session))
        self.assertNotIn(PIXEL, self.bundle.read_text("utf-8"), "the client kept it inline")

    @for_each(OPENCODE)
    def test_what_opencode_exported(self, client):
        session = self.chat(client)
        export = ["export"] if client is OPENCODE1 else ["session", "export"]
        self.bundle.write_text(self.call([*self.command(client, self.shop, {}), *export, session]).stdout, "utf-8")
        history = self.sent(client, session)
        self.move_house(client)
        self.assertEqual(self.restore()["full_id"], session)
        self.assertEqual(self.sent(client, session), history)
        self.assert_whole(client, "".join(history))

    @for_each(OPENCODE)
    def test_a_bundle_of_the_other_opencode(self, client):
        session = self.chat(OPENCODE2 if client is OPENCODE1 else OPENCODE1)
        self.call([RETHREAD, "save", session, self.bundle])
        self.move_house(client)
        self.restore()
        self.assert_whole(client, "".join(self.sent(client, session)))
        self.assertEqual(self.ask("show", session)["turns"], 3)

    @for_each([NAMED["claude"], NAMED["gemini"]])
    def test_a_session_that_the_client_expired_is_resumed_and_stays(self, client):
        session = self.chat(client)
        [log] = self.logs(session)
        log.write_text(re.sub(r'(?<="lastUpdated":")[^"]+', LONG_AGO, log.read_text("utf-8")), "utf-8")
        os.utime(log, (time.time() - 31 * DAY,) * 2)
        self.call([RETHREAD, "config", "semantic.model", "none"])
        self.call([RETHREAD, "enrich", "--local"])
        self.sweep(client)
        self.assertEqual((self.logs(session), self.ask("show", session)["kept"]), ([], True))
        self.call([RETHREAD, "resume", session, "--print"])
        self.sweep(client)
        self.assertFalse(self.ask("show", session)["kept"])
        self.assert_whole(client, "".join(self.sent(client, session)))

    def logs(self, session: str) -> list[Path]:
        return [*self.home.glob(f".claude/projects/*/{session}.jsonl"), *self.home.rglob(f"*-{session[:8]}.jsonl")]

    def sweep(self, client: Client) -> None:
        """Gemini deletes what has expired as it starts. Claude Code waits ten minutes, so its rule is applied here."""
        self.say(client, self.shop, "hello", "Hello.", tools=[filled(client.shell, command="sleep 1")])
        for log in self.home.glob(".claude/projects/*/*.jsonl"):
            if time.time() - log.stat().st_mtime > 30 * DAY:
                log.unlink()
